"""A sample's recipe is its features as a person writes them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.store import Store
from ssel_dask.tables import Schema
from ssel_dask.tables.cells.dates import DAY_ZERO

NUMBER, DATE, CATEGORY, STRUCTURE = "number", "date", "category", "structure"


def feature_kinds(schema: Schema) -> dict[str, str]:
    """A structure is a molecule or a formula."""
    kinds: dict[str, str] = {}
    for encoding, readings in zip(schema.encodings, schema.readings, strict=True):
        kinds |= dict.fromkeys(encoding.features, NUMBER)
        kinds |= {
            name: DATE for name in encoding.features if name in readings and readings[name].kind == "date"
        }
        kinds |= dict.fromkeys(encoding.one_hots, CATEGORY) | dict.fromkeys(encoding.notations, STRUCTURE)
    return kinds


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
    schema = store.inputs.schema
    kinds, table = feature_kinds(schema), pd.DataFrame(index=range(len(rows)))
    for encoding, (places, features) in zip(schema.encodings, own_features(store, rows), strict=True):
        starts = {name: column for column, name in reversed(list(enumerate(encoding.sources)))}
        columns = {}
        for name in encoding.features:
            start = starts[name]
            if kinds[name] == CATEGORY:
                end = start + len(levels := encoding.one_hots[name].levels)
                spelt = zip(levels, encoding.names[start:end], strict=True)
                words = [column.removeprefix(f"{name}=") if level else None for level, column in spelt]
                flags = np.column_stack([features[:, start:end], np.ones(len(places))])
                columns[name] = np.array([*words, None], object)[flags.argmax(axis=1)]
            elif kinds[name] == DATE:
                columns[name] = pd.to_datetime(features[:, start], unit="D", origin=DAY_ZERO).round("s")
            elif kinds[name] == NUMBER:
                columns[name] = features[:, start]
        decoded = pd.DataFrame(columns, index=places)
        table = table.join(decoded) if table.columns.empty else table.combine_first(decoded)
    return table
