"""One table's share of the samples, before the tables are joined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Mask
from ssel_dask.errors import InputError
from ssel_dask.labels import Labels
from ssel_dask.tables.cells.column import Column, Missing, Values
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.columns.notations import read_notation
from ssel_dask.tables.exports.assembled import Assembled
from ssel_dask.tables.exports.repeats import one_a_row
from ssel_dask.tables.exports.units import one_unit, unit_form
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.readings import Reading


@dataclass
class Part:
    table: Table
    keys: list[str]
    training: Mask | None
    """What its set column says."""
    labels: Labels


@dataclass
class ColumnReader:
    """Reads one dataset's columns. ``own_names`` give the table's spelling of each name."""

    missing: Missing
    as_given: bool
    notations: Collection[str]
    negative_limits: bool | None = None
    readings: dict[str, Reading] = field(default_factory=dict)
    """Followed, and brought up to date."""
    units: dict[str, str] = field(default_factory=dict)
    """Those stated apart from the cells. Likewise."""

    def labels(self, table: Table, responses: list[str], own_names: Mapping[str, str]) -> Labels:
        limits.check_shape(table.source, len(table), len(responses))
        lower, upper = np.full((2, len(responses), len(table)), np.nan)
        for position, name in enumerate(responses):
            if name in own_names:
                labels = self._read(table, name, own_names[name], is_response=True).labels
                lower[position], upper[position] = labels.lower, labels.upper
        return Labels(np.ascontiguousarray(lower.T), np.ascontiguousarray(upper.T))

    def features(self, table: Table, own_names: Mapping[str, str]) -> dict[str, Floats | pd.Categorical]:
        return {
            name: self._read(table, name, own, is_response=False).values for name, own in own_names.items()
        }

    def _read(self, table: Table, name: str, own_name: str, is_response: bool) -> Values:
        if not isinstance(table, Assembled):
            return self._values(self._column(table, name, own_name, is_response), name)
        origin = table.origin(own_name)
        cells = replace(origin.table.take(origin.picked), findings=table.findings)
        column = self._column(cells, name, origin.name, is_response)
        read = self._values(column, name)
        if origin.unit_column:
            self._keep_unit(name, one_unit(cells, origin.unit_column, name, ~pd.isna(read.values)), column)
        return one_a_row(read, origin.rows, len(table), column)

    def _column(self, table: Table, name: str, own_name: str, is_response: bool) -> Column:
        return Column(table, own_name, self.missing, is_response, self.negative_limits, name in self.readings)

    def _values(self, column: Column, name: str) -> Values:
        if name in self.notations:
            read = Values(read_notation(column), Reading("category"))
        else:
            read = read_values(column, self.readings.get(name), as_given=self.as_given)
        self.readings[name] = read.reading
        return read

    def _keep_unit(self, name: str, unit: str, column: Column) -> None:
        known = self.units.get(name) or self.readings[name].unit
        if unit and known and unit_form(unit) != unit_form(known):
            raise InputError(
                f"{column.table.source}: {name!r} is in {unit} here, but was in {known}. Convert it to "
                f"{known}."
            )
        if unit and not column.is_new:
            self.units[name] = unit
