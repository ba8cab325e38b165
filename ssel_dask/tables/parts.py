"""One table's share of the samples, before the tables are joined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.tables.cells.column import Column, Missing, Values
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.columns.notations import read_notation
from ssel_dask.tables.exports.assembled import Assembled
from ssel_dask.tables.exports.repeats import on_every_row, one_a_row
from ssel_dask.tables.exports.units import one_unit, with_unit
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.matrices import SparseTable
from ssel_dask.tables.readings import Reading


@dataclass
class Part:
    table: Table
    keys: list[str]
    training: Mask | None
    """What its set column says."""
    records: LabelRecords


@dataclass
class ColumnReader:
    """Reads one dataset's columns. ``own_names`` give the table's spelling of each name."""

    missing: Missing
    as_given: bool
    notations: Collection[str]
    negative_limits: bool | None = None
    readings: dict[str, Reading] = field(default_factory=dict)
    """Followed, and brought up to date."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What ``--levels`` says."""

    def records(self, table: Table, responses: list[str], own_names: Mapping[str, str]) -> LabelRecords:
        none = np.empty(0, int)
        rows, labels = [none] * len(responses), [Labels.exactly(np.empty(0))] * len(responses)
        for position, name in enumerate(responses):
            if name in own_names:
                rows[position], read = self._read(table, name, own_names[name], is_response=True)
                labels[position] = read.labels
        return LabelRecords.of(
            np.concatenate([none, *rows]),
            np.repeat(np.arange(len(rows)), list(map(len, rows))),
            Labels.concatenated(labels or [Labels.exactly(np.empty(0))]),
            (len(table), len(responses)),
        )

    def features(self, table: Table, own_names: Mapping[str, str]) -> dict[str, Floats | pd.Categorical]:
        if isinstance(table, SparseTable) and table.features:
            self.readings |= dict.fromkeys(own_names, Reading())
            return {name: table.features[own] for name, own in own_names.items()}
        return {
            name: on_every_row(*self._read(table, name, own, is_response=False), len(table))
            for name, own in own_names.items()
        }

    def new_features(self, table: Table, own_names: Mapping[str, str]) -> pd.DataFrame:
        """The features in any order. Thousands of columns are slow to read one by one."""
        names, numbers = self._plain_numbers(table, own_names)
        plain = pd.DataFrame(numbers.T, columns=pd.Index(names, dtype=object), copy=False)
        done = set(names)
        rest = self.features(table, {name: own for name, own in own_names.items() if name not in done})
        return (
            pd.concat([plain, pd.DataFrame(rest, columns=pd.Index(list(rest), dtype=object))], axis=1)
            if rest
            else plain
        )

    def _plain_numbers(self, table: Table, own_names: Mapping[str, str]) -> tuple[list[str], Floats]:
        """The columns of typed numbers within training's range, in which there is nothing to convert."""
        typed: dict[str, np.ndarray] = {}
        spans = []
        for name, own in () if isinstance(table, Assembled) else own_names.items():
            reading = self.readings[name]
            if reading.kind == "number" and reading.span and own not in table.units:
                cells = table.cells(own)
                if not isinstance(cells, np.ndarray) and not typed:
                    break  # A text file has none, and its columns take time to fetch.
                if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
                    typed[name] = cells
                    spans.append(reading.span)
        numbers = np.array(list(typed.values()), float).reshape(len(typed), len(table))
        low, high = np.array(spans).reshape(-1, 2).T[:, :, None]
        is_plain = ~((numbers < low) | (numbers > high) | np.isin(numbers, self.missing.numbers)).any(axis=1)
        return list(compress(typed, is_plain)), numbers[is_plain]

    def _read(self, table: Table, name: str, own_name: str, is_response: bool) -> tuple[Ints, Values]:
        """Some rows, ascending, and their values. The others are empty."""
        origin = table.origin(own_name) if isinstance(table, Assembled) else None
        if origin:
            written = replace(origin.table.take(origin.picked), findings=table.findings)
            rows, own_name = origin.rows, origin.name
        else:
            rows, written = table.filled(own_name) if is_response else (np.arange(len(table)), table)
        known = self.readings.get(name)
        column = Column(
            written,
            own_name,
            self.missing,
            is_response,
            self.negative_limits,
            known is not None,
            self.levels.get(name),
        )
        if name in self.notations:
            read = Values(read_notation(column), Reading("category"))
        else:
            read = read_values(column, known, as_given=self.as_given)
        unit = written.units.get(own_name, "")
        if origin and origin.unit_column:
            remedy = (
                f"keep them apart by adding {origin.unit_column!r} to the names in --long NAMES,VALUES. "
                "If that column describes the samples, name it in --features"
            )
            unit = one_unit(written, origin.unit_column, name, ~pd.isna(read.values), remedy)
        if origin:
            rows, read = one_a_row(rows, read, column, origin.picked_shares)
        self.readings[name] = with_unit(read.reading, unit, column)
        return rows, read
