"""What the built-in learners return from a fit."""

from dataclasses import dataclass
from typing import Any

from ssel_dask.arrays import Floats
from ssel_dask.learners.models import Model


@dataclass(frozen=True)
class Fit:
    """A stored model, with what its training found out."""

    model: Model
    importance: Floats | None = None
    relevance: Floats | None = None
    tuning: Any = None
    """The hyperparameters that the learner chose, for its own ``refit``."""

    def predict(self, x: Floats) -> Floats:
        return self.model.predict(x)

    def importances(self) -> Floats | None:
        return self.importance

    def relevances(self) -> Floats | None:
        """A kernel model's share of the fit for each column, where it has learned a scale for each."""
        return self.relevance

    def stored(self) -> Model:
        return self.model
