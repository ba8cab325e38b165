"""Standard scores for responses of any units, on a log scale where that suits them."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.scaling import REACH, centre_and_spread

_SKEWED = 1.0
_FARTHEST = 1e3


class Scales(Struct, frozen=True):
    floor: Floats
    """Where a response is logged, lower values count as this one. NaN where it is not."""
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, measured: Floats, logged: Mask) -> "Scales":
        smallest = np.where(measured > 0, measured, np.inf).min(axis=0)
        floor = np.where(logged & np.isfinite(smallest), smallest / 2, np.nan)
        centre, spread = centre_and_spread(_log_above(measured, floor))
        return cls(floor, centre, np.where(spread > 0, spread, np.inf))

    def about(self, responses: Ints) -> "Scales":
        return Scales(self.floor[responses], self.centre[responses], self.spread[responses])

    def scores(self, values: Floats) -> Floats:
        return ((_log_above(values, self.floor) - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)


def _log_above(values: Floats, floor: Floats) -> Floats:
    return np.where(np.isnan(floor), values, np.log(np.maximum(values, floor)))


def is_skewed(measured: Floats) -> Mask:
    """Which columns are positive with a long upper tail, so that ratios may say more than differences."""
    known = ~np.isnan(measured)
    scores = np.nan_to_num(Scales.of(measured, np.zeros(measured.shape[1], bool)).scores(measured))
    return ((scores**3).sum(axis=0) > _SKEWED * known.sum(axis=0)) & ~(measured <= 0).any(axis=0)


def plausible_range(measured: Floats) -> Floats:
    """Of one response's values. Fill does not follow a measured value past it."""
    centre = measured.sum() / max(len(measured), 1)
    return centre + REACH * np.abs(measured - centre).max(initial=0) * np.array([-1, 1])


def implausible(measured: Floats, plausible: Floats) -> Mask:
    return (measured < plausible[0]) | (measured > plausible[1])


@dataclass(frozen=True)
class Scores:
    """Some responses on some rows, as standard scores of shape (rows, responses)."""

    scales: Scales
    measured: Floats
    predicted: Floats
    """The chain's. 0 where it has none."""
    predicts_gaps: bool = True
    """Whether it has any where a response is not measured."""

    @classmethod
    def of(cls, scales: Scales, measured: Floats, predicted: Floats) -> "Scores":
        return cls(scales, scales.scores(measured), np.nan_to_num(scales.scores(predicted)))

    def about(self, responses: Ints) -> "Scores":
        return Scores(
            self.scales.about(responses),
            self.measured[:, responses],
            self.predicted[:, responses],
            self.predicts_gaps,
        )

    def take(self, rows: Ints) -> "Scores":
        return Scores(self.scales, self.measured[rows], self.predicted[rows], self.predicts_gaps)
