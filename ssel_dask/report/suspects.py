"""The head of suspects.csv, and how much of it chance alone would explain."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.products.catalogue import product_table
from ssel_dask.report.embedding import sides
from ssel_dask.store import Store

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
    fitted = np.isin(np.arange(len(inputs.responses)), store.fitted)
    values = sum(int(inputs.labels(block).measured[fitted[block]].sum()) for block in inputs.blocks())
    p = table["p_value"].to_numpy()
    p = p[p < LISTED_BELOW]
    passed = np.flatnonzero(p <= FALSE_ALARMS * np.arange(1, len(p) + 1) / values)

    parts = len(inputs.schema.key_names)
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(inputs.schema.key_frame(inputs.keys).to_numpy(object).tolist()):
        rows.setdefault(tuple(key), []).append(row)
    places = {name: place for place, name in enumerate(inputs.responses)}
    found = table.head(min(len(p), _MOST_LISTED)).fillna({"hint": ""}).to_numpy(object).tolist()
    listed = {}
    # In the store's order, so that each chunk of labels is loaded once.
    for rank in sorted(range(len(found)), key=lambda rank: places[found[rank][parts]]):
        name, measured, expected, chance, hint = found[rank][parts:]
        own = rows[tuple(found[rank][:parts])]
        labels = inputs.labels(np.array([places[name]]))[0, own]
        # A row to predict may have the key of a training row.
        at = int((labels.stated == measured).argmax())
        listed[rank] = Suspect(
            own[at], places[name], measured, int(sides(labels)[at]), expected, chance, hint
        )
    return Suspects(
        [listed[rank] for rank in range(len(found))], int(passed.max(initial=-1)) + 1, len(p), values
    )
