"""The built-in learners by name, and the mix that a response gets by default."""

from collections.abc import Mapping
from types import MappingProxyType

from ssel_dask.arrays import Floats
from ssel_dask.learners import costs
from ssel_dask.learners.boosting import MANY_ROWS, Boosting
from ssel_dask.learners.extra_trees import ExtraTrees
from ssel_dask.learners.gaussian.coordinates import logged, ranked, rescaled, rotated
from ssel_dask.learners.gaussian.labels import LabelScores
from ssel_dask.learners.gaussian.learner import GaussianProcess
from ssel_dask.learners.gaussian.tuning import Search, leave_one_out
from ssel_dask.learners.min_max import MinMaxProcess
from ssel_dask.learners.models.min_max import count_columns
from ssel_dask.learners.protocol import Learner
from ssel_dask.learners.ridge import Ridge

_CATALOGUE: dict[str, tuple[Learner, costs.Milliseconds]] = {
    "ridge": (Ridge(), costs.ridge),
    "extra_trees": (ExtraTrees(), costs.forest),
    "lightgbm": (Boosting(), costs.boosting),
    "lightgbm_huber": (Boosting(robust=True), costs.boosting),
    "kernel_ridge": (
        GaussianProcess(("matern",), (rescaled,), Search(steps=5, freedom=0.0)),
        costs.process(0.6, 0.3),
    ),
    "gp_smooth": (GaussianProcess(("matern",), (rescaled,), Search(loss=leave_one_out)), costs.process(1, 1)),
    "gp_rough": (
        GaussianProcess(("laplace",), (ranked, rescaled), Search(loss=leave_one_out), robust=True),
        costs.process(1.1, 1.1),
    ),
    "gp_log": (
        GaussianProcess(
            ("gaussian", "laplace"),
            (logged, rescaled),
            Search(steps=8, freedom=0.7, rate=1.2),
            labels=LabelScores.unskewed,
        ),
        costs.process(1.4, 1.5),
    ),
    "gp_components": (
        GaussianProcess(("matern",), (rotated,), Search(freedom=0.5), robust=True),
        costs.process(0.9, 0.5),
    ),
    "gp_min_max": (MinMaxProcess(), costs.min_max),
}
BUILT_IN: Mapping[str, Learner] = MappingProxyType({name: entry[0] for name, entry in _CATALOGUE.items()})

_HUGE_ROWS = 20_000
_INSPECTED_ROWS = 2_000
_WIDE = 30
_VERY_WIDE = 500


def cost(name: str, rows: int, columns: int) -> float:
    """About how many seconds a built-in takes for five folds and a final fit."""
    return _CATALOGUE[name][1](rows, columns) / 1_000


def default_learners(x: Floats) -> Mapping[str, Learner]:
    """The mix for a response whose measured rows have these features."""
    rows, columns = x.shape
    names = ["ridge", "extra_trees", "lightgbm" if rows >= MANY_ROWS else "lightgbm_huber"]
    if count_columns(x[:: 1 + rows // _INSPECTED_ROWS]).any():
        names += ["gp_min_max", "gp_rough"] if rows < _HUGE_ROWS else ["gp_min_max"]
        return {name: BUILT_IN[name] for name in names}
    # Boosting overtakes the kernels as rows grow, and their variety stops paying for its time.
    if rows < _HUGE_ROWS:
        names += ["gp_rough", "gp_log"]
    # Hundreds of free scales overfit, and two other members have them already.
    if rows >= _HUGE_ROWS or columns < _VERY_WIDE:
        names.append("gp_smooth")
    if rows < MANY_ROWS or columns >= _WIDE:
        names.append("gp_components")
    return {name: BUILT_IN[name] for name in names}
