"""The steps that all built-in learners share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.columns import fingerprint_columns
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.protocol import Sample
from ssel_dask.learners.scaling import Scaler, standardise_labels

# A row of weight 0 would have infinite noise.
_LEAST_WEIGHT = 1e-9
# The share of their variance that stretched columns have alike: one may matter without being correlated.
_EVEN_SHARE = 0.4


@dataclass(frozen=True)
class Standardised:
    """A sample whose labels vary, as does at least one column."""

    sample: Sample
    scaler: Scaler
    y: Floats
    """Standard scores: a label is ``centre + spread * y``."""
    centre: float
    spread: float
    weights: Floats | None
    """Of mean 1."""
    fingerprint: Ints
    """The columns that the learner reads as a fingerprint."""

    @property
    def scores(self) -> Floats:
        """The columns' standard scores, with 0 for a gap. Not to be written to."""
        return self.sample.once(
            ("scores", self.scaler.columns.tobytes()), lambda: self.scaler.filled(self.sample.x), bulky=True
        )

    @property
    def covariances(self) -> Floats:
        """Of each column's scores with the labels, summed over the rows."""
        return (self.y if self.weights is None else self.y * self.weights) @ self.scores

    def stretched(self) -> "Standardised":
        """With wider scores for the columns that correlate more with these labels."""
        squares = np.square(self.covariances)
        stretch = np.sqrt(_EVEN_SHARE + (1 - _EVEN_SHARE) * len(squares) * squares / (squares.sum() or 1.0))
        old = self.scaler
        scaler = Scaler(old.columns, old.centre, old.spread / stretch, old.reach * stretch)
        return replace(self, sample=replace(self.sample, shared={}), scaler=scaler)

    def screened(self, most: int) -> "Standardised":
        """At most this many columns: those that correlate most with these labels."""
        if len(self.scaler.columns) <= most:
            return self
        kept = np.sort(np.argsort(-np.abs(self.covariances), kind="stable")[:most])
        # What follows depends on the labels, so it must not be shared.
        return replace(self, sample=replace(self.sample, shared={}), scaler=self.scaler.only(kept))

    def rooted(self, values: Floats) -> Floats:
        """Each row times the root of its weight, which makes weighted least squares ordinary."""
        return values if self.weights is None else (values.T * np.sqrt(self.weights)).T

    def per_input(self, values: Floats) -> Floats:
        return self.scaler.per_input(values, self.sample.x.shape[1])


def unit_mean(weights: Floats | None) -> Floats | None:
    """None where all rows count alike."""
    if weights is None or not np.ptp(weights):
        return None
    return np.maximum(weights / weights.mean(), _LEAST_WEIGHT)


class BuiltIn(ABC):
    """Standardises a sample, and answers with its mean when there is nothing to learn."""

    def fit(self, sample: Sample) -> Fit:
        return self.refit(sample, ())

    def refit(self, sample: Sample, fold_models: Sequence[Fit]) -> Fit:
        weights = unit_mean(sample.weights)
        y, centre, spread = standardise_labels(sample.y, weights)
        scaled, fingerprint = self.columns(sample.x, fingerprint_columns(sample.kinds))
        scaler = sample.once(("scaler", scaled.tobytes()), lambda: Scaler.of(sample.x, scaled))
        if not spread or not len(scaler.columns) + len(fingerprint):
            mean = LinearModel(Scaler.of(sample.x[:, :0]), np.zeros(0), centre)
            return Fit(mean, np.zeros(sample.x.shape[1]))
        tunings = [fit.tuning for fit in fold_models if fit.tuning is not None]
        return self.solve(Standardised(sample, scaler, y, centre, spread, weights, fingerprint), tunings)

    def columns(self, x: Floats, fingerprint: Ints) -> tuple[Ints, Ints]:
        """Those to standardise, and those to read as a fingerprint."""
        return np.arange(x.shape[1]), fingerprint[:0]

    @abstractmethod
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        """Fit a model. ``tunings`` holds what the fold models chose, and is empty for a fold model."""
