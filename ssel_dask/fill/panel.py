"""The other responses that say most about the target, and what a row's values of them say."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.fill.evidence import Evidence
from ssel_dask.fill.gaussian import condition, gappy_covariance
from ssel_dask.learners.scaling import centre_and_spread

_MOST_RESPONSES = 32


@dataclass(frozen=True)
class Clues:
    """The panel's responses on some rows, as standard scores."""

    measured: Floats
    completed: Floats
    """Measured where that is so, and otherwise the value expected from the chain and the measured ones."""
    surprises: Floats
    """``completed`` less the chain's prediction."""
    correction: Floats
    """The expected error of the chain's prediction of the target."""
    knowledge: Floats
    """The share that the row tells of what the whole panel could, from 0 to 1."""


class Panel(Struct, frozen=True):
    columns: Ints
    centre: Floats
    spread: Floats
    covariance: Floats
    """Of the chain's residuals, with the target's last."""
    unit: float

    def scores(self, evidence: Evidence) -> tuple[Floats, Floats]:
        measured, predicted = (
            ((values[:, self.columns] - self.centre) / self.spread).clip(-1e6, 1e6)
            for values in (evidence.measured, evidence.predicted)
        )
        return measured, np.nan_to_num(predicted)

    def read(self, evidence: Evidence) -> Clues:
        measured, predicted = self.scores(evidence)
        expected, explained = condition(self.covariance, measured - predicted)
        most = condition(self.covariance, np.zeros((1, len(self.columns))))[1]
        surprises = expected[:, :-1]
        knowledge = (explained / np.maximum(most, 1e-300)).clip(0, 1)
        return Clues(measured, predicted + surprises, surprises, expected[:, -1] * self.unit, knowledge)


def fit_panel(evidence: Evidence, y: Floats) -> Panel:
    """``y`` is NaN on the rows whose label may not be read."""
    centre, spread = centre_and_spread(evidence.measured)
    rows = ~np.isnan(y)
    errors = y - evidence.own
    usable = np.flatnonzero(spread)
    measured = ((evidence.measured[rows] - centre)[:, usable]) / spread[usable]
    predicted = np.nan_to_num((evidence.predicted[rows] - centre)[:, usable] / spread[usable])
    strength = _strength(measured, y[rows]) + _strength(measured - predicted, errors[rows])
    columns = usable[np.argsort(-strength, kind="stable")[:_MOST_RESPONSES]]
    unit = float(centre_and_spread(y)[1]) or 1.0
    panel = Panel(columns, centre[columns], spread[columns], np.empty(0), unit)
    residuals = np.column_stack([np.subtract(*panel.scores(evidence)), errors / unit])
    return replace(panel, covariance=gappy_covariance(residuals))


def _strength(values: Floats, y: Floats) -> Floats:
    """Each column's squared correlation with ``y``, less what chance gives on the rows that have both."""
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=0), 1)
    x, y = np.where(known, values, 0.0), (y - y.mean()) / (y.std() or 1.0)
    sum_x, sum_y = x.sum(axis=0), y @ known
    product = y @ x - sum_x * sum_y / count
    scale = (np.square(x).sum(axis=0) - sum_x**2 / count) * (np.square(y) @ known - sum_y**2 / count)
    correlation = np.abs(product) / np.sqrt(np.maximum(scale, 1e-12))
    return np.square(np.maximum(correlation - 1.5 / np.sqrt(count), 0)) + 1e-9 * count / len(y)
