"""Values outside a column's training range, such as those of a batch in other units."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.features import Features
from ssel_dask.neighbours import row_chunks

LEAST_LIMITS = np.array([1.0, np.log(4), 2.0])
"""Ordinary rows may lie a range outside, or at a quarter of the least value, or outside in 2 columns."""
_BEYOND_CHANCE = np.log(40)
"""For the sum of a row's log ratios. One value may lie near 0 by chance."""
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
class OutOfRange:
    """The cells that lie outside their column's range."""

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
    def log_ratios(self) -> Floats:
        """A larger unit puts a value just under a positive range, but at a fraction of its least."""
        with np.errstate(all="ignore"):
            return np.where((self.low > 0) & (self.values > 0), np.log(self.low / self.values), 0)

    def shrunken(self, deciles: Floats) -> Mask:
        """Whether each is so small a fraction of any in training that it seems to be in a larger unit.

        Values that pile up at their least show a detection limit, and a lower one is ordinary.
        """
        ratios = self.log_ratios * (deciles[self.columns] > self.low)
        ratios *= ratios > LEAST_LIMITS[1]
        return (ratios > 0) & (np.bincount(self.rows, ratios)[self.rows] > _BEYOND_CHANCE)

    def sizes(self, deciles: Floats) -> Floats:
        """(cells, 3): by how many ranges, by what log ratio, and among how many in its row."""
        spans, counts = np.abs(self.excess) / (self.high - self.low), np.bincount(self.rows)[self.rows]
        with np.errstate(all="ignore"):
            # Where the lowest decile trails off toward 0 by some ratio, a new value may do so by chance.
            unusual = self.log_ratios > np.log(deciles[self.columns] / self.low)
        return np.column_stack([spans, self.log_ratios * (unusual | self.shrunken(deciles)), counts])

    def where(self, kept: Mask | Ints) -> "OutOfRange":
        return OutOfRange(*(each[kept] for each in vars(self).values()))


class Ranges(Struct, frozen=True):
    low: Edge
    high: Edge

    def outside(self, x: Floats, folds: Ints | None) -> OutOfRange:
        """A column that is constant has no range to leave."""
        low, high = (np.broadcast_to(edge.seen_from(folds), x.shape) for edge in (self.low, self.high))
        cells = np.divmod(np.flatnonzero((x < low) | (x > high)), max(x.shape[1], 1))
        found = OutOfRange(*cells, x[cells], low[cells], high[cells])
        return found.where(found.high > found.low)


def fit_ranges(features: Features, folds: Ints) -> Ranges:
    """Of the rows that are in a fold."""
    numbers, columns = np.unique(folds[folds >= 0]), np.arange(features.shape[1])
    lowest = np.full((2, len(numbers) + 1, len(columns)), np.nan)  # Of the values, and of their negatives.
    for place, fold in enumerate(numbers):
        rows = np.flatnonzero(folds == fold)
        for chunk in row_chunks(len(rows), len(columns)):
            x = features[rows[chunk]]
            lowest[:, place] = np.fmin(lowest[:, place], [np.fmin.reduce(x), -np.fmax.reduce(x)])
    edges = []
    for sign, by_fold in zip((1, -1), lowest, strict=True):
        first, second = np.argsort(by_fold, axis=0, kind="stable")[:2]
        value, runner_up = sign * by_fold[first, columns], sign * by_fold[second, columns]
        edges.append(Edge(value, numbers[first], np.where(np.isnan(runner_up), value, runner_up)))
    return Ranges(*edges)


def fit_limits(found: OutOfRange, deciles: Floats, rows: int) -> Floats:
    """How large each of the sizes may be on an ordinary row, given those of some training rows."""
    largest = np.zeros((rows, len(LEAST_LIMITS)))
    np.maximum.at(largest, found.rows, found.sizes(deciles))
    return np.maximum(np.quantile(largest, _ORDINARY, axis=0, method="lower"), LEAST_LIMITS)
