"""The multi-task Gaussian process, which fits many responses at once on their measured cells."""

from ssel_dask.learners.joint.learner import JOINT, block_size, default_joint_learners
from ssel_dask.learners.joint.model import JointModel
from ssel_dask.learners.joint.sample import JointSample

__all__ = ["JOINT", "JointModel", "JointSample", "block_size", "default_joint_learners"]
