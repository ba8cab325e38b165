"""A sample's recipe is its features as a person writes them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.store import Store
from ssel_dask.tables import Schema
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.dates import DAY_ZERO
from ssel_dask.tables.cells.units import without_unit
from ssel_dask.tables.cells.vocabulary import TRUTH, folded
from ssel_dask.tables.columns.keys import SEPARATOR
from ssel_dask.tables.formats.table import cell_text
from ssel_dask.tables.readings import Reading

NUMBER, BOOLEAN, DATE, CATEGORY, STRUCTURE = "number", "boolean", "date", "category", "structure"
"""A structure is a molecule or a formula."""


class Feature(NamedTuple):
    """How training's cells were spelt."""

    kind: str
    unit: str = ""
    unit_is_apart: bool = False
    keeps_case: bool = False
    levels: tuple[str | None, ...] = ()
    """Of each of a category's columns. None is the gap."""
    pools: bool = False
    """Whether a last column holds all other levels."""

    def read(self, given: Iterable[Any]) -> pd.Series:
        """Values that are equal however they were spelt. NaN for a cell that is not of this kind."""
        cells = pd.Series(given)
        if self.kind == DATE:
            return pd.to_datetime(cells, errors="coerce", format="ISO8601")
        if self.kind in (CATEGORY, STRUCTURE):
            levels = {cell: level_of(str(cell), self.keeps_case) for cell in cells.dropna().unique()}
            return cells.astype(object).map(levels).astype(object)
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(object).map(self._digits, na_action="ignore")
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        return numbers.where(numbers.isin([0, 1])) if self.kind == BOOLEAN else numbers

    def _digits(self, cell: Any) -> str:
        text = folded(str(cell))
        return TRUTH.get(text, text) if self.kind == BOOLEAN else without_unit(text, self.unit)

    def written(self, given: Iterable[Any]) -> pd.Series:
        """So that a fit reads them in one column with training's."""
        values = pd.Series(given)
        if self.kind == BOOLEAN:
            return values.astype(float).ne(0).astype("boolean").where(values.notna())
        if self.unit and not self.unit_is_apart:
            return values.map(lambda value: f"{cell_text(value)} {self.unit}", na_action="ignore")
        return values

    def shown(self, value: Any) -> str:
        """For a message."""
        if pd.isna(value):
            return "(empty)"
        if self.kind == NUMBER:
            return f"{value:g} {self.unit}".strip()
        return str(bool(value) if self.kind == BOOLEAN else value).removesuffix(" 00:00:00")


def features_of(store: Store) -> dict[str, Feature]:
    datasets = range(len(store.inputs.schema.datasets))
    return {name: each for dataset in datasets for name, each in _features(store, dataset).items()}


def _features(store: Store, dataset: int) -> dict[str, Feature]:
    schema, features = store.inputs.schema, {}
    encoding, readings = schema.encodings[dataset], schema.readings[dataset]
    for name, start in _starts(encoding.sources).items():
        if name in encoding.notations:
            features[name] = Feature(STRUCTURE, keeps_case=True)
        elif one_hot := encoding.one_hots.get(name):
            spelt = zip(one_hot.levels, encoding.names[start:], strict=False)
            levels = tuple(column.removeprefix(f"{name}=") if level else None for level, column in spelt)
            features[name] = Feature(CATEGORY, "", False, one_hot.keeps_case, levels, one_hot.pools)
        else:
            reading = readings.get(name, Reading())
            features[name] = Feature(reading.kind, reading.unit, reading.unit_is_apart)
    return features


def _starts(sources: list[str]) -> dict[str, int]:
    """Each feature's first encoded column."""
    starts: dict[str, int] = {}
    for column, name in enumerate(sources):
        starts.setdefault(name, column)
    return starts


def new_key(schema: Schema, mark: str) -> str:
    """For a sample that is yet to be made."""
    return SEPARATOR.join([f"new-{mark}"] * len(schema.key_names))


def own_features(store: Store, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    """For each dataset: which of these rows of the run's table it has, and their encoded features."""
    for dataset in store.inputs.datasets:
        places = positions(rows, dataset.rows)
        yield np.flatnonzero(places >= 0), dataset.features[places[places >= 0]]


def side_by_side(datasets: Iterable[tuple[Ints, Floats]], count: int) -> Floats:
    """One table of all datasets' features, with NaN where a dataset lacks a row."""
    blocks = []
    for rows, features in datasets:
        blocks.append(np.full((count, features.shape[1]), np.nan))
        blocks[-1][rows] = features
    return np.hstack(blocks)


def own_recipes(store: Store, rows: Ints) -> pd.DataFrame:
    """Decoded from the stored features. Those keep no structure's text, nor the name of a pooled level."""
    table = pd.DataFrame(index=range(len(rows)))
    for dataset, (places, values) in enumerate(own_features(store, rows)):
        features, encoding = _features(store, dataset), store.inputs.schema.encodings[dataset]
        columns = {}
        for name, start in _starts(encoding.sources).items():
            if (feature := features[name]).kind == CATEGORY:
                flags = np.column_stack(
                    [values[:, start : start + len(feature.levels)], np.ones(len(places))]
                )
                columns[name] = np.array([*feature.levels, None], object)[flags.argmax(axis=1)]
            elif feature.kind == DATE:
                columns[name] = pd.to_datetime(values[:, start], unit="D", origin=DAY_ZERO).round("s")
            elif feature.kind != STRUCTURE:
                columns[name] = values[:, start]
        decoded = pd.DataFrame(columns, index=places)
        table = table.join(decoded) if table.columns.empty else table.combine_first(decoded)
    return table
