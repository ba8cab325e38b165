"""A label is an interval. A measured value has equal ends, and a censored one has an open end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Mask


@dataclass(frozen=True)
class Labels:
    """Two arrays of one shape. ``<5`` is (-inf, 5) and ``>500`` is (500, inf). NaN is not measured."""

    lower: Floats
    upper: Floats

    @classmethod
    def exactly(cls, values: Floats) -> "Labels":
        return cls(values, values)

    @classmethod
    def concatenated(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(np.concatenate([p.lower for p in parts]), np.concatenate([p.upper for p in parts]))

    def __getitem__(self, index: Any) -> "Labels":
        return Labels(self.lower[index], self.upper[index])

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lower.shape

    @property
    def T(self) -> "Labels":
        return Labels(self.lower.T, self.upper.T)

    @property
    def measured(self) -> Mask:
        return ~np.isnan(self.lower)

    @property
    def censored(self) -> Mask:
        return self.lower < self.upper

    @property
    def stated(self) -> Floats:
        """The number that the laboratory wrote: the value, or the limit."""
        return np.where(np.isinf(self.upper), self.lower, self.upper)

    def only(self, kept: Mask) -> "Labels":
        """As if nothing else were measured."""
        return Labels(np.where(kept, self.lower, np.nan), np.where(kept, self.upper, np.nan))

    def errors(self, predictions: Floats) -> Floats:
        return predictions - self.nearest(predictions)

    def reached(self, low: Floats, high: Floats) -> Mask:
        """By an interval, but for rounding. It need only reach the right side of a limit."""
        rounding = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        return (self.upper >= low - rounding) & (self.lower <= high + rounding)

    def nearest(self, predictions: Floats) -> Floats:
        """What a prediction is scored against: one on the right side of a limit has no error."""
        return np.clip(predictions, self.lower, self.upper)
