"""Parts of the table that are noisier than their predictions show, such as one rock type or one method."""

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.scaling import Scaler
from ssel_dask.learners.tree_packing import pack, sklearn_nodes
from ssel_dask.stack.distribution.calibration import Calibration, calibrate
from ssel_dask.stack.distribution.quantiles import Bounds, Distribution
from ssel_dask.stack.distribution.samples import evenly_spread, independent_rows
from ssel_dask.stack.estimates import Estimates

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 10_000, 200_000
_MOST_PARTS, _FEWEST_ROWS_A_PART = 4, 20
# In deviations. A few wild labels must not make a part noisy.
_LARGEST_ERROR = 3.0
# A split's chi-square must pass this, and twice the logarithm of the columns that were tried.
_BEYOND_CHANCE = 16.0
_QUIETEST = 0.2
# Only some of a distribution's sources follow the noise, so the first round falls short.
_ROUNDS = 2


def calibrate_by_part(
    estimates: Estimates, labels: Labels, groups: Ints | None, bounds: Bounds, features: Floats
) -> tuple[Calibration, TreeModel | None, Distribution]:
    """With the tree that gives `Estimates.noise`, if there are such parts, and these rows' distribution."""
    noise, allowed = None, np.ones(len(labels))
    for rounds_left in reversed(range(_ROUNDS + 1)):
        calibration = calibrate(estimates, labels, groups, bounds)
        distribution = calibration.distribution(estimates, bounds)
        if not rounds_left or len(labels) < _FEWEST_ROWS:
            break
        rows = np.flatnonzero(~labels.censored & ((deviations := distribution.deviation()) > 0))
        errors = (labels.lower - estimates.values)[rows] / deviations[rows]
        if not (
            found := _fit_noise(
                features[rows], errors, None if groups is None else groups[rows], allowed[rows]
            )
        ):
            break
        noise, allowed = found, found.predict(features)
        estimates = replace(estimates, noise=allowed)
    return calibration, noise, distribution


def _fit_noise(features: Floats, errors: Floats, groups: Ints | None, allowed: Floats) -> TreeModel | None:
    """A small tree of how much larger than expected the errors are. None if no split is beyond chance.

    ``errors`` are out of fold, each in its row's own deviations, which have ``allowed`` for this much noise.
    """
    from sklearn.tree import DecisionTreeRegressor

    most = np.clip(_MOST_CELLS // max(features.shape[1], 1), _FEWEST_ROWS, _MOST_ROWS)
    rows = np.flatnonzero(evenly_spread(errors) * len(errors) < most)
    sizes = np.minimum(np.abs(errors[rows]), _LARGEST_ERROR) * allowed[rows]
    if len(sizes) < _FEWEST_ROWS or not sizes.any() or not len((scaler := Scaler.of(features[rows])).columns):
        return None
    worth = len(sizes) if groups is None else independent_rows(errors[rows], groups[rows])
    grower = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_PARTS,
        min_samples_leaf=_FEWEST_ROWS_A_PART,
        min_impurity_decrease=(_BEYOND_CHANCE + 2 * np.log(len(scaler.columns))) * sizes.var() / worth,
        random_state=0,
    )
    tree = grower.fit(scaler.filled(features[rows]), sizes).tree_
    if tree.node_count == 1:
        return None
    nodes = sklearn_nodes([tree])
    return pack(nodes._replace(value=np.maximum(nodes.value / sizes.mean(), _QUIETEST)), scaler, 1.0, 0.0)
