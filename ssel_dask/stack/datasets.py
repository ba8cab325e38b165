"""One dataset's rows, among the rows of all datasets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask, positions
from ssel_dask.features import Features, take_rows
from ssel_dask.stack.estimates import Estimates

_SHARED_SAMPLES = 12
_MOST_SHARED_CELLS = 1_000_000
_LOCK = Lock()


@dataclass(frozen=True)
class DatasetRows:
    rows: Ints
    """Their positions among the rows of all datasets."""
    features: Features


@dataclass(frozen=True)
class TrainingRows(DatasetRows):
    name: str
    folds: Ints
    """-1 on prediction rows."""
    groups: Ints | None
    kinds: Ints | None = None
    """Each column's `ColumnKind`."""
    taken: Ints | None = None
    """Where its rows stand in the stored dataset, if it is only a part of that."""
    _shared: LRUCache[bytes, dict[Any, Any]] = field(default_factory=lambda: LRUCache(_SHARED_SAMPLES))

    @cached_property
    def training(self) -> Mask:
        return self.folds >= 0

    @cached_property
    def training_numbers(self) -> Ints:
        """Each training row's number among those, from 1."""
        return np.cumsum(self.training)

    @property
    def positions(self) -> Ints:
        return np.arange(len(self.rows)) if self.taken is None else self.taken

    def on(self, rows: Ints) -> "TrainingRows":
        """Its part of these ascending rows, numbered among them."""
        found = positions(rows, self.rows, ascending=True)
        present, taken = np.flatnonzero(found >= 0), found[found >= 0]
        groups = None if self.groups is None else self.groups[taken]
        features = take_rows(self.features, taken)
        return TrainingRows(present, features, self.name, self.folds[taken], groups, self.kinds, taken)

    def shared(self, rows: Ints) -> dict[Any, Any]:
        """Where learners keep their label-free work on these rows' features, for the next response too."""
        if len(rows) * self.features.shape[1] > _MOST_SHARED_CELLS:
            return {}
        with _LOCK:
            return self._shared.setdefault(rows.tobytes(), {})


class DatasetEstimates(Struct, frozen=True):
    """Estimates for some rows of one dataset."""

    dataset: int
    rows: Ints
    """Their positions in the dataset."""
    estimates: Estimates

    def once_each(self) -> "DatasetEstimates":
        """Without the altered copies of rows."""
        first = np.unique(self.rows, return_index=True)[1]
        return DatasetEstimates(self.dataset, self.rows[first], self.estimates[first])

    def moved(self, source: TrainingRows, destination: TrainingRows) -> "DatasetEstimates":
        """From one part of the dataset to another. Rows that the other lacks are dropped."""
        rows = positions(source.positions[self.rows], destination.positions, ascending=True)
        return DatasetEstimates(self.dataset, rows[rows >= 0], self.estimates[rows >= 0])


def first_available(count: int, ranked: Iterable[tuple[Ints, np.ndarray]], *line: int) -> Floats:
    """Each of ``count`` rows takes its value, of shape ``line``, from the first dataset that has the row."""
    merged = np.full((count, *line), np.nan)
    for rows, values in reversed(list(ranked)):
        merged[rows] = values
    return merged
