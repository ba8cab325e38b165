"""The multi-task Gaussian process, which fits many responses at once on their measured cells."""

from ssel_dask.learners.joint.learner import JOINT, MOST_RESPONSES, default_joint_learners
from ssel_dask.learners.joint.model import JointModel
from ssel_dask.learners.joint.sample import JointSample

__all__ = ["JOINT", "MOST_RESPONSES", "JointModel", "JointSample", "default_joint_learners"]
