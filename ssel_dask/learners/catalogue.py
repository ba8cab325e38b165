"""The built-in learners by name, and the mix that a response gets by default."""

from collections.abc import Mapping
from types import MappingProxyType

from ssel_dask.arrays import Floats
from ssel_dask.learners.boosting import MANY_ROWS, Boosting
from ssel_dask.learners.extra_trees import ExtraTrees
from ssel_dask.learners.gaussian.coordinates import logged, ranked, rescaled, rotated
from ssel_dask.learners.gaussian.labels import Labels
from ssel_dask.learners.gaussian.learner import GaussianProcess
from ssel_dask.learners.gaussian.tuning import Search, leave_one_out
from ssel_dask.learners.protocol import Learner
from ssel_dask.learners.ridge import Ridge

BUILT_IN: Mapping[str, Learner] = MappingProxyType(
    {
        "ridge": Ridge(),
        "extra_trees": ExtraTrees(),
        "lightgbm": Boosting(),
        "lightgbm_huber": Boosting(robust=True),
        "kernel_ridge": GaussianProcess(("matern",), (rescaled,), Search(steps=8, freedom=0.0, batch=200)),
        "gp_smooth": GaussianProcess(("matern",), (rescaled,), Search(loss=leave_one_out)),
        "gp_rough": GaussianProcess(
            ("laplace",), (ranked, rescaled), Search(loss=leave_one_out), robust=True
        ),
        "gp_log": GaussianProcess(
            ("gaussian", "laplace"), (logged, rescaled), Search(steps=14, freedom=0.7), labels=Labels.unskewed
        ),
        "gp_components": GaussianProcess(("matern",), (rotated,), Search(freedom=0.5), robust=True),
    }
)

_HUGE_ROWS = 20_000
_WIDE = 30
_VERY_WIDE = 500


def default_learners(x: Floats) -> Mapping[str, Learner]:
    """The mix for a response whose measured rows have these features."""
    rows, columns = x.shape
    names = ["ridge", "extra_trees", "lightgbm" if rows >= MANY_ROWS else "lightgbm_huber"]
    # Boosting overtakes the kernels as rows grow, and their variety stops paying for its time.
    if rows < _HUGE_ROWS:
        names += ["gp_rough", "gp_log"]
    # Hundreds of free scales overfit, and two other members have them already.
    if rows >= _HUGE_ROWS or columns < _VERY_WIDE:
        names.append("gp_smooth")
    if rows < MANY_ROWS or columns >= _WIDE:
        names.append("gp_components")
    return {name: BUILT_IN[name] for name in names}
