"""One table's share of the samples, before the tables are joined."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Mask
from ssel_dask.labels import Labels
from ssel_dask.tables.cells.column import Column, Missing
from ssel_dask.tables.cells.values import read_values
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


def read_keys(table: Table, name: str | None, first_number: int = 1) -> list[str]:
    if name is None:
        return [str(number) for number in range(first_number, first_number + len(table))]
    return table.text(name).fill_null("").to_pylist()


def read_labels(
    table: Table,
    responses: list[str],
    own_names: Mapping[str, str],
    missing: Missing,
    readings: dict[str, Reading],
    as_given: bool,
) -> Labels:
    """``readings`` is followed, and brought up to date."""
    limits.check_shape(table.source, len(table), len(responses))
    lower, upper = np.full((2, len(responses), len(table)), np.nan)
    for position, response in enumerate(responses):
        if response in own_names:
            column = Column(table, own_names[response], missing, is_response=True)
            read = read_values(column, readings.get(response), as_given=as_given)
            labels, readings[response] = read.labels, read.reading
            lower[position], upper[position] = labels.lower, labels.upper
    return Labels(np.ascontiguousarray(lower.T), np.ascontiguousarray(upper.T))


def read_features(
    table: Table, own_names: Mapping[str, str], missing: Missing, readings: dict[str, Reading], as_given: bool
) -> dict[str, Floats | pd.Categorical]:
    """Each feature's values. ``readings`` is followed, and brought up to date."""
    features = {}
    for name, own_name in own_names.items():
        read = read_values(Column(table, own_name, missing), readings.get(name), as_given=as_given)
        features[name], readings[name] = read.values, read.reading
    return features
