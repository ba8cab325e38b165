"""The head of suspects.csv, and how much of it chance alone would explain."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.products.catalogue import product_table
from ssel_dask.report.embedding import sides
from ssel_dask.store import Store
from ssel_dask.tables.columns.keys import key_parts

LISTED_BELOW = 0.01
FALSE_ALARMS = 0.1
"""The share of the values that stand out which may be there by chance, by Benjamini and Hochberg's rule."""

_MOST_LISTED = 2_000


class Suspect(Struct):
    row: int
    response: int
    measured: float
    side: int
    expected: float
    p: float
    hint: str


class Suspects(NamedTuple):
    listed: list[Suspect]
    standing_out: int
    """How many of the first."""
    unlikely: int
    """How many are under `LISTED_BELOW`, listed or not."""
    screened: int


def suspects(store: Store) -> Suspects:
    inputs, table = store.inputs, product_table(store, "suspects")
    values = int(inputs.records.counts[store.fitted].sum())
    p = table["p_value"].to_numpy()
    p = p[p < LISTED_BELOW]
    passed = np.flatnonzero(p <= FALSE_ALARMS * np.arange(1, len(p) + 1) / values)

    parts = len(inputs.schema.key_names)
    found = table.head(min(len(p), _MOST_LISTED)).fillna({"hint": ""}).to_numpy(object).tolist()
    rows: dict[tuple[str, ...], list[int]] = {tuple(line[:parts]): [] for line in found}
    for row, key in enumerate(inputs.keys.tolist() if found else ()):
        rows.get(tuple(key_parts(key, parts)), []).append(row)
    places = {name: place for place, name in enumerate(inputs.responses)}
    listed = []
    for *key, name, measured, expected, p_value, hint in found:
        own = rows[tuple(key)]
        labels = inputs.labels(np.array([places[name]]), np.array(own))[0]
        # A row to predict may have the key of a training row.
        at = int((labels.stated == measured).argmax())
        listed.append(
            Suspect(own[at], places[name], measured, int(sides(labels)[at]), expected, p_value, hint)
        )
    return Suspects(listed, int(passed.max(initial=-1)) + 1, len(p), values)
