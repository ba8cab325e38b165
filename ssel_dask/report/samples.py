"""The table's rows: which of them the page holds, and their values, predictions and flags."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.predict.flags import flagged
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.report.accuracy import Accuracy
from ssel_dask.report.embedding import MEASURED_DIGITS, rounded, sides
from ssel_dask.report.held_out import HeldOut, own_rows
from ssel_dask.report.levels import PROBABILITY_DIGITS
from ssel_dask.report.limits import limits
from ssel_dask.report.wording import counted
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.store import Store
from ssel_dask.tables.columns.keys import key_parts

_SHARE_FOR_SUSPECTS = 0.1


class ShownCells(Struct):
    """One response, on the rows that are held."""

    places: Ints | None
    """Among those rows, if it has only some: a large run's page holds only measured cells."""
    measured: Floats
    sides: Ints
    predicted: Floats | None
    spread: Floats | None
    """A line for each end of the interval, or for each level's probability."""
    beyond: Ints
    """The places of the gaps that have no measured row near them."""


class Listed(Struct):
    """The rows that can be found, those that are held first."""

    held: int
    rows: Ints
    keys: list[str]
    aliases: dict[str, list[str]]
    lines: Ints | None
    training: Ints
    measured: Ints
    reasons: list[str]
    """Why each held row is extrapolating, or ""."""


class Extrapolating(NamedTuple):
    """Among the rows that are held."""

    to_predict: int
    with_gaps: int
    commonest: str

    def in_words(self, to_predict: int) -> str:
        parts = (
            self.to_predict and f"{self.to_predict:,} of the {counted(to_predict, 'sample')} to predict",
            self.with_gaps and f"{counted(self.with_gaps, 'training sample')} with gaps",
        )
        return ", and ".join(part for part in parts if part)


class ShownSamples:
    def __init__(self, store: Store, suspects: Sequence[int]) -> None:
        """``suspects`` are rows, the most suspect first."""
        self._store = store
        self._inputs = inputs = store.inputs
        self._limits, counts = limits(inputs), inputs.records.row_counts
        if inputs.is_large:
            cells, order = np.maximum(counts, 1), [counts == 0]
        else:
            cells = np.full(inputs.rows, len(inputs.responses))
            order = [counts == len(inputs.responses), inputs.training]
        first = np.zeros(inputs.rows, bool)
        first[list(suspects[: int(_SHARE_FOR_SUSPECTS * self._limits.cells / cells.mean())])] = True
        self.ranked = np.lexsort((*order, ~first))
        """All rows, in the order in which they get a place on the page."""
        room = np.searchsorted(cells[self.ranked].cumsum(), self._limits.cells, "right")
        self.held = np.sort(self.ranked[: np.clip(room, 1, self._limits.keys)])

    def shown(self, response: int) -> Ints:
        """The held rows on which a response has a cell."""
        if not self._inputs.is_large:
            return self.held
        measured = self._inputs.records.column(response)[0]
        return measured[positions(measured, self.held, ascending=True) >= 0]

    @cached_property
    def _estimates(self) -> tuple[list[Floats], np.ndarray]:
        """As in predictions.csv: each response's columns on the held rows, and those rows' reasons."""
        if self._inputs.is_large or not self._own.predicted.any():
            return [], np.full(len(self.held), "", object)
        forecast = Forecast(self._own, Question(fill=self._store.settings.fill))
        columns = list(forecast.columns())
        return columns, np.where(self._own.predicted & flagged(forecast.reasons), forecast.reasons, "")

    @cached_property
    def _own(self) -> OwnRows:
        return own_rows(self._store, self.held)

    def cells(self, response: int, held_out: HeldOut | None, accuracy: Accuracy | None) -> ShownCells:
        """Beside a value that predictions.csv passes through stands what the features alone predict."""
        rows, only = self.shown(response), np.array([response])
        labels, found, beyond = self._inputs.labels(only, rows)[0], None, np.zeros(len(rows), bool)
        if held_out:
            places = positions(rows, held_out.rows, ascending=True)
            model, distribution = held_out.model, held_out.model.distribution
            if accuracy:
                spread = accuracy.interval
            else:
                assert isinstance(distribution, LevelDistribution)
                spread = distribution.probabilities.T
            lines = np.vstack([model.values, spread])
            found = np.where(places >= 0, lines[:, places], np.nan)
        if columns := self._estimates[0]:
            passed = self._own.labels(only)[0]
            estimated = self._own.predicted & (~passed.measured | passed.censored)
            lines = columns[response]
            # With levels, the probabilities follow the interval and take its place.
            lines = np.vstack([lines[0], lines[3:]]) if len(lines) > 3 else lines
            found = np.where(estimated, lines, np.nan if found is None else found)
            if held_out:
                beyond = held_out.model.beyond[places] & ~passed.measured
        digits = accuracy.digits if accuracy else PROBABILITY_DIGITS if held_out else MEASURED_DIGITS
        found = None if found is None else rounded(found, digits)
        return ShownCells(
            np.searchsorted(self.held, rows) if self._inputs.is_large else None,
            rounded(labels.stated, max(digits, MEASURED_DIGITS)),
            sides(labels),
            None if found is None else found[0],
            None if found is None else found[1:],
            np.flatnonzero(beyond),
        )

    def listed(self, mentioned: Ints) -> Listed:
        inputs, schema = self._inputs, self._inputs.schema
        others = np.setdiff1d(np.append(self.ranked[: self._limits.keys], mentioned), self.held)
        rows, lines, parts = np.append(self.held, others), inputs.manifest.lines, len(schema.key_names)
        return Listed(
            held=len(self.held),
            rows=rows,
            keys=[
                f"row {key}" if schema.numbered else " | ".join(key_parts(key, parts))
                for key in inputs.keys[rows]
            ],
            aliases={name: texts[rows].tolist() for name, texts in inputs.aliases.items()},
            lines=None if lines is None else lines[rows],
            training=inputs.training[rows].astype(int),
            measured=inputs.records.row_counts[rows],
            reasons=self._estimates[1].tolist(),
        )

    def extrapolating(self) -> Extrapolating:
        reasons, training = self._estimates[1], self._inputs.training[self.held]
        far = reasons != ""
        counts = Counter(reasons[far])
        commonest = max(counts, key=counts.__getitem__, default="")
        return Extrapolating(int((far & ~training).sum()), int((far & training).sum()), commonest)
