"""The distribution of a yes/no or graded response: a probability for each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels


@dataclass(frozen=True)
class LevelDistribution:
    """It answers the same questions as `Distribution`, about the levels' numbers."""

    probabilities: Floats
    """(rows, levels). A row without a prediction is all NaN."""
    numbers: Floats
    """Ascending."""
    base_rates: Floats
    """Each level's share of the training labels."""

    @property
    def table(self) -> Floats:
        return self.probabilities

    def with_table(self, probabilities: Floats) -> "LevelDistribution":
        return LevelDistribution(probabilities, self.numbers, self.base_rates)

    def __getitem__(self, rows: Any) -> "LevelDistribution":
        return self.with_table(self.probabilities[rows])

    def __len__(self) -> int:
        return len(self.probabilities)

    def likeliest(self) -> Floats:
        return self._numbers_at(self.probabilities.argmax(axis=1)[:, None])[:, 0]

    def quantile(self, levels: Sequence[float] | Floats) -> Floats:
        return self.at_scores(ndtri(np.asarray(levels, dtype=float))[None])

    def at_scores(self, scores: Floats) -> Floats:
        """The numbers at normal scores of shape (rows, draws), or (1, draws) for the same on every row."""
        # Strictly inside, so that a level with no probability is never drawn.
        wanted = ndtr(scores).clip(1e-12, 1 - 1e-12)
        through = self.probabilities.cumsum(axis=1).T[:-1, :, None]
        return self._numbers_at((through < wanted).sum(axis=0))

    def below(self, x: Floats | float, inclusive: bool) -> Floats:
        """The probability of Y < x, or of Y <= x."""
        at = np.reshape(x, (-1, 1))
        under = self.numbers <= at if inclusive else self.numbers < at
        return (self.probabilities * under).sum(axis=1) / self.probabilities.sum(axis=1)

    def normal_scores(self, labels: Labels, place: Floats | float | None = None) -> Floats:
        """A level spans a step of probability. Its score is at ``place`` within it, or else the mean one."""
        low, high = self.below(labels.lower, False), self.below(labels.upper, True)
        if place is None:
            densities = np.exp(-np.square(ndtri([low, high])) / 2) / np.sqrt(2 * np.pi)
            scores = (densities[0] - densities[1]) / np.where(high > low, high - low, np.nan)
        else:
            scores = ndtri(low + place * (high - low))
        return np.where(labels.measured, scores, np.nan)

    def mean(self) -> Floats:
        return (self.probabilities * self.numbers).sum(axis=1)

    def deviation(self) -> Floats:
        return np.sqrt((self.probabilities * (self.numbers - self.mean()[:, None]) ** 2).sum(axis=1))

    def crps(self, values: Floats) -> Floats:
        """The ranked probability score, which for 0 and 1 is the Brier score."""
        misses = self.probabilities.cumsum(axis=1) - (values[:, None] <= self.numbers)
        return (misses[:, :-1] ** 2 * np.diff(self.numbers)).sum(axis=1)

    def log_losses(self, labels: Labels) -> Floats:
        return log_losses(self.probabilities, labels, self.numbers)

    def within(self, labels: Labels) -> "LevelDistribution":
        """Given that each row lies within its label's limits. A row without a label stays as it is."""
        allowed = allowed_levels(labels, self.numbers)
        kept = np.where(labels.censored[:, None], self.probabilities, 1.0) * allowed
        kept /= kept.sum(axis=1, keepdims=True)
        return self.with_table(np.where(labels.measured[:, None], kept, self.probabilities))

    def widened(self, added_variance: Floats | float, bounds: tuple[float, float]) -> "LevelDistribution":
        """Mixed with the base rates, half and half once the added variance is as large as theirs."""
        variance = self.with_table(self.base_rates[None]).deviation() ** 2
        share = np.reshape(added_variance / (added_variance + variance), (-1, 1))
        return self.with_table(self.probabilities + share * (self.base_rates - self.probabilities))

    def _numbers_at(self, places: Ints) -> Floats:
        return np.where(np.isnan(self.probabilities[:, :1]), np.nan, self.numbers[places])


def log_losses(probabilities: Floats, labels: Labels, numbers: Floats) -> Floats:
    return -np.log((probabilities * allowed_levels(labels, numbers)).sum(axis=1))


def allowed_levels(labels: Labels, numbers: Floats) -> np.ndarray:
    """(rows, levels): the levels that each label allows. A row without a label allows all."""
    distances = np.abs(labels[:, None].errors(numbers))
    return ~(distances > distances.min(axis=1, keepdims=True))
