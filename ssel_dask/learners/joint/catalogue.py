"""The joint learners by name, and those that a table gets by default."""

from collections.abc import Mapping
from types import MappingProxyType

from ssel_dask.learners.joint.forest import JointForest
from ssel_dask.learners.joint.learner import JointLearner
from ssel_dask.learners.joint.network import JointNetwork
from ssel_dask.learners.joint.process import JointProcess

JOINT: Mapping[str, JointLearner] = MappingProxyType(
    {"joint_process": JointProcess(), "joint_forest": JointForest(), "joint_network": JointNetwork()}
)


def default_joint_learners(rows: int, columns: int, responses: int, labels: int) -> list[str]:
    """The joint learners that are worth their time on a table of this size."""
    if responses < 2 or not columns:
        return []
    if responses >= 30 or labels < 0.7 * rows * responses:
        return list(JOINT)
    return []


def block_size(rows: int, columns: int) -> int:
    """The most responses in one fit."""
    return 256
