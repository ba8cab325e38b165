"""Mistakes that would explain an outlier: a power of ten, a fraction, or two samples changing places."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.suspects.screen import Cells, Residuals, Screen
from ssel_dask.neighbours import Space, distances_between

_HINTED_BELOW = 0.01

# How often a value is thought to be off by each power of ten, in each direction. 4 is ppm against percent.
_SLIPS = {1: 5e-3, 2: 5e-4, 3: 1e-3, 4: 2e-4, 6: 1e-4, 9: 1e-5}
_POWERS = np.array([*_SLIPS, *(-power for power in _SLIPS)])
_FIRST_UNIT_POWER = 3
# How often a sample is thought to be swapped: with a neighbour in the table, or with any other.
_SWAPPED = 2e-3
# A hint is a thing to look up, so one chance in ten is enough.
_HINTED_ODDS = 0.1
_FREEDOM = 6
"""Of Student's distribution, by which explanations are compared."""
_FITS = 3.0
"""In deviations: a mended value must come this close."""
# Of the squared distance, after a swap. Over many responses even a slight gain would seem certain.
_MOST_LEFT = 0.4
_MOST_PAIRED, _MOST_AXES = 100, 256
# A response with fewer fractions than this is a count.
_MOST_FRACTIONS = 0.03
# Mistakes seldom agree. A value that this many rows and this share have is a floor, a cap or a round number.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.01
_DUPLICATE_RATIO = 1 / 3
"""A duplicate is this much nearer in its features than any sample with another value."""


class Diagnoses(NamedTuple):
    expected: Floats
    p_values: Floats
    hints: np.ndarray


class SuspectFinder:
    """Is fitted to a run's own cells, and then judges those or new ones."""

    def __init__(self, training: Cells) -> None:
        self._screen, exact = Screen(training), training.labels.measured & ~training.labels.censored
        self._fractions = (_fractional(training).sum(axis=0) + 1) / (exact.sum(axis=0) + 1)
        self._common = [_common(line[kept]) for line, kept in zip(training.values.T, exact.T, strict=True)]

    def findings(self, cells: Cells, keys: np.ndarray, features: Callable[[Ints], Floats]) -> Diagnoses:
        screen, hints = self._screen, np.full(cells.values.shape, "", object)
        # A swapped sample's values agree with each other, and must not vouch for each other.
        swapped = dict(self._swapped_rows(screen.alone(cells)))
        found = screen.together(cells, list(swapped))
        expected = screen.back(found.centres)
        nearest = np.where(np.isnan(cells.values), np.nan, cells.labels.nearest(expected))
        p = screen.p_values((screen.forward(nearest) - found.centres) / found.deviations)

        common = np.transpose([np.isin(*each) for each in zip(cells.values.T, self._common, strict=True)])
        # Among whole numbers a fraction is evidence of its own. It gets half the chance of a false alarm.
        for row, response in np.argwhere(_fractional(cells) & (self._fractions < _MOST_FRACTIONS)):
            p[row, response] *= 2 * self._fractions[response]
            hints[row, response] = (
                "" if common[row, response] else _fraction_hint(cells.values[row, response])
            )

        odd = (p < _HINTED_BELOW) & ~cells.labels.censored & (hints == "")
        for response in np.flatnonzero(odd.sum(axis=0) > 1).tolist():
            rows = _first(np.where(odd[:, response], -p[:, response], -np.inf))
            for row, score in _duplicates(found, response, rows, features):
                p[row, response], odd[row, response] = screen.p_values(score), False
        where = np.nonzero(odd & ~common)
        for row, response, power in zip(
            *where, self._slips(cells.values[where], found[where], where[1]), strict=True
        ):
            hints[row, response] = _slip_hint(cells.values[row, response], int(power)) if power else ""
        odd &= ~common & (hints == "")
        for response in np.flatnonzero(odd.sum(axis=0) > 1).tolist():
            rows = _first(np.where(odd[:, response], -p[:, response], -np.inf))
            own = found[rows, response]
            apart = (own.values[:, None] - own.centres) / own.deviations
            for row, other in _swaps(apart**2, np.ones(len(rows)), rows, len(keys)):
                hints[row, response] = f"swapped with {keys[other]}: each value fits the other sample"
        hints[cells.labels.censored] = "a limit, not a value"
        for row, other in swapped.items():
            hints[row] = f"samples swapped with {keys[other]}: each row fits the other"
        return Diagnoses(expected, p, hints)

    def _slips(self, values: Floats, found: Residuals, responses: Ints) -> Ints:
        """The power of ten by which each value is most likely too high, or 0."""
        powers = np.append(0, _POWERS)[:, None]
        mended = values / 10.0**powers
        scores = (self._screen.forward(mended, responses) - found.centres) / found.deviations
        slopes = np.hypot(mended, self._screen.bend[responses]) * 10.0**powers
        priors = np.array([_HINTED_ODDS, *_SLIPS.values(), *_SLIPS.values()])[:, None]
        likely = np.log(priors / slopes) - _misfit(scores**2)
        likely[1:][(np.abs(scores[1:]) > _FITS) | (values == 0)] = -np.inf
        return powers[likely.argmax(axis=0), 0]

    def _swapped_rows(self, alone: Residuals) -> Iterator[tuple[int, int]]:
        """Among the rows in which several values contradict the features."""
        far, known = (np.abs(alone.scores) > _FITS).sum(axis=1), ~np.isnan(alone.values)
        rows = _first(np.where(far > 1, far / np.maximum(known.sum(axis=1), 1), -np.inf))
        odd, squares = alone[rows], np.empty((len(rows), len(rows)))
        for place, columns in enumerate(map(np.flatnonzero, known[rows])):
            scores = ((odd.values[place] - odd.centres) / odd.deviations)[:, columns].T
            precision = np.linalg.inv(self._screen.errors.whole.covariance(columns))
            squares[place] = (scores * (precision @ scores)).sum(axis=0)
        return _swaps(squares, known[rows].sum(axis=1), rows, len(far))


def _duplicates(
    found: Residuals, response: int, rows: Ints, features: Callable[[Ints], Floats]
) -> Iterator[tuple[int, Floats]]:
    """Those of ``rows`` whose value a duplicate sample repeats, each with its score against that value."""
    values, deviations = found.values[:, response], found.deviations[rows, response, None]
    measured = np.flatnonzero(~np.isnan(values))
    scores = (values[rows, None] - values[measured]) / deviations / np.sqrt(2)
    agreeing, itself = np.abs(scores) < _FITS / np.sqrt(2), rows[:, None] == measured
    if (confirming := agreeing & np.isin(measured, rows) & ~itself).any():
        x = features(measured)
        points = Space.of(x, _MOST_AXES).points(x)
        distances = distances_between(points[itself.argmax(axis=1)], points)
        twins = np.where(confirming, distances, np.inf)
        others = np.where(agreeing, np.inf, distances).min(axis=1)
        for place in np.flatnonzero(twins.min(axis=1) < _DUPLICATE_RATIO * others):
            yield rows[place], scores[place, twins[place].argmin()]


def _misfit(squares: Floats, values: Floats | int = 1) -> Floats:
    """Student's negative log-likelihood of so many values at this squared distance, but for a constant."""
    return (_FREEDOM + values) / 2 * np.log1p(squares / _FREEDOM)


def _swaps(squares: Floats, counts: Floats, rows: Ints, among: int) -> Iterator[tuple[int, int]]:
    """Pairs of ``rows`` that more likely than not changed places, in both orders.

    ``squares[a, b]`` is the squared distance of row a's ``counts[a]`` values from what is expected of b.
    """
    if len(rows) < 2:
        return
    counts = counts[:, None]
    misfits = _misfit(squares, counts)
    gains = misfits.diagonal()[:, None] - misfits
    fitting = np.minimum((np.sqrt(counts) + _FITS - 1) ** 2, _MOST_LEFT * squares.diagonal()[:, None])
    gains[~(squares < fitting)] = -np.inf
    neighbours = np.abs(rows[:, None] - rows) == 1
    odds = np.nan_to_num(gains + gains.T, nan=-np.inf) + np.log(_SWAPPED * (neighbours / 4 + 1 / (2 * among)))
    for one, other in enumerate(best := odds.argmax(axis=1)):
        if best[other] == one and odds[one, other] > 0:
            yield int(rows[one]), int(rows[other])


def _slip_hint(value: float, power: int) -> str:
    mended = f"{value / 10.0**power:.6g} would fit"
    if abs(power) < _FIRST_UNIT_POWER:
        return f"decimal slip: {mended}"
    return f"another unit: {10 ** abs(power):,} times too {'high' if power > 0 else 'low'}, and {mended}"


def _fraction_hint(value: float) -> str:
    slipped = np.isclose(10 * value, np.rint(10 * value))
    return _slip_hint(value, -1) if slipped else "the other values are whole numbers"


def _common(values: Floats) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= max(_COMMON_ROWS, _COMMON_SHARE * len(values))]


def _fractional(cells: Cells) -> Mask:
    return (cells.values % 1 > 0) & ~cells.labels.censored


def _first(merits: Floats) -> Ints:
    best = np.argsort(-merits, kind="stable")[:_MOST_PAIRED]
    return best[np.isfinite(merits[best])]
