"""The table that ``suggest`` writes. With results added, it goes back into a fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.decisions.campaign import Batch
from ssel_dask.decisions.recipes import features_of
from ssel_dask.frames import frame
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.store import Store

_CELLS = ((KEY, str), ("response", str), ("cost", float), ("gain", float))
_SHOWN = ("prediction", "lower", "upper")


def gaps_table(store: Store, found: Iterable[tuple[str, int, float]], prices: Floats) -> pd.DataFrame:
    """From each cell's key, response and gain."""
    schema = store.inputs.schema
    return with_key(
        schema, frame(_CELLS, [(key, schema.responses[r], prices[r], gain) for key, r, gain in found])
    )


def batch_table(store: Store, batch: Batch, prices: Floats, with_recipes: bool) -> pd.DataFrame:
    """A sample's lines share its gain."""
    schema = store.inputs.schema
    lines = [
        (each, gain / len(each.needed), response) for each, gain in batch for response in each.needed.tolist()
    ]
    cells = frame(
        (*_CELLS, ("chance", float)),
        [(each.key, schema.responses[r], prices[r], gain, each.chance) for each, gain, r in lines],
    )
    shown = [_in_words(store, response, each.shown[response]) for each, _, response in lines]
    # Parquet takes no column of both numbers and words.
    kind = "string" if any(isinstance(line[0], str) for line in shown) else "float"
    cells[list(_SHOWN)] = pd.DataFrame(shown, columns=_SHOWN).astype(kind)
    table = with_key(schema, cells)
    if not with_recipes:
        return table
    picks = [each for each, _, _ in lines]
    columns = {
        name: feature.written([pick.recipe[name] for pick in picks])
        for name, feature in features_of(store).items()
    }
    is_new = ~pd.Series([pick.key for pick in picks]).isin(store.inputs.keys[store.inputs.training])
    columns |= {
        name: pd.Series(value, is_new.index).where(is_new) for name, value in _row_columns(store).items()
    }
    return pd.concat([table, pd.DataFrame(columns).rename(columns=lambda n: n + "_" * (n in cells))], axis=1)


def _row_columns(store: Store) -> dict[str, Any]:
    """What the fit needed of every sample: new ones get the usual weight, and a fold of their own."""
    inputs, columns = store.inputs, dict[str, Any]()
    options = inputs.manifest.row_options
    if "weight" in options and inputs.weights is not None:
        columns[options["weight"]] = np.median(inputs.weights[inputs.training])
    if not options.get("folds", "0").isdecimal():
        columns[options["folds"]] = "new"
    return columns


def _in_words(store: Store, response: int, values: Floats) -> list[Any]:
    family = family_of(store.inputs.schema, response)
    return list(family.words(values) if isinstance(family, Ordinal) and family.worded else values)


def are_suggestions(store: Store, columns: list[str]) -> bool:
    """With or without a goal. A column that someone added, such as results, makes the file theirs."""
    schema, ours = store.inputs.schema, [name for name, _ in _CELLS[1:]]
    columns, with_goal = columns[len(schema.key_names) :], [*ours, "chance", *_SHOWN]
    features = {name + "_" * (name in with_goal) for name in (*features_of(store), *_row_columns(store))}
    return columns[: len(ours)] == ours and set(columns) <= {*with_goal, *features}
