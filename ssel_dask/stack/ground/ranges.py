"""Values far outside a column's training range, such as those of a batch in other units."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask

_LEAST_LIMITS = (1.0, np.log(4), 2.0)
"""Ordinary rows may lie a range outside, or at a quarter of the least value, or outside in 2 columns."""
_ORDINARY = 0.98
"""A limit is raised until this share of training rows pass it, as those of wide or skewed tables need."""


class Edge(Struct, frozen=True):
    """Each column's largest value."""

    value: Floats
    fold: Ints
    """The fold that holds it."""
    runner_up: Floats
    """The largest in the other folds."""

    def seen_from(self, folds: Ints | None) -> Floats:
        if folds is None:
            return self.value
        return np.where(folds[:, None] == self.fold, self.runner_up, self.value)


def _fit_edge(known: Floats, folds: Ints) -> Edge:
    fold = folds[np.nanargmax(known, axis=0)]
    value = np.nanmax(known, axis=0)
    runner_up = np.fmax.reduce(np.where(folds[:, None] == fold, np.nan, known), axis=0)
    return Edge(value, fold, np.where(np.isnan(runner_up), value, runner_up))


class Ranges(Struct, frozen=True):
    top: Edge
    bottom: Edge
    """Of the negated values."""
    checked: Mask
    limits: Floats
    """On the three measures of ``_excesses``."""

    def outside(self, features: Floats, folds: Ints | None) -> tuple[Ints, Ints, Floats]:
        """The rows and columns of far values, and how many ranges above (+) or below (-) each lies."""
        rows, columns, spans, excesses = self._excesses(features, folds)
        far = (excesses > self.limits).any(axis=1)
        return rows[far], columns[far], spans[far]

    def _excesses(self, features: Floats, folds: Ints | None) -> tuple[Ints, Ints, Floats, Floats]:
        """Each value outside its range: by how many ranges, by what log ratio, among how many in its row."""
        low = np.broadcast_to(-self.bottom.seen_from(folds), features.shape)
        high = np.broadcast_to(self.top.seen_from(folds), features.shape)
        rows, columns = np.nonzero(((features < low) | (features > high)) & self.checked)
        values, low, high = features[rows, columns], low[rows, columns], high[rows, columns]
        varies = high > low
        rows, columns, values, low, high = (each[varies] for each in (rows, columns, values, low, high))
        with np.errstate(all="ignore"):
            spans = (values - values.clip(low, high)) / (high - low)
            # A larger unit puts a value just under a positive range, but at a fraction of its least.
            ratios = np.where((low > 0) & (values > 0), np.log(low / values), 0)
        return rows, columns, spans, np.column_stack([np.abs(spans), ratios, np.bincount(rows)[rows]])


def fit_ranges(known: Floats, folds: Ints, checked: Mask) -> Ranges:
    """``known`` has a value in every column."""
    ranges = Ranges(_fit_edge(known, folds), _fit_edge(-known, folds), checked, np.empty(0))
    rows, _, _, excesses = ranges._excesses(known, folds)
    largest = np.zeros((len(known), len(_LEAST_LIMITS)))
    np.maximum.at(largest, rows, excesses)
    ordinary = np.quantile(largest, _ORDINARY, axis=0, method="lower")
    return replace(ranges, limits=np.maximum(ordinary, _LEAST_LIMITS))
