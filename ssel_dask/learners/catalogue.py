"""The built-in learners by name, and the mix that a response gets by default."""

from collections.abc import Mapping
from types import MappingProxyType

from ssel_dask.arrays import Ints
from ssel_dask.learners import costs
from ssel_dask.learners.boosting import MANY_ROWS, Boosting
from ssel_dask.learners.columns import fingerprint_columns
from ssel_dask.learners.extra_trees import ExtraTrees
from ssel_dask.learners.gaussian.coordinates import logged, ranked, rescaled, rotated
from ssel_dask.learners.gaussian.learner import GaussianProcess
from ssel_dask.learners.gaussian.tuning import Search, leave_one_out
from ssel_dask.learners.models.kernels import Constant, Radial, Tanimoto
from ssel_dask.learners.protocol import Learner
from ssel_dask.learners.ridge import Ridge

MATERN = Radial(shape="matern", scale=0.6, deviation=1.0)
LAPLACE = Radial(shape="laplace", scale=0.22, deviation=1.0)
_BROAD = Radial(shape="gaussian", scale=0.6, deviation=0.7)
_FINE = Radial(0.135, shape="laplace", scale=0.45, deviation=0.7)
_LEAVE_ONE_OUT = Search(loss=leave_one_out)
# A fingerprint has too many dimensions for inducing points to stand in well for rows.
_EXACT_MOLECULES = 6_000

_CATALOGUE: dict[str, tuple[Learner, costs.Milliseconds]] = {
    "ridge": (Ridge(), costs.ridge),
    "extra_trees": (ExtraTrees(), costs.forest),
    "lightgbm": (Boosting(), costs.boosting),
    "lightgbm_huber": (Boosting(robust=True), costs.boosting),
    "kernel_ridge": (
        GaussianProcess(Radial(shape="matern", scale=0.6), search=Search(steps=5)),
        costs.process(0.6, 0.3),
    ),
    "gp_smooth": (GaussianProcess(MATERN, search=_LEAVE_ONE_OUT), costs.process(1, 1)),
    "gp_rough": (
        GaussianProcess(LAPLACE, (ranked, rescaled), _LEAVE_ONE_OUT, robust=True),
        costs.process(1.1, 1.1),
    ),
    "gp_log": (
        GaussianProcess(_BROAD + _FINE, (logged, rescaled), Search(steps=8, rate=1.2), log=True),
        costs.process(1.4, 1.5),
    ),
    "gp_components": (
        GaussianProcess(Radial(shape="matern", scale=0.6, deviation=0.5), (rotated,), robust=True),
        costs.process(0.9, 0.5),
    ),
    "gp_tanimoto": (
        GaussianProcess(Tanimoto(), (), Search(steps=4, rate=0.5), exact_rows=_EXACT_MOLECULES),
        costs.process(0.5, 0.05),
    ),
    "gp_min_max": (
        GaussianProcess(
            Tanimoto(0.4) + Radial(shape="matern", scale=1.0) * (Constant() + Tanimoto(0.15)),
            views=(),
            search=Search(rate=0.4, batch=300),
            stretched=True,
            exact_rows=_EXACT_MOLECULES,
        ),
        costs.process(1.5, 0.3),
    ),
}
BUILT_IN: Mapping[str, Learner] = MappingProxyType({name: entry[0] for name, entry in _CATALOGUE.items()})

_FEW_ROWS, _HUGE_ROWS = 200, 20_000
_WIDE, _VERY_WIDE = 100, 500


def cost(name: str, rows: int, columns: int) -> float:
    """About how many seconds a built-in takes for five folds and a final fit."""
    return _CATALOGUE[name][1](rows, columns) / 1_000


def default_learners(
    rows: int, columns: int, kinds: Ints | None = None, large: bool = False
) -> Mapping[str, Learner]:
    """The mix for a response with so many measured rows. A ``large`` table has hundreds of thin responses."""
    names = ["ridge", "extra_trees", "lightgbm" if rows >= MANY_ROWS else "lightgbm_huber"]
    if len(fingerprint_columns(kinds)):
        if rows >= MANY_ROWS:
            # On thousands of rows and columns, ridge and a second process take half the time and gain little.
            names = ["extra_trees", "lightgbm", "gp_min_max"]
        else:
            # On a large table the joint process reads the other columns, once for all responses.
            names = ["gp_tanimoto"] if large else [*names, "gp_min_max", "gp_rough"]
    elif rows >= _HUGE_ROWS:
        # Boosting overtakes the kernels as rows grow, and their variety stops paying for its time.
        names.append("gp_smooth")
    else:
        names += ["gp_rough", "gp_log"]
        # A third set of free scales gains nothing on few rows, and overfits on hundreds of columns.
        if rows >= _FEW_ROWS and columns < _VERY_WIDE:
            names.append("gp_smooth")
        if columns >= _WIDE:
            names.append("gp_components")
    return {name: BUILT_IN[name] for name in names}
