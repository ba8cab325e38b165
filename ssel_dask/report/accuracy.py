"""How one response's predictions fared out of fold: its picture, its calibration and its worst misses."""

import math
from functools import cached_property

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.predict.question import DEFAULT_LEVEL
from ssel_dask.report.embedding import MEASURED_DIGITS, rounded, sides
from ssel_dask.report.held_out import MOST_MISSES, HeldOut

LEVELS = (0.2, 0.35, 0.5, 0.65, 0.8, DEFAULT_LEVEL, 0.95, 0.99)

_ENDS = np.array([[(1 - level) / 2, (1 + level) / 2] for level in LEVELS])
_USUAL = LEVELS.index(DEFAULT_LEVEL)
_BANDS, _FEWEST_IN_A_BAND = 3, 10
_LONG_TAIL = 10
_DIGITS_OF_THE_ERROR, _FEWEST_DIGITS, _MOST_DIGITS = 2, 3, 14


class Scatter(Struct):
    """Measured rows, the worst misses first."""

    rows: Ints
    observed: Floats
    sides: Ints
    predicted: Floats
    outside: Ints
    """1 outside the 90% interval."""
    misses: Floats
    """The ends of that interval, for each of the worst misses."""


class Band(Struct):
    """Some rows with similar predictions."""

    span: Floats
    rows: int
    bias: float
    coverage: float


class NumberScores(Struct):
    half_width: float
    log: bool
    points: Scatter
    coverage: Floats
    bands: list[Band]

    @property
    def missed_rows(self) -> Ints:
        return self.points.rows[: len(self.points.misses)]


class Accuracy:
    """Of a response that is a number."""

    def __init__(self, held_out: HeldOut) -> None:
        self._held_out, self._scored, self._labels = held_out, held_out.scored, held_out.labels
        self._predicted = held_out.model.values[self._scored]
        self._observed, self._errors = self._labels.stated, self._labels.errors(self._predicted)

    def scores(self, most_points: int) -> NumberScores:
        coverage = self._inside.mean(axis=0).round(3)
        return NumberScores(
            self.half_width, self._suits_log, self._points(most_points), coverage, self._bands()
        )

    @cached_property
    def interval(self) -> Floats:
        """(2, rows of the `HeldOut`)."""
        return self._held_out.model.distribution.quantile(_ENDS[_USUAL]).T

    @cached_property
    def _inside(self) -> Mask:
        """(scored rows, levels)."""
        ends = self._held_out.model.distribution[self._scored].quantile(_ENDS.ravel())
        return self._labels[:, None].reached(ends[:, ::2], ends[:, 1::2])

    @cached_property
    def digits(self) -> int:
        """Enough significant digits to show the error of a typical value."""
        typical, error = _median(np.abs(self._observed)), np.abs(self._errors).mean()
        wanted = math.ceil(math.log10(typical / error)) + _DIGITS_OF_THE_ERROR if typical and error else 0
        return min(max(wanted, _FEWEST_DIGITS), _MOST_DIGITS)

    @property
    def half_width(self) -> float:
        """The median, on the rows to predict if any has an interval."""
        widths = (self.interval[1] - self.interval[0]) / 2
        known = ~np.isnan(widths)
        return _median(widths[new if (new := known & ~self._held_out.training).any() else known])

    @property
    def _suits_log(self) -> bool:
        """On a linear scale, a long upper tail presses every other point into a corner."""
        positive = self._observed[self._observed > 0]
        if self._observed.min() < 0 or not len(positive) or positive.max() < _LONG_TAIL * positive.min():
            return False
        long_tailed = bool(self._observed.all() and positive.max() > _LONG_TAIL * _median(positive))
        return self._held_out.logged or long_tailed

    def _points(self, most: int) -> Scatter:
        shown = np.argsort(-np.abs(self._errors), kind="stable")
        if len(shown) > most:
            others = np.random.default_rng(0).choice(shown[MOST_MISSES:], most - MOST_MISSES, replace=False)
            shown = np.append(shown[:MOST_MISSES], others)
        places, misses = self._scored[shown], np.count_nonzero(self._errors[shown[:MOST_MISSES]])
        return Scatter(
            rows=self._held_out.rows[places],
            observed=rounded(self._observed[shown], max(self.digits, MEASURED_DIGITS)),
            sides=sides(self._labels[shown]),
            predicted=rounded(self._predicted[shown], self.digits),
            outside=(~self._inside[shown, _USUAL]).astype(int),
            misses=rounded(self.interval[:, places[:misses]].T, self.digits),
        )

    def _bands(self) -> list[Band]:
        """Intervals can be right on average, and too narrow among the high values."""
        order = np.argsort(self._predicted, kind="stable")
        return [
            Band(
                span=self._predicted[part[[0, -1]]],
                rows=len(part),
                bias=float(self._errors[part].sum() / len(part)),
                coverage=round(np.count_nonzero(self._inside[part, _USUAL]) / len(part), 3),
            )
            for part in np.array_split(order, _BANDS if len(order) >= _BANDS * _FEWEST_IN_A_BAND else 1)
        ]


def _median(values: Floats) -> float:
    """NumPy's takes ten times as long on a short array."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2)
