"""A response's family: numbers, or ordered levels. It owns the link, the score and the distribution.

Learners regress on a level's number, so the stack's squared error is the Brier score of a yes/no response.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import Calibration, LevelDistribution, calibrate
from ssel_dask.stack.distribution.levels import allowed_levels, log_losses
from ssel_dask.stack.distribution.link import CumulativeLink, fit_link
from ssel_dask.stack.distribution.quantiles import Bounds
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.weights import independent_rows
from ssel_dask.tables import Schema
from ssel_dask.tables.cells.levels import are_numbers, level_labels

AnyCalibration: TypeAlias = Calibration | CumulativeLink


@dataclass(frozen=True)
class Continuous:
    """Numbers."""

    bounds = (-np.inf, np.inf)

    calibrate = staticmethod(calibrate)


@dataclass(frozen=True)
class Ordinal:
    """Yes/no, or grades."""

    names: tuple[str, ...]
    """Lowest first."""

    @cached_property
    def worded(self) -> bool:
        return not are_numbers(self.names)

    @cached_property
    def numbers(self) -> Floats:
        """Each level's label."""
        return level_labels(self.names)

    @property
    def bounds(self) -> Bounds:
        return float(self.numbers[0]), float(self.numbers[-1])

    def words(self, numbers: Floats) -> np.ndarray:
        """The name of the level nearest to each number, and None for NaN."""
        places = np.searchsorted((self.numbers[1:] + self.numbers[:-1]) / 2, numbers)
        return np.array([*self.names, None], object)[np.where(np.isnan(numbers), -1, places)]

    def calibrate(
        self,
        estimates: Estimates,
        labels: Labels,
        groups: Ints | None,
        bounds: Bounds,
        weights: Floats | None = None,
        features: Features | None = None,
    ) -> CumulativeLink:
        """From the measured training rows, out of fold. Copies of a row must share a group."""
        weights = np.ones(len(labels)) if weights is None else weights
        rows = independent_rows(labels.errors(estimates.values), groups)
        rows *= weights.mean() ** 2 / np.square(weights).mean()
        return fit_link(estimates.values, labels, self.numbers, weights, rows)

    def cross_fitted(
        self, values: Floats, labels: Labels, folds: Ints, groups: Ints | None, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each measured row's probabilities, and the base rates, from a link fitted without its fold."""
        probabilities, base_rates = np.empty((2, len(labels), len(self.names)))
        estimates = Estimates(values, np.zeros(len(values)))
        for fold in np.unique(folds):
            rest = folds != fold
            rest_groups, rest_weights = (None if each is None else each[rest] for each in (groups, weights))
            link = self.calibrate(estimates[rest], labels[rest], rest_groups, self.bounds, rest_weights)
            probabilities[~rest] = link.distribution(estimates[~rest], self.bounds).probabilities
            base_rates[~rest] = link.base_rates
        return probabilities, base_rates

    def from_counts(self, labels: Labels, rows: int) -> LevelDistribution:
        """The base rates of some measured labels, by the rule of succession, on every one of some rows."""
        allowed = allowed_levels(labels, self.numbers)
        rates = ((allowed / allowed.sum(axis=1, keepdims=True)).sum(axis=0) + 1) / sum(allowed.shape)
        return LevelDistribution(np.tile(rates, (rows, 1)), self.numbers, rates)

    def log_losses(self, probabilities: Floats, labels: Labels) -> Floats:
        return log_losses(probabilities, labels, self.numbers)

    def auc(self, values: Floats, labels: Labels) -> float:
        """Of pairs of rows at different levels, the share that ``values`` put in order. Ties count half."""
        wins = pairs = 0.0
        for number in self.numbers[1:]:
            lower, own = np.sort(values[labels.stated < number]), values[labels.stated == number]
            wins += (lower.searchsorted(own, "left") + lower.searchsorted(own, "right")).sum() / 2
            pairs += len(lower) * len(own)
        return wins / pairs if pairs else np.nan


Family: TypeAlias = Continuous | Ordinal


def family_of(schema: Schema, response: int) -> Family:
    names = schema.levels.get(schema.responses[response])
    return Ordinal(tuple(names)) if names else Continuous()
