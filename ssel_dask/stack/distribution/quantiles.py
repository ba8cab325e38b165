"""One response's distribution on many rows, and the questions that can be put to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.learners.log_scale import knot_shares

Bounds: TypeAlias = tuple[float, float]

_LOWER_LEVELS = np.array([1e-6, 0.001, 0.01, 0.025, 0.05, 0.1, 0.17, 0.25, 0.33, 0.415])
LEVELS = np.concatenate([_LOWER_LEVELS, [0.5], (1 - _LOWER_LEVELS[::-1]).round(6)])
"""The ends are so far out that the tails are stored too, and so keep to the response's bounds."""
SCORES = ndtri(LEVELS)
MEDIAN = len(_LOWER_LEVELS)

_LAST = len(LEVELS) - 1
_STEPS = np.diff(SCORES)
# Below this chance the grid has too few levels on a limit's side to give it a shape.
_LEAST_CHANCE_WITHIN = 1e-5


def _quadrature(points: int) -> tuple[Floats, Floats]:
    scores = np.linspace(SCORES[0], SCORES[-1], points)
    density = np.exp(-(scores**2) / 2)
    return scores, density / density.sum()


def _moment_weights() -> tuple[Floats, Floats]:
    """Each level's share of the mean, and what a straight stretch lacks of the variance of its two ends."""
    scores, mass = _quadrature(2_001)
    near = knot_shares(scores, SCORES).T
    return near @ mass, (near[:-1] * near[1:]) @ mass


SHARES, _STRAIGHTNESS = _moment_weights()
_CRPS_SCORES, _CRPS_MASS = _quadrature(65)


@dataclass(frozen=True)
class Distribution:
    """Quantiles at ``LEVELS``, joined by lines that are straight in normal scores.

    Equal quantiles are a tie. It ends somewhere before the next level, so it is taken to reach half way.
    """

    quantiles: Floats
    """(rows, levels), ascending along a row. A row without a prediction is all NaN."""

    @property
    def table(self) -> Floats:
        """All that it holds for each row."""
        return self.quantiles

    def with_table(self, quantiles: Floats) -> "Distribution":
        return Distribution(quantiles)

    def __getitem__(self, rows: Any) -> "Distribution":
        return Distribution(self.quantiles[rows])

    def __len__(self) -> int:
        return len(self.quantiles)

    def quantile(self, levels: Sequence[float] | Floats) -> Floats:
        """(rows, levels). Past the grid's ends, at one in a million, it stays level."""
        return self.at_scores(ndtri(np.asarray(levels, dtype=float))[None])

    def at_scores(self, scores: Floats) -> Floats:
        """The values at normal scores of shape (rows, draws), or (1, draws) for the same on every row."""
        step = (np.searchsorted(SCORES, scores, side="right") - 1).clip(0, _LAST - 1)
        low, high, start, end = self._stretch(step)
        along = (scores - SCORES[step]) / _STEPS[step]
        share = ((along - start) / np.maximum(end - start, 1e-12)).clip(0, 1)
        return np.where(share == 1, high, np.minimum(low + share * (high - low), high))

    def below(self, x: Floats | float, inclusive: bool) -> Floats:
        """The chance of Y < x, or of Y <= x."""
        return ndtr(self._scores(x, inclusive))

    def normal_scores(self, labels: Labels, place: Floats | float = 0.5) -> Floats:
        """A tie or a limit spans a step of probability, and is put at ``place`` within it."""
        low, high = self._scores(labels.lower, False), self._scores(labels.upper, True)
        return np.where(low == high, low, scores_between(low, high, place))

    def mean(self) -> Floats:
        median = self.quantiles[:, MEDIAN]
        return median + _weighted_sum(self.quantiles - median[:, None], SHARES)

    def deviation(self) -> Floats:
        centred, rises = self.quantiles - self.quantiles[:, [MEDIAN]], np.square(np.diff(self.quantiles))
        if (tied := rises == 0).any():
            # Next to a tie, a rise takes only half of its step.
            halves = np.full(rises.shape, 2, np.int8)
            halves[:, 1:] -= tied[:, :-1]
            halves[:, :-1] -= tied[:, 1:]
            rises *= halves / 2
        ends = _weighted_sum(centred * centred, SHARES) - _weighted_sum(centred, SHARES) ** 2
        return np.sqrt(np.maximum(ends - _weighted_sum(rises, _STRAIGHTNESS), 0))

    def crps(self, values: Floats) -> Floats:
        """The continuous ranked probability score: twice the pinball loss, averaged over all levels."""
        errors = values[:, None] - self.at_scores(_CRPS_SCORES[None])
        return 2 * _weighted_sum(pinball(errors, ndtr(_CRPS_SCORES)), _CRPS_MASS)

    def within(self, labels: Labels) -> "Distribution":
        """Given that each row lies within its label's limits. A row without a label stays as it is."""
        lower, upper = labels.lower[:, None], labels.upper[:, None]
        low, high = self._scores(labels.lower, False)[:, None], self._scores(labels.upper, True)[:, None]
        inside = self.at_scores(scores_between(low, high, LEVELS))
        if (far := labels.censored & (ndtr(np.minimum(-low, high))[:, 0] < _LEAST_CHANCE_WITHIN)).any():
            inside[far] = self[far]._past_limit(labels[far])
        inside = np.maximum.accumulate(inside.clip(lower, upper), axis=1)
        return Distribution(np.where(labels.measured[:, None], inside, self.quantiles))

    def widened(self, added_variance: Floats | float, bounds: Bounds) -> "Distribution":
        """About the same median. Up to twice the variance it keeps its shape; the rest is a normal error."""
        added = np.broadcast_to(added_variance, len(self))
        if not len(rows := np.flatnonzero(added > 0)):
            return self
        own, added, quantiles = self[rows], added[rows, None], self.quantiles.copy()
        variance, median = own.deviation()[:, None] ** 2, own.quantiles[:, [MEDIAN]]
        in_shape = np.minimum(added, variance)
        stretch = 1 + in_shape / np.where(variance > 0, variance, 1)
        reach = np.sqrt(stretch * (own.quantiles - median) ** 2 + (added - in_shape) * SCORES**2)
        quantiles[rows] = (median + np.sign(SCORES) * reach).clip(*bounds)
        return Distribution(quantiles)

    def _stretch(self, step: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """The quantiles on either side of a step of the grid, and where along it the rise starts and ends."""
        before, low, high, after = (self._at((step + offset).clip(0, _LAST)) for offset in (-1, 0, 1, 2))
        return (
            low,
            high,
            0.5 * ((before == low) & (step > 0)),
            1 - 0.5 * ((high == after) & (step < _LAST - 1)),
        )

    def _at(self, columns: Ints) -> Floats:
        if len(columns) == 1:
            return self.quantiles[:, columns[0]]
        return self.quantiles[np.arange(len(self))[:, None], columns]

    def _scores(self, x: Floats | float, inclusive: bool) -> Floats:
        """The normal score of ``below``. Past the grid it grows with the logarithm of the distance."""
        at = np.broadcast_to(x, len(self))[:, None]
        passed = (self.quantiles <= at if inclusive else self.quantiles < at).sum(axis=1, keepdims=True)
        step = (passed - 1).clip(0, _LAST - 1)
        low, high, start, end = self._stretch(step)
        first, last = self.quantiles[:, :1], self.quantiles[:, -1:]
        nearest = np.minimum(np.maximum(at, first), last)
        share = (nearest - low) / np.where(high > low, high - low, 1)
        inside = SCORES[step] + (start + share * (end - start)) * _STEPS[step]
        width = np.where(last > first, last - first, np.where(first == 0, 1, np.abs(first)))
        outside = SCORES[-1] + np.log1p(np.abs(at - nearest) / width)
        return np.where(passed == 0, -outside, np.where(passed > _LAST, outside, inside))[:, 0]

    def _past_limit(self, labels: Labels) -> Floats:
        """The model has missed these rows, so it says little of how far past the limit they lie.

        The depth is exponential with a mean of half that miss, as under a Pareto tail of index 3.
        """
        median = self.quantiles[:, [MEDIAN]]
        lower, upper = labels.lower[:, None], labels.upper[:, None]
        lower = np.where(np.isinf(lower) & (upper > 0), 0, lower)
        is_above = lower > median
        scale = np.maximum(np.where(is_above, lower - median, median - upper) / 2, 1e-150)
        shares = np.where(is_above, LEVELS, LEVELS[::-1]) * -np.expm1((lower - upper) / scale)
        depths = -scale * np.log1p(-shares)
        return np.where(is_above, lower + depths, upper - depths)


def scores_between(low: Floats, high: Floats, place: Floats | float) -> Floats:
    """The normal score at ``place`` of the probability between two scores."""
    # Chances near 1 lose their digits, so the upper tail is mirrored.
    side = np.where(low > -high, -1, 1)
    return side * ndtri((1 - place) * ndtr(side * low) + place * ndtr(side * high))


def pinball(errors: Floats, levels: Floats) -> Floats:
    """The loss of a quantile that the label exceeds by ``errors``."""
    return errors * (levels - (errors < 0))


def _weighted_sum(columns: Floats, weights: Floats) -> Floats:
    """Not a matrix product, whose last digits depend on a row's place among its neighbours."""
    return np.einsum("ij,j->i", np.ascontiguousarray(columns), weights)
