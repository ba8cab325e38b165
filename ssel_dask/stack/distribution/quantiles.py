"""One response's distribution on many rows, and the questions that can be put to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels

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


def hats(values: Floats, knots: Floats) -> Floats:
    """(knots, values): the weights that interpolate linearly between knots, and stay level past them."""
    return np.array([np.interp(values, knots, line) for line in np.eye(len(knots))])


def _quadrature(points: int) -> tuple[Floats, Floats]:
    scores = np.linspace(SCORES[0], SCORES[-1], points)
    density = np.exp(-(scores**2) / 2)
    return scores, density / density.sum()


def _moment_weights() -> tuple[Floats, Floats]:
    """Each level's share of the mean, and what a straight stretch lacks of the variance of its two ends."""
    scores, mass = _quadrature(2_001)
    near = hats(scores, SCORES)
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

    def tail_chance(self, values: Floats) -> Floats:
        """The two-sided p-value. It keeps falling past the grid, so that far outliers can be ranked."""
        nearer = np.minimum(self._scores(values, True), -self._scores(values, False))
        return np.minimum(2 * ndtr(nearer), 1)

    def mean(self) -> Floats:
        median = self.quantiles[:, MEDIAN]
        return median + _weighted_sum(self.quantiles - median[:, None], SHARES)

    def deviation(self) -> Floats:
        rises = np.diff(self.quantiles)
        halves = np.full(rises.shape, 2, np.int8)
        halves[:, 1:] -= rises[:, :-1] == 0
        halves[:, :-1] -= rises[:, 1:] == 0
        ends = _weighted_sum((self.quantiles - self.mean()[:, None]) ** 2, SHARES)
        return np.sqrt(np.maximum(ends - _weighted_sum(rises**2 * halves, _STRAIGHTNESS / 2), 0))

    def crps(self, values: Floats) -> Floats:
        """The continuous ranked probability score: twice the pinball loss, averaged over all levels."""
        errors = values[:, None] - self.at_scores(_CRPS_SCORES[None])
        return 2 * _weighted_sum(pinball(errors, ndtr(_CRPS_SCORES)), _CRPS_MASS)

    def within(self, labels: Labels) -> "Distribution":
        """Given that each row lies within its label's limits. A row without a label stays as it is."""
        lower, upper = labels.lower[:, None], labels.upper[:, None]
        low, high = self._scores(labels.lower, False)[:, None], self._scores(labels.upper, True)[:, None]
        inside = self.at_scores(scores_between(low, high, LEVELS))
        surprise = np.maximum(low, -high)[:, 0]
        if (far := labels.censored & (ndtr(-surprise) < _LEAST_CHANCE_WITHIN)).any():
            inside[far] = self[far]._past_limit(labels[far], surprise[far])
        inside = np.maximum.accumulate(inside.clip(lower, upper), axis=1)
        return Distribution(np.where(labels.measured[:, None], inside, self.quantiles))

    def shifted(self, by: Floats | float, bounds: Bounds) -> "Distribution":
        return Distribution((self.quantiles + np.reshape(by, (-1, 1))).clip(*bounds))

    def widened(self, added_variance: Floats | float, bounds: Bounds) -> "Distribution":
        """About the same median. Up to twice the variance it keeps its shape; the rest is a normal error."""
        variance, median = self.deviation()[:, None] ** 2, self.quantiles[:, [MEDIAN]]
        added = np.reshape(added_variance, (-1, 1))
        in_shape = np.minimum(added, variance)
        stretch = 1 + in_shape / np.where(variance > 0, variance, 1)
        reach = np.sqrt(stretch * (self.quantiles - median) ** 2 + (added - in_shape) * SCORES**2)
        wider = (median + np.sign(SCORES) * reach).clip(*bounds)
        return Distribution(np.where(added > 0, wider, self.quantiles))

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

    def _past_limit(self, labels: Labels, surprise: Floats) -> Floats:
        """An exponential tail from the nearer limit, as a normal's is that many deviations out."""
        scale = (self.deviation() / surprise)[:, None]
        above = labels.lower[:, None] - scale * np.log1p(-LEVELS)
        under = labels.upper[:, None] + scale * np.log(LEVELS)
        under = np.where(self.quantiles[:, :1] >= 0, np.maximum(under, 0), under)
        return np.where((labels.lower > self.quantiles[:, MEDIAN])[:, None], above, under)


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
    return np.multiply(columns, weights, order="C").sum(axis=1)
