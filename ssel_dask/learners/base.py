"""The steps that all built-in learners share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.models import LinearModel
from ssel_dask.learners.protocol import Sample
from ssel_dask.learners.scaling import Scaler, standardise_labels


@dataclass(frozen=True)
class Standardised:
    """A sample whose labels vary, as does at least one column."""

    sample: Sample
    scaler: Scaler
    y: Floats
    """Standard scores: a label is ``centre + spread * y``."""
    centre: float
    spread: float

    @property
    def scores(self) -> Floats:
        """The columns' standard scores, with 0 for a gap. Not to be written to."""
        return self.sample.once("scores", lambda: self.scaler.filled(self.sample.x), bulky=True)

    def screened(self, most: int) -> "Standardised":
        """At most this many columns: those that correlate most with these labels."""
        if len(self.scaler.columns) <= most:
            return self
        kept = np.sort(np.argsort(-np.abs(self.y @ self.scores), kind="stable")[:most])
        # What follows depends on the labels, so it must not be shared.
        return replace(self, sample=replace(self.sample, shared={}), scaler=self.scaler.only(kept))

    def per_input(self, values: Floats) -> Floats:
        return self.scaler.per_input(values, self.sample.x.shape[1])


class BuiltIn(ABC):
    """Standardises a sample, and answers with its mean when there is nothing to learn."""

    def fit(self, sample: Sample) -> Fit:
        return self.refit(sample, ())

    def refit(self, sample: Sample, fold_models: Sequence[Fit]) -> Fit:
        y, centre, spread = standardise_labels(sample.y)
        scaler = sample.once("scaler", lambda: Scaler.of(sample.x))
        if not spread or not len(scaler.columns):
            mean = LinearModel(Scaler.of(sample.x[:, :0]), np.zeros(0), centre)
            return Fit(mean, np.zeros(sample.x.shape[1]))
        tunings = [fit.tuning for fit in fold_models if fit.tuning is not None]
        return self.solve(Standardised(sample, scaler, y, centre, spread), tunings)

    @abstractmethod
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        """Fit a model. ``tunings`` holds what the fold models chose, and is empty for a fold model."""
