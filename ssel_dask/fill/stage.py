"""One response's fill on one dataset."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Mask
from ssel_dask.ensemble.inputs import Target, TrainingView
from ssel_dask.ensemble.intervals import Spread, fit_spread
from ssel_dask.ensemble.records import Problem


@dataclass(frozen=True)
class Evidence:
    """What is known about one dataset's rows. The target's own labels are never in it."""

    features: Floats
    own: Floats
    """The chain's prediction of the target."""
    own_half_width: Floats
    """The half width of the chain's interval at the default level."""
    predicted: Floats
    """(rows, other responses): the chain's predictions. NaN where it has none."""
    measured: Floats
    """Like ``predicted``. NaN is not measured."""
    logged: Mask
    """Which of the other responses the user put on a log scale."""


@dataclass(frozen=True)
class Filled:
    values: Floats
    doubts: Floats
    spread: Spread

    def half_widths(self, level: float) -> Floats:
        return self.spread.half_width(self.doubts, level)


class FillModel(Struct, frozen=True):
    spread: Spread

    def predict(self, evidence: Evidence, bounds: tuple[float, float]) -> Filled:
        return Filled(evidence.own, evidence.own_half_width[:, None], self.spread)


def fit_fill(
    target: Target, view: TrainingView, evidence: Evidence, seed: int
) -> tuple[FillModel, Floats, list[Problem]]:
    """The model, its out-of-fold prediction where the target is measured (else NaN), and what failed."""
    labels = target.labels[view.rows]
    measured = ~np.isnan(labels)
    spread = fit_spread((labels - evidence.own)[measured], evidence.own_half_width[measured, None])
    return FillModel(spread), np.where(measured, evidence.own, np.nan), []
