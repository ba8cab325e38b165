"""Studentised residuals of the predictive distribution, given the rest of each row.

Bad labels stretch the distribution's own tails, and would so hide each other. So only its median and central
interval are read, and the tails are Student's, scaled to the residuals by quantiles. Arrays are
(rows, responses), with NaN gaps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.stack.gaussian import FactorGaussian

CENTRAL_LEVELS = (0.1, 0.5, 0.9)

_SET_ASIDE, _TURNS = 3.5, 3
"""In deviations: a value further out is no evidence about the others in its row."""
_FOLDS = 4
_SIZE_LEVEL, _LOWEST_LEVEL = 0.9, 0.02
_BENDS = (1e-3, 1, 1e3)
"""In typical values: a logarithm, one that is straight near 0, and one that is all but straight."""
_FREEDOMS = np.array([3, 4, 5, 6, 8])
_TAIL_LEVEL = 0.98
_WILD = 6
_LEAST_SIDE = 0.7
"""Of the scale of both sides together. One side's few residuals may all be small by chance."""
_FITTED_NUMBERS = 5
"""About how many are fitted to the residuals, which makes those of few rows too small."""


@dataclass(frozen=True)
class Cells:
    labels: Labels
    values: Floats
    """A number for each label that has a prediction."""
    quantiles: Floats
    """(3, rows, responses): of the chain's distribution at `CENTRAL_LEVELS`, out of fold on training rows."""
    folds: Ints
    """-1 on new rows."""


@dataclass(frozen=True)
class Residuals:
    """On the screen's scale."""

    values: Floats
    centres: Floats
    deviations: Floats

    @property
    def scores(self) -> Floats:
        return (self.values - self.centres) / self.deviations

    def __getitem__(self, rows: Any) -> "Residuals":
        return Residuals(self.values[rows], self.centres[rows], self.deviations[rows])


class Screen:
    def __init__(self, training: Cells) -> None:
        self.bend, self._lowest = _choose_scales(training.values, training.quantiles[1])
        """The scale is asinh(value / bend). Predictions are first raised to the lowest."""
        values = self.forward(training.values)
        self._least = _tie_width(values)
        self._usual = _size(values - self.forward(np.maximum(training.quantiles[1], self._lowest)))

        # Each scale factor is measured on the residuals that the steps before it leave.
        self._factors = np.ones((2, values.shape[1]))
        self._factors[0] = _size(self.alone(training).scores)
        alone, folds = self.alone(training), training.folds
        trusted = np.abs(alone.scores) < _SET_ASIDE
        self._mean = np.nan_to_num(_quantile(values, 0.5))
        self.errors = _CrossFitted(np.where(trusted, alone.scores, np.nan), folds)
        self._values = _CrossFitted(np.where(trusted, values - self._mean, np.nan), folds)
        self._factors[1] = _size(self._given_errors(alone, trusted, folds).scores)
        found, step, trusted = self._set_aside(alone, trusted, folds)
        step = np.where(trusted, step / found.deviations, 0)
        slope = np.nansum(step * found.scores, axis=0) / (np.square(step).sum(axis=0) + 1)
        self._share = slope.clip(0, 1)

        scores = found.scores - self._share * step
        inflation = 1 + _FITTED_NUMBERS / np.maximum((~np.isnan(scores)).sum(axis=0), 1)
        sides = [_size(np.where(sign * scores > 0, scores, np.nan)) for sign in (-1, 1)]
        self.freedom = _student_freedom(_tamed(scores) / _size(scores))
        to_student = ndtri(level := (1 + _SIZE_LEVEL) / 2) / stdtrit(self.freedom, level)
        self._sides = np.maximum(sides, _LEAST_SIDE * _size(scores)) * inflation * to_student

    def p_values(self, scores: Floats) -> Floats:
        return 2 * stdtr(self.freedom, -np.abs(scores))

    def forward(self, values: Floats, responses: Ints | slice = slice(None)) -> Floats:
        return np.arcsinh(values.clip(-1e100, 1e100) / self.bend[responses])

    def back(self, scaled: Floats) -> Floats:
        return self.bend * np.sinh(scaled.clip(-300, 300))

    def alone(self, cells: Cells) -> Residuals:
        """From the features. A width is uncertain too, so it is pooled with the response's usual one."""
        low, centres, high = self.forward(np.maximum(cells.quantiles, self._lowest))
        pooled = np.hypot((high - low) / np.ptp(ndtri(CENTRAL_LEVELS)), self._usual)
        return Residuals(self.forward(cells.values), centres, self._widened(pooled * self._factors[0], cells))

    def together(self, cells: Cells, doubted_rows: list[int]) -> Residuals:
        """From the features and the row's other values, unless all of those are doubted."""
        alone = self.alone(cells)
        trusted = np.abs(alone.scores) < _SET_ASIDE
        trusted[doubted_rows] = False
        found, step, _ = self._set_aside(alone, trusted, cells.folds)
        centres = found.centres + self._share * step
        sides = np.where(found.values > centres, self._sides[1], self._sides[0])
        return Residuals(found.values, centres, self._widened(found.deviations * sides, cells))

    def _widened(self, deviations: Floats, cells: Cells) -> Floats:
        """No value is known better than its stated error, or than the step between tied values."""
        least = self._least
        if cells.labels.variance is not None:
            least = np.fmax(least, np.sqrt(cells.labels.variance) / np.hypot(cells.values, self.bend))
        return np.maximum(deviations, least)

    def _given_errors(self, alone: Residuals, trusted: Mask, folds: Ints) -> Residuals:
        mean, variance = self.errors.leave_one_out(np.where(trusted, alone.scores, np.nan), folds)
        deviations = np.maximum(alone.deviations * np.sqrt(variance) * self._factors[1], self._least)
        return Residuals(alone.values, alone.centres + mean * alone.deviations, deviations)

    def _set_aside(self, alone: Residuals, trusted: Mask, folds: Ints) -> tuple[Residuals, Floats, Mask]:
        """Each row's worst value in turn, so that it does not make the sound ones look bad.

        Also returns the step to what the other values say by themselves, since bad labels spoil predictions.
        """
        found, trusted = self._given_errors(alone, trusted, folds), trusted.copy()
        for _ in range(_TURNS):
            sizes = np.where(trusted, np.abs(found.scores), 0)
            rows = np.flatnonzero(sizes.max(axis=1) > _SET_ASIDE)
            trusted[rows, sizes[rows].argmax(axis=1)] = False
            again = self._given_errors(alone[rows], trusted[rows], folds[rows])
            found.centres[rows], found.deviations[rows] = again.centres, again.deviations
        centres, _ = self._values.leave_one_out(np.where(trusted, alone.values - self._mean, np.nan), folds)
        has_others = trusted.sum(axis=1, keepdims=True) > trusted
        return found, np.where(has_others, self._mean + centres - found.centres, 0), trusted


class _CrossFitted:
    """A training row is read by a Gaussian that never saw it, or a bad value would explain itself."""

    def __init__(self, residuals: Floats, folds: Ints) -> None:
        self.whole = FactorGaussian.fit(residuals)
        rests = ((fold, folds % _FOLDS != fold) for fold in range(_FOLDS))
        self._by_fold = {fold: FactorGaussian.fit(residuals[rest]) for fold, rest in rests if rest.any()}

    def leave_one_out(self, residuals: Floats, folds: Ints) -> Floats:
        """(2, rows, responses): each cell's mean, and the share of its variance that is left."""
        found = np.array([np.zeros(residuals.shape), np.ones(residuals.shape)])
        folds, known = np.where(folds < 0, -1, folds % _FOLDS), ~np.isnan(residuals).all(axis=1)
        for fold in np.unique(folds[known]):
            gaussian, rows = self._by_fold.get(fold, self.whole), np.flatnonzero(known & (folds == fold))
            found[:, rows] = gaussian.leave_one_out(residuals[rows])
            found[1, rows] /= gaussian.noise + np.square(gaussian.loadings).sum(axis=1)
        return found


def _choose_scales(values: Floats, predicted: Floats) -> Floats:
    """(2, responses): the bend and lowest prediction with the likeliest residuals, as by Box and Cox."""
    # A pile of zeros would always favour the scale that is steepest at 0.
    sized, low = np.where(values == 0, np.nan, values), _quantile(values, _LOWEST_LEVEL)
    typical = np.nan_to_num(_quantile(np.abs(sized), 0.5), nan=1)
    scales = np.array([[bend * typical, low if bend < 1 else low - np.inf] for bend in _BENDS])
    residuals = [
        np.arcsinh(sized / bend) - np.arcsinh(np.maximum(predicted, least) / bend) for bend, least in scales
    ]
    # So would wild values favour the scale that is flattest where they lie.
    kept = ~np.isnan(_tamed(residuals[0]))
    slopes = np.log(np.hypot(sized, scales[:, :1])).sum(axis=1, where=kept) / np.maximum(kept.sum(axis=0), 1)
    misfits = np.log([_size(each) for each in residuals]) + slopes
    misfits[0, (low <= 0) | (values < 0).any(axis=0)] = np.inf
    return scales[misfits.argmin(axis=0), :, np.arange(len(low))].T


def _quantile(values: Floats, level: float) -> Floats:
    """Of each column. NumPy's own loops over columns that have gaps."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    return np.sort(values, axis=0)[np.rint(level * last).astype(int), np.arange(values.shape[1])]


def _student_freedom(sizes: Floats) -> int:
    """The most degrees of freedom whose tail is as long as that of all the responses' residuals."""
    levels = np.array([_SIZE_LEVEL, _TAIL_LEVEL])
    inner, outer = (_quantile(sizes.reshape(-1, 1), level) for level in levels)
    student = stdtrit(_FREEDOMS[:, None], (1 + levels) / 2)
    return int(_FREEDOMS[student[:, 1] / student[:, 0] * inner >= outer].max(initial=_FREEDOMS[0]))


def _tamed(residuals: Floats) -> Floats:
    """Their sizes, without those that the upper quartile shows to be wild."""
    sizes = np.abs(residuals)
    return np.where(sizes > _WILD * _quantile(np.where(sizes > 0, sizes, np.nan), 0.75), np.nan, sizes)


def _size(residuals: Floats) -> Floats:
    """A standard deviation that wild values do not move. The median would be 0 among many ties."""
    return np.fmax(_quantile(_tamed(residuals), _SIZE_LEVEL) / ndtri((1 + _SIZE_LEVEL) / 2), 1e-9)


def _tie_width(values: Floats) -> Floats:
    """A response that is mostly one value is uncertain by half its usual step away from that value."""
    away = np.abs(values - _quantile(values, 0.5))
    tied = ((away == 0).sum(axis=0) - 1) / np.maximum((~np.isnan(away)).sum(axis=0), 1)
    return np.fmax(tied / 2 * _quantile(np.where(away > 0, away, np.nan), 0.5), 1e-6)
