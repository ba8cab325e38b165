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

# From this many responses, all three cost less than the learners for one response that they replace.
_MANY_RESPONSES = 30
# With less of the table measured, other responses' labels say much about a response's gaps.
_SPARSE = 0.7
# On a nearly complete table the process adds little, and only from this size is that worth its time.
_SEVERAL_RESPONSES, _SEVERAL_ROWS = 6, 200
# With few responses the network pays only on tables of this many cells, such as of molecules.
_NETWORK_CELLS = 200_000
# A learner that would read under half of the rows is left out, unless it still reads this many.
_AMPLE_ROWS = 5_000

# The process's work for each response rises with their number, and the others' falls.
_LARGEST_BLOCK, _SMALLEST_BLOCK = 256, 16
_BLOCK_CELLS = 6_000_000


def default_joint_learners(rows: int, columns: int, responses: int, labels: int) -> list[str]:
    """The joint learners that are worth their time on a table of this size."""
    if responses < 2 or not columns:
        return []
    if responses >= _MANY_RESPONSES:
        names = list(JOINT)
    elif labels < _SPARSE * rows * responses:
        names = ["joint_process", "joint_network" if rows * columns >= _NETWORK_CELLS else "joint_forest"]
    else:
        names = ["joint_process"] if responses >= _SEVERAL_RESPONSES and rows >= _SEVERAL_ROWS else []
    return [name for name in names if JOINT[name].capacity(columns) >= min(rows / 2, _AMPLE_ROWS)]


def block_size(rows: int, columns: int) -> int:
    """The most responses in one fit. The features that it reads leave less memory for their labels."""
    features = min(rows, JOINT["joint_network"].capacity(columns)) * columns
    return max(min((_BLOCK_CELLS - features // 2) // max(rows, 1), _LARGEST_BLOCK), _SMALLEST_BLOCK)
