"""Learners that fit many responses at once, gaps and all, and their models as plain data."""

from ssel_dask.learners.joint.catalogue import JOINT, block_size, default_joint_learners
from ssel_dask.learners.joint.learner import JointLearner, JointSample
from ssel_dask.learners.joint.models import JointModel

__all__ = ["JOINT", "JointLearner", "JointModel", "JointSample", "block_size", "default_joint_learners"]
