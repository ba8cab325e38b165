"""The built-in learners by name, and the mix that a response gets by default."""

from collections.abc import Mapping
from types import MappingProxyType

from ssel_dask.learners.boosting import Boosting
from ssel_dask.learners.extra_trees import ExtraTrees
from ssel_dask.learners.kernel_ridge import KernelRidge
from ssel_dask.learners.protocol import Learner
from ssel_dask.learners.ridge import Ridge

BUILT_IN: Mapping[str, Learner] = MappingProxyType(
    {"ridge": Ridge(), "kernel_ridge": KernelRidge(), "extra_trees": ExtraTrees(), "lightgbm": Boosting()}
)


def default_learners(rows: int, columns: int) -> Mapping[str, Learner]:
    """The mix for a response with this many measured rows."""
    return BUILT_IN
