"""A label is an interval. A measured value has equal ends, and a censored one has an open end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask, positions


@dataclass(frozen=True)
class Labels:
    """Arrays of one shape. ``<5`` is (-inf, 5) and ``>500`` is (500, inf). NaN is not measured."""

    lower: Floats
    upper: Floats
    variance: Floats | None = None
    """The square of each value's stated error, and NaN where it has none. None if no value has one."""

    @classmethod
    def exactly(cls, values: Floats) -> "Labels":
        return cls(values, values)

    @classmethod
    def concatenated(cls, parts: Sequence["Labels"]) -> "Labels":
        variance = None
        if any(part.variance is not None for part in parts):
            variance = np.concatenate(
                [np.full(p.shape, np.nan) if p.variance is None else p.variance for p in parts]
            )
        return cls(
            np.concatenate([p.lower for p in parts]), np.concatenate([p.upper for p in parts]), variance
        )

    def map(self, change: Callable[[Floats], Floats]) -> "Labels":
        """With each array rearranged alike."""
        return Labels(
            change(self.lower), change(self.upper), None if self.variance is None else change(self.variance)
        )

    def __getitem__(self, index: Any) -> "Labels":
        return self.map(lambda array: array[index])

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lower.shape

    @property
    def T(self) -> "Labels":
        return self.map(np.transpose)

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
        return self.map(lambda array: np.where(kept, array, np.nan))

    def errors(self, predictions: Floats) -> Floats:
        return predictions - self.nearest(predictions)

    def reached(self, low: Floats, high: Floats) -> Mask:
        """By an interval, but for rounding. It need only reach the right side of a limit."""
        rounding = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        return (self.upper >= low - rounding) & (self.lower <= high + rounding)

    def nearest(self, predictions: Floats) -> Floats:
        """What a prediction is scored against: one on the right side of a limit has no error."""
        return np.clip(predictions, self.lower, self.upper)


@dataclass(frozen=True)
class LabelRecords:
    """A table of labels that holds only its measured cells, sorted by response and then by row."""

    rows: Ints
    responses: Ints
    labels: Labels
    shape: tuple[int, int]
    """(rows, responses)."""

    @classmethod
    def of(cls, rows: Ints, responses: Ints, labels: Labels, shape: tuple[int, int]) -> "LabelRecords":
        """From distinct cells in any order. Those that are not measured are dropped."""
        order = np.flatnonzero(labels.measured)
        order = order[np.argsort(responses[order].astype(np.int64) * shape[0] + rows[order], kind="stable")]
        return cls(rows[order].astype(np.int32), responses[order].astype(np.int32), labels[order], shape)

    @classmethod
    def from_dense(cls, labels: Labels) -> "LabelRecords":
        """``labels`` are (rows, responses)."""
        responses, rows = np.nonzero(labels.measured.T)
        shape = labels.shape[0], labels.shape[1]
        return cls(rows.astype(np.int32), responses.astype(np.int32), labels[rows, responses], shape)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def starts(self) -> Ints:
        """Where each response's records begin, and where the last one's end."""
        return np.searchsorted(self.responses, np.arange(self.shape[1] + 1))

    @property
    def counts(self) -> Ints:
        """For each response."""
        return np.diff(self.starts)

    @cached_property
    def row_counts(self) -> Ints:
        return np.bincount(self.rows, minlength=self.shape[0])

    def span(self, response: int) -> slice:
        return slice(self.starts[response], self.starts[response + 1])

    def column(self, response: int) -> tuple[Ints, Labels]:
        """The rows where a response is measured, ascending, and its labels there."""
        return self.rows[self.span(response)], self.labels[self.span(response)]

    def where(self, kept: Mask) -> "LabelRecords":
        """Some of the records, in a table of the same shape."""
        return LabelRecords(self.rows[kept], self.responses[kept], self.labels[kept], self.shape)

    def on_rows(self, rows: Ints) -> tuple[Ints, Ints]:
        """The records of these rows: the position of each one's row among them, and its own position."""
        counts = self.row_counts[rows]
        order, starts = self._by_row
        places = np.repeat(np.arange(len(rows)), counts)
        return places, order[np.arange(len(places)) + (starts[rows] - (counts.cumsum() - counts))[places]]

    def take(self, rows: Ints) -> "LabelRecords":
        """The table of these rows, in this order."""
        places, found = self.on_rows(rows)
        return LabelRecords.of(places, self.responses[found], self.labels[found], (len(rows), self.shape[1]))

    def dense(self, rows: Ints | None = None, responses: Ints | None = None) -> Labels:
        """(rows, responses), of distinct ones or by default of all. It takes memory for every cell."""
        return self.labels.map(self.spreader(rows, responses))

    def spreader(self, rows: Ints | None, responses: Ints | None) -> Callable[[Floats], Floats]:
        """A function that lays one number for each record out as (rows, responses), with NaN gaps."""
        responses = np.arange(self.shape[1]) if responses is None else np.asarray(responses, int)
        counts = self.counts[responses]
        if rows is not None and self.row_counts[rows].sum() < counts.sum():
            down, found = self.on_rows(rows)
            across = positions(self.responses[found], responses)
        else:
            across = np.repeat(np.arange(len(responses)), counts)
            found = np.arange(len(across)) + (self.starts[responses] - (counts.cumsum() - counts))[across]
            down = self.rows[found] if rows is None else positions(self.rows[found], rows)
        wanted = (down >= 0) & (across >= 0)
        down, across, found = down[wanted], across[wanted], found[wanted]

        def spread(values: Floats) -> Floats:
            table = np.full((len(responses), self.shape[0] if rows is None else len(rows)), np.nan)
            table[across, down] = values[found]
            return table.T

        return spread

    @cached_property
    def _by_row(self) -> tuple[Ints, Ints]:
        return np.argsort(self.rows, kind="stable"), self.row_counts.cumsum() - self.row_counts
