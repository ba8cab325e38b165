"""Values outside a column's training range, such as those of a batch in other units."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask

_LEAST_LIMITS = (1.0, np.log(4), 2.0)
"""Ordinary rows may lie a range outside, or at a quarter of the least value, or outside in 2 columns."""
_ORDINARY = 0.98
"""A limit is raised until this share of training rows pass it, as those of wide or skewed tables need."""


class Edge(Struct, frozen=True):
    """One end of each column's range."""

    value: Floats
    fold: Ints
    """The fold that holds it."""
    runner_up: Floats
    """The end in the other folds."""

    def seen_from(self, folds: Ints | None) -> Floats:
        if folds is None:
            return self.value
        return np.where(folds[:, None] == self.fold, self.runner_up, self.value)


@dataclass(frozen=True)
class Strays:
    """The values that lie outside their column's range."""

    rows: Ints
    columns: Ints
    values: Floats
    low: Floats
    high: Floats

    @property
    def excess(self) -> Floats:
        """Negative below the range."""
        return self.values - self.values.clip(self.low, self.high)

    @property
    def measures(self) -> Floats:
        """(values, 3): by how many ranges, by what log ratio, and among how many in its row."""
        with np.errstate(all="ignore"):
            spans = np.abs(self.excess) / (self.high - self.low)
            # A larger unit puts a value just under a positive range, but at a fraction of its least.
            ratios = np.where((self.low > 0) & (self.values > 0), np.log(self.low / self.values), 0)
        return np.column_stack([spans, ratios, np.bincount(self.rows)[self.rows]])

    def where(self, kept: Mask | Ints) -> "Strays":
        return Strays(self.rows[kept], self.columns[kept], self.values[kept], self.low[kept], self.high[kept])


class Ranges(Struct, frozen=True):
    low: Edge
    high: Edge

    def strays(self, features: Floats, folds: Ints | None) -> Strays:
        """A column that is constant has no range to stray from."""
        low, high = (np.broadcast_to(edge.seen_from(folds), features.shape) for edge in (self.low, self.high))
        cells = np.divmod(np.flatnonzero((features < low) | (features > high)), max(features.shape[1], 1))
        strays = Strays(*cells, features[cells], low[cells], high[cells])
        return strays.where(strays.high > strays.low)


def fit_ranges(known: Floats, folds: Ints) -> Ranges:
    edges = []
    for extreme in (np.fmin, np.fmax):
        value = extreme.reduce(known, axis=0)
        fold = folds[(known == value).argmax(axis=0)].astype(np.int32)
        runner_up: Floats = extreme.reduce(np.where(folds[:, None] == fold, np.nan, known), axis=0)
        edges.append(Edge(value, fold, np.where(np.isnan(runner_up), value, runner_up)))
    return Ranges(*edges)


def fit_limits(strays: Strays, rows: int) -> Floats:
    """How large each of the measures may be on an ordinary row, given the training rows' own."""
    largest = np.zeros((rows, len(_LEAST_LIMITS)))
    np.maximum.at(largest, strays.rows, strays.measures)
    return np.maximum(np.quantile(largest, _ORDINARY, axis=0, method="lower"), _LEAST_LIMITS)
