"""Holds each measured value against its prediction and the rest of its row.

The predictive distribution would not do: bad training labels widen it, and so hide each other. This model is
fitted robustly to the same out-of-fold predictions. Arrays are (responses, rows), with NaN gaps.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.suspects.hints import FITS, fraction_hint, slip_hint, slips, swaps
from ssel_dask.decisions.suspects.others import FOLDS, Others
from ssel_dask.decisions.suspects.regression import Regression
from ssel_dask.decisions.suspects.scales import Scales, least_scales
from ssel_dask.decisions.suspects.suspicion import Suspicion
from ssel_dask.decisions.suspects.tails import Tails
from ssel_dask.labels import Labels

# In deviations. A value further out is no evidence about the others in its row.
_SET_ASIDE = 3.5
_MOST_SET_ASIDE_IN_TURN = 4
# In values' worth: the pull toward a row being as noisy as any other.
_USUAL_VALUES = 4
_FARTHEST_SIGN = 2.5
_HINTED_P = 0.01
# A hint is a thing to look up, so one chance in ten is enough.
_HINTED_LOG_ODDS = np.log(0.1)
_MOST_SWAP_CANDIDATES = 100
# A response with fewer fractions than this is a count or a grade.
_MOST_FRACTIONS = 0.03
# Mistakes seldom agree. A value that this many rows and this share have is a floor, a cap or a round number.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.01
_FITTED_NUMBERS = 3
"""About how many the regressions fit to the residuals that they leave."""


@dataclass(frozen=True)
class Cells:
    labels: Labels
    values: Floats
    """A number for each label that has a prediction."""
    predicted: Floats
    """From features alone, and out of fold on training rows."""
    keys: np.ndarray
    widening: Floats | float = 1.0
    """The error to expect, over that on training rows."""
    noise: Floats | float = 1.0
    """How much noisier than usual the row's part of the table is."""


@dataclass(frozen=True)
class Findings:
    expected: Floats
    p_values: Floats
    hints: np.ndarray


@dataclass(frozen=True)
class _Scores:
    """Some rows on the responses' scales."""

    values: Floats
    centres: Floats
    """From features alone."""
    deviations: Floats
    folds: Ints

    @property
    def errors(self) -> Floats:
        return (self.values - self.centres) / self.deviations

    def __getitem__(self, rows: Ints) -> "_Scores":
        return _Scores(
            self.values[:, rows], self.centres[:, rows], self.deviations[:, rows], self.folds[rows]
        )


class Screen:
    def __init__(self, training: Cells) -> None:
        self._scales = scales = Scales.of(training.values, training.predicted)
        values, predicted = scales.forward(training.values), scales.predictions(training.predicted)
        least = least_scales(values)
        self._alone = Regression.of(values, [predicted], [1], [_log_noise(training)], [1], least)
        scores = self._scores(training)
        trusted = self._plausible(scores)
        # The second round is free of the bad values that only their rows could show.
        for _ in range(2):
            self._errors = Others.of(np.where(trusted, scores.errors, np.nan), scores.folds)
            self._values = Others.of(np.where(trusted, values, np.nan), scores.folds)
            predictors, doubts = self._terms(scores, trusted)
            self._together = Regression.of(values, predictors, [1, 1, 0], doubts, [1, 0.5, 0, 0], least)
            trusted, centres, deviations = self._set_aside(scores, self._plausible(scores))
        residuals = (values - centres) / deviations
        far = np.nonzero(np.abs(residuals) > FITS)
        slipped = slips(training.values, centres, deviations, scales, far)[1] > 0
        residuals[far[0][slipped], far[1][slipped]] = np.nan
        count = (~np.isnan(residuals)).sum(axis=1, keepdims=True)
        self._tails = Tails.of(residuals * (1 + _FITTED_NUMBERS / np.maximum(count, 1)))
        self._suspicion = Suspicion.of(
            scales, self._tails, np.where(np.isnan(values), np.nan, centres), deviations
        )
        exact = training.labels.measured & ~training.labels.censored
        self._fractions = (_fractional(training).sum(axis=1) + 1) / (exact.sum(axis=1) + 1)
        self._common = [_common(line[kept]) for line, kept in zip(training.values, exact, strict=True)]

    def findings(self, cells: Cells) -> Findings:
        scores, hints = self._scores(cells), np.full(cells.values.shape, "", object)
        trusted = self._plausible(scores)
        # A swapped sample's values agree with each other, and must not vouch for each other.
        swapped = dict(self._swapped_rows(scores))
        trusted[:, list(swapped)] = False
        _, centres, deviations = self._set_aside(scores, trusted)
        expected = self._scales.back(centres)
        nearest = np.where(np.isnan(cells.values), np.nan, cells.labels.nearest(expected))
        p_values = self._tails.p_values((self._scales.forward(nearest) - centres) / deviations)

        rare = ~np.array([np.isin(*each) for each in zip(cells.values, self._common, strict=True)])
        # Among whole numbers a fraction is evidence of its own. It gets half the chance of a false alarm.
        for response, row in np.argwhere(_fractional(cells) & (self._fractions < _MOST_FRACTIONS)[:, None]):
            p_values[response, row] *= 2 * self._fractions[response]
            if rare[response, row]:
                hints[response, row] = fraction_hint(cells.values[response, row])

        may_slip = ~cells.labels.censored & rare
        p_values = self._suspicion.p_values(cells.values, centres, deviations, p_values, may_slip)
        odd = (p_values < _HINTED_P) & may_slip & (hints == "")
        where = np.nonzero(odd)
        for response, row, power, odds in zip(
            *where, *slips(cells.values, centres, deviations, self._scales, where), strict=True
        ):
            if odds > _HINTED_LOG_ODDS:
                hints[response, row] = slip_hint(cells.values[response, row], int(power))
        odd &= hints == ""
        for response in np.flatnonzero(odd.sum(axis=1) > 1):
            rows = _first(np.where(odd[response], -p_values[response], -np.inf))
            apart = (scores.values[response, rows, None] - centres[response, rows]) / deviations[
                response, rows
            ]
            for row, other in swaps(apart**2, np.ones(len(rows)), rows, len(cells.keys)):
                hints[response, row] = f"swapped with {cells.keys[other]}: each value fits the other sample"
        hints[cells.labels.censored] = "a limit, not a value"
        for row, other in swapped.items():
            hints[:, row] = f"samples swapped with {cells.keys[other]}: each row fits the other"
        return Findings(expected, p_values, hints)

    def _scores(self, cells: Cells) -> _Scores:
        values = self._scales.forward(cells.values)
        centres = self._alone.centre([self._scales.predictions(cells.predicted)])
        deviations = self._alone.scale(values, [_log_noise(cells)]) * cells.widening
        # By key, so that a row's p does not depend on where it stands in the table.
        folds = np.array([crc32(str(key).encode()) % FOLDS for key in cells.keys], int)
        return _Scores(values, centres, deviations, folds)

    def _plausible(self, scores: _Scores) -> Mask:
        return np.abs(scores.errors) < _SET_ASIDE

    def _terms(self, scores: _Scores, trusted: Mask) -> tuple[list[Floats], list[Floats]]:
        """What predicts each value, and what makes that less sure.

        The other values are read twice: as errors, and as they are, since bad labels also spoil predictions.
        """
        errors = np.where(trusted, scores.errors, np.nan)
        shift, variance = self._errors.given(errors, scores.folds)
        level, _ = self._values.given(np.where(trusted, scores.values, np.nan), scores.folds)
        # The row's squared Mahalanobis distance without each cell: how noisy the rest of it is.
        rest = np.nansum(errors * (errors - shift) / variance, axis=0)
        rest = np.maximum(rest - np.nan_to_num((errors - shift) ** 2 / variance), 0)
        noise = (rest + _USUAL_VALUES) / (trusted.sum(axis=0) - trusted + _USUAL_VALUES)
        correction = shift * scores.deviations
        size = (scores.centres + correction).clip(-_FARTHEST_SIGN, _FARTHEST_SIGN)
        doubts = [np.log(scores.deviations * np.sqrt(variance)), np.log(noise) / 2, size, np.abs(size)]
        return [scores.centres, correction, level], doubts

    def _set_aside(self, scores: _Scores, trusted: Mask) -> tuple[Mask, Floats, Floats]:
        """Each row's worst value in turn, until the rest agree. Returns those, and what they predict."""
        centres, deviations = np.empty((2, *trusted.shape))
        rows = np.arange(trusted.shape[1])
        for turn in range(_MOST_SET_ASIDE_IN_TURN + 1):
            predictors, doubts = self._terms(scores[rows], trusted[:, rows])
            centres[:, rows] = self._together.centre(predictors)
            deviations[:, rows] = self._together.scale(predictors[0], doubts)
            sizes = np.abs(scores.values[:, rows] - centres[:, rows]) / deviations[:, rows]
            sizes = np.where(trusted[:, rows], sizes, 0)
            odd = sizes.max(axis=0) > _SET_ASIDE
            if turn == _MOST_SET_ASIDE_IN_TURN or not odd.any():
                break
            rows = rows[odd]
            trusted[sizes.argmax(axis=0)[odd], rows] = False
        return trusted, centres, deviations

    def _swapped_rows(self, scores: _Scores) -> Iterator[tuple[int, int]]:
        """Among the rows in which several values contradict the features."""
        far = np.abs(scores.errors) > FITS
        rows = _first(
            np.where(
                far.sum(axis=0) > 1,
                far.sum(axis=0) / np.maximum((~np.isnan(scores.values)).sum(axis=0), 1),
                -np.inf,
            )
        )
        if len(rows) > 1:
            odd = scores[rows]
            squares = [
                self._errors.distances((line[:, None] - odd.centres) / odd.deviations)
                for line in odd.values.T
            ]
            yield from swaps(np.array(squares), (~np.isnan(odd.values)).sum(axis=0), rows, len(scores.folds))


def _log_noise(cells: Cells) -> Floats:
    return np.log(np.broadcast_to(cells.noise, cells.values.shape))


def _common(values: Floats) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= max(_COMMON_ROWS, _COMMON_SHARE * len(values))]


def _fractional(cells: Cells) -> Mask:
    return (cells.values % 1 > 0) & ~cells.labels.censored


def _first(merits: Floats) -> Ints:
    best = np.argsort(-merits, kind="stable")[:_MOST_SWAP_CANDIDATES]
    return best[np.isfinite(merits[best])]
