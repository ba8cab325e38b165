"""The steps that all built-in learners share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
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

    def per_input(self, values: Floats) -> Floats:
        return self.scaler.per_input(values, self.sample.x.shape[1])


class BuiltIn(ABC):
    """Standardises a sample, and answers with its mean when there is nothing to learn."""

    def fit(self, sample: Sample) -> Fit:
        return self.refit(sample, ())

    def refit(self, sample: Sample, fold_models: Sequence[Fit]) -> Fit:
        y, centre, spread = standardise_labels(sample.y)
        scaler = Scaler.of(sample.x)
        if not spread or not len(scaler.columns):
            mean = LinearModel(Scaler.of(sample.x[:, :0]), np.zeros(0), centre)
            return Fit(mean, np.zeros(sample.x.shape[1]))
        tunings = [fit.tuning for fit in fold_models if fit.tuning is not None]
        return self.solve(Standardised(sample, scaler, y, centre, spread), tunings)

    @abstractmethod
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        """Fit a model. ``tunings`` holds what the fold models chose, and is empty for a fold model."""
