"""The scale on which each response's errors are most even: logarithmic, plain or in between."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.decisions.suspects.regression import quantile, spread

# In typical values. The first is a logarithm, which needs positive values, and the last is all but plain.
_BENDS = (1e-3, 0.3, 1.0, 1e3)
_MOST_NOT_POSITIVE = 0.02
_RANGE_LEVEL = 0.02
_LARGEST_SIZE = 4.0
# A response that is mostly one value is uncertain by this share of its usual step away from that value.
_STEP_SHARE = 0.5
_LEAST_SCALE = 1e-3
_LARGEST_VALUE, _LARGEST_LOG = 1e100, 230


@dataclass(frozen=True)
class Scales:
    """asinh(value / bend), standardised. Every field is (responses, 1)."""

    bend: Floats
    centre: Floats
    unit: Floats
    lowest: Floats
    """Predictions are raised to this, since one near 0 is far out on a logarithmic scale."""

    @classmethod
    def of(cls, values: Floats, predicted: Floats) -> "Scales":
        # A pile of zeros would always favour the scale that is steepest at 0.
        sized = np.where((values == 0) & (np.abs(values) > 0).any(axis=1, keepdims=True), np.nan, values)
        typical = quantile(np.abs(sized), 0.5)
        typical[typical == 0] = 1
        lowest = quantile(values, _RANGE_LEVEL)
        plain = np.zeros(typical.shape), np.ones(typical.shape)
        misfits = np.array([cls(bend * typical, *plain, lowest)._misfit(sized, predicted) for bend in _BENDS])
        misfits[0, quantile(values, _MOST_NOT_POSITIVE)[:, 0] <= 0] = np.inf
        bend = np.array(_BENDS)[misfits.argmin(axis=0), None] * typical
        bent = cls(bend, *plain, lowest).forward(values)
        centre = quantile(bent, 0.5)
        unit = np.fmax(spread(bent - centre), _step(bent))
        return cls(bend, centre, np.where(unit > 0, unit, 1), lowest)

    def __getitem__(self, responses: np.ndarray) -> "Scales":
        return Scales(
            self.bend[responses], self.centre[responses], self.unit[responses], self.lowest[responses]
        )

    def forward(self, values: Floats) -> Floats:
        return (
            np.arcsinh(values.clip(-_LARGEST_VALUE, _LARGEST_VALUE) / self.bend) - self.centre
        ) / self.unit

    def predictions(self, values: Floats) -> Floats:
        return self.forward(np.maximum(values, self.lowest))

    def back(self, scores: Floats) -> Floats:
        return self.bend * np.sinh((scores * self.unit + self.centre).clip(-_LARGEST_LOG, _LARGEST_LOG))

    def log_slope(self, values: Floats) -> Floats:
        """Of `forward`, but for a constant."""
        return -np.log(np.hypot(values, self.bend))

    def _misfit(self, values: Floats, predicted: Floats) -> Floats:
        """The negative log-likelihood of Laplace errors, in which a wild value counts as a large one."""
        residuals = self.forward(values) - self.predictions(predicted)
        residuals -= quantile(residuals, 0.5)
        size = np.nanmean(np.minimum(np.abs(residuals), _LARGEST_SIZE * spread(residuals)), axis=1)
        tame = values.clip(quantile(values, _RANGE_LEVEL), quantile(values, 1 - _RANGE_LEVEL))
        return np.log(size + 1e-300) - np.nanmean(self.log_slope(tame), axis=1)


def least_scales(scores: Floats) -> Floats:
    """(responses, 1): no prediction is surer than this."""
    return np.maximum(_step(scores), _LEAST_SCALE)


def _step(scores: Floats) -> Floats:
    away = np.abs(scores - quantile(scores, 0.5))
    tied = ((away == 0).sum(axis=1, keepdims=True) - 1) / (~np.isnan(away)).sum(axis=1, keepdims=True)
    return _STEP_SHARE * tied * np.nan_to_num(quantile(np.where(away > 0, away, np.nan), 0.5))
