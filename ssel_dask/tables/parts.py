"""One table's share of the samples, before the tables are joined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Mask
from ssel_dask.labels import Labels
from ssel_dask.tables.cells.column import Column, Missing, Values
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.columns.notations import read_notation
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
        column = Column(table, own_name, self.missing, is_response, self.negative_limits)
        if name in self.notations:
            read = Values(read_notation(column), Reading("category"))
        else:
            read = read_values(column, self.readings.get(name), as_given=self.as_given)
        self.readings[name] = read.reading
        return read
