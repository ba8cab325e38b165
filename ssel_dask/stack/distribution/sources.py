"""The sources of a row's quantiles. Each is linear in the same few terms, so any blend of them is too."""

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls
from scipy.sparse import csr_array
from scipy.special import logit

from ssel_dask.arrays import Floats
from ssel_dask.stack.distribution.quantiles import LEVELS, hats
from ssel_dask.stack.distribution.samples import ranks, weighted_quantiles
from ssel_dask.stack.estimates import TREE_LEVELS, Estimates

# Both the knots and the rows near each grow as the root of the rows.
_KNOTS_PER_ROOT_ROW, _MOST_KNOTS = 0.3, 12
# The outer knots stand this many rows in from the ends, so that each has rows on both sides.
_EDGE_ROWS = 8
# In rows' worth: how much all the scaled residuals count among those near a knot.
_POOLED_ROWS = 100
# In rows' worth: the pull toward giving every sign of doubt an equal part of the expected error.
_SLOPE_PENALTY = 20
# A constant part stays in the expected error, and a large one while rows are few.
_MOST_TRUST, _ROWS_TO_HALF_TRUST = 0.95, 20
_MEAN_OVER_MEDIAN, _LEAST_USUAL = 1.25, 0.02
# In mean errors. A sign that is all but zero on the training rows must not get a huge slope.
_LEAST_UNIT = 0.1
# Trees that need more stretching than this say little about the error, and would swamp a new row.
_MOST_TREE_STRETCH = 3

_PAST_TREES = np.maximum(np.abs(logit(LEVELS) / logit(TREE_LEVELS[-1])), 1)
_FROM_TREES = hats(logit(LEVELS), logit(TREE_LEVELS)) * _PAST_TREES + np.outer(
    TREE_LEVELS == 0.5, 1 - _PAST_TREES
)
"""(tree levels, levels): interpolation, with exponential tails."""
_TREE_SHARES = hats(np.linspace(0, 1, 1_001), TREE_LEVELS).mean(axis=1)


class Terms(Struct, frozen=True):
    """What is read from a row: its nearness to each knot, that times its expected error, and its trees."""

    knots: Floats
    """Predictions, ascending. One knot treats all predictions alike."""
    slopes: Floats
    """The expected error is the sum of these times the signs of doubt."""
    has_trees: bool

    def of(self, estimates: Estimates) -> csr_array:
        """(rows, terms). Being sparse also keeps a row's products independent of its neighbours."""
        values, knots, trees = estimates.values, len(self.knots), len(TREE_LEVELS) * self.has_trees
        error = sum(map(np.multiply, self.slopes, _doubts(estimates, self.knots, self.has_trees)))
        place = np.interp(values, self.knots, np.arange(knots))
        left = np.fmax(place, 0).astype(np.int32)
        right, share = np.minimum(left + 1, knots - 1), place - left
        terms, columns = np.empty((len(values), 4 + trees)), np.empty((len(values), 4 + trees), np.int32)
        terms.T[:4] = 1 - share, share, (1 - share) * error, share * error
        columns.T[:4] = left, right, knots + left, knots + right
        if self.has_trees:
            terms[:, 4:], columns[:, 4:] = estimates.trees - values[:, None], 2 * knots + np.arange(trees)
        starts = np.arange(0, terms.size + 1, 4 + trees, dtype=np.int32)
        return csr_array((terms.ravel(), columns.ravel(), starts), shape=(len(values), 2 * knots + trees))


def choose_knots(values: Floats, y: Floats, independent: float) -> Floats:
    """Closer together toward the ends, where a response's shape changes fastest."""
    # Out of fold, a model that knows nothing predicts lower where the held-out labels are higher. Rows with
    # similar predictions then have similar labels, as no new row will. So predictions count only if their
    # rank correlation with the labels is a standard error above 0.
    predicted, measured = ranks(values), ranks(y)
    if predicted @ measured * np.sqrt(independent) <= np.linalg.norm(predicted) * np.linalg.norm(measured):
        return np.array([np.median(values)])
    rows = np.sqrt(independent * len(y))
    count = min(max(round(_KNOTS_PER_ROOT_ROW * np.sqrt(rows)), 2), _MOST_KNOTS)
    places = 0.5 - (0.5 - min(_EDGE_ROWS / len(y), 0.25)) * np.cos(np.linspace(0, np.pi, count))
    return np.unique(np.sort(values)[(places * len(y)).astype(int)])


def fit_sources(estimates: Estimates, y: Floats, knots: Floats) -> tuple[Terms, Floats]:
    """The terms, and (terms, sources, levels) coefficients that give each source's quantiles less the mean.

    The sources are the scaled residuals and the labels of rows with similar predictions, then the trees'
    quantiles as they are and with the stack's mean and mean error.
    """
    count, has_trees = len(knots), estimates.trees is not None
    residuals = y - estimates.values
    doubts = np.column_stack(_doubts(estimates, knots, has_trees))
    slopes = _fit_slopes(doubts, np.abs(residuals))
    # A fold may have no row near a knot, which then takes them all.
    near = hats(estimates.values, knots)
    near[~near.any(axis=1)] = 1
    centres = near @ estimates.values / near.sum(axis=1)

    coefficients = np.zeros((2 * count + len(TREE_LEVELS) * has_trees, 2 + 2 * has_trees, len(LEVELS)))
    scaled = residuals / (doubts @ slopes)
    coefficients[count : 2 * count, 0] = weighted_quantiles(scaled, near + _POOLED_ROWS / len(y))
    coefficients[:count, 1] = weighted_quantiles(y, near) - centres[:, None]
    if (trees := estimates.trees) is not None:
        spread = np.abs(trees - (trees @ _TREE_SHARES)[:, None]).mean(axis=0) @ _TREE_SHARES
        stretch = min(np.abs(residuals).mean() / (spread or np.inf), _MOST_TREE_STRETCH)
        coefficients[2 * count :, 2] = _FROM_TREES
        coefficients[2 * count :, 3] = stretch * (_FROM_TREES - _TREE_SHARES[:, None])
    return Terms(knots, slopes, has_trees), coefficients


def _doubts(estimates: Estimates, knots: Floats, has_trees: bool) -> list[Floats]:
    """Each thing that may make a row harder, never negative."""
    values = estimates.values
    doubts = [np.ones(len(values)), estimates.disagreement]
    if len(knots) > 1:
        doubts += [np.maximum(values - knots[0], 0), np.maximum(knots[-1] - values, 0)]
    if has_trees:
        assert estimates.trees is not None
        doubts += [estimates.trees[:, -1 - outer] - estimates.trees[:, outer] for outer in (0, 1)]
    if estimates.knowledge is not None and (deviation := estimates.chain_deviation) is not None:
        doubts += [deviation, deviation * np.sqrt(np.maximum(1 - estimates.knowledge, 0))]
    return doubts if estimates.noise is None else [doubt * estimates.noise for doubt in doubts]


def _fit_slopes(doubts: Floats, errors: Floats) -> Floats:
    """Non-negative least squares, repeated with less weight on the rows that it expects to be noisy."""
    typical, means = errors.mean() or 1.0, doubts.mean(axis=0)
    units = np.append(means[0], np.maximum(means[1:], _LEAST_UNIT * typical))
    design = doubts / units
    penalty = np.sqrt(_SLOPE_PENALTY) * np.eye(len(units))
    pull = penalty @ ((means > 0) / np.count_nonzero(means))
    trust = _MOST_TRUST * len(errors) / (len(errors) + _ROWS_TO_HALF_TRUST)
    expected = np.ones(len(errors))
    # Of the usual error, since the mean one may be all from the peaks of a skewed response.
    constant = (1 - trust) * np.clip(_MEAN_OVER_MEDIAN * np.median(errors) / typical, _LEAST_USUAL, 1)
    for _ in range(3):
        system = np.concatenate([design / expected[:, None], penalty])
        parts = trust * nnls(system, np.concatenate([errors / typical / expected, pull]), maxiter=1_000)[0]
        parts[0] += constant
        expected = design @ parts
    return parts * typical / units
