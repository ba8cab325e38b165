"""Features that a fit's ``--join`` looked up by other features. A recipe cannot set them freely.

The run records only the columns that matched. The joined ones are those with one value for each key.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.decisions.recipes import Feature, features_of, own_recipes
from ssel_dask.errors import InputError, some
from ssel_dask.store import Store
from ssel_dask.tables.columns.names import Names


class JoinedFeatures(NamedTuple):
    on: dict[str, Feature]
    values: pd.DataFrame
    """Indexed by the keys that the run's table has."""

    @property
    def names(self) -> list[str]:
        return list(self.values)

    def added_to(self, recipes: pd.DataFrame) -> pd.DataFrame:
        places = self.values.index.get_indexer(_keys(recipes, self.on))
        for row in np.flatnonzero(places < 0)[:1]:
            key = ", ".join(f"{name}={recipes[name].iloc[row]}" for name in self.on)
            raise InputError(
                f"The run was fitted with --join, and its own rows do not give {some(self.names)} for {key}. "
                f"In place of --vary {some(self.on)}, give a table that holds those columns too."
            )
        return pd.concat([recipes, self.values.iloc[places].set_axis(recipes.index)], axis=1)


def joined_features(store: Store, varied: Collection[str], unset: Collection[str]) -> list[JoinedFeatures]:
    """For each join, those of the ``unset`` features that follow its key."""
    features, unset = features_of(store), list(unset)
    found: list[JoinedFeatures] = []
    for columns in store.inputs.schema.form.joins:
        on = {
            name: features[name] for name in Names(features).find(c.split("=")[0] for c in columns).values()
        }
        if len(on) < len(columns):
            continue
        rows = own_recipes(store, np.arange(store.inputs.rows))
        rows = rows.assign(**{n: texts for n, texts in store.inputs.aliases.items() if n in on})
        if not {*on} <= {*rows}:
            continue
        keys, rows = _keys(rows, on), rows.drop(columns=list(on))
        known = keys.to_frame().notna().all(axis=1).to_numpy()
        keys, rows = keys[known], rows[known].set_axis(keys[known])
        counts = rows.groupby(level=list(on)).nunique(dropna=False)
        joined = [name for name in rows if (counts[name] == 1).all() and rows[name].nunique() > 1]
        # If no key repeats, every feature has one value for each.
        for name in (name for name in joined if name in varied and not keys.is_unique):
            raise InputError(
                f"The run was fitted with --join, and {name} has one value for each {some(on)}. "
                f"Vary {some(on)} instead, or give a table of candidates that holds them all."
            )
        taken = {name for each in found for name in (*each.on, *each.names)}
        if following := [name for name in joined if name in unset and name not in taken]:
            found.append(JoinedFeatures(on, rows.loc[~keys.duplicated(), following]))
    return found


def _keys(recipes: pd.DataFrame, on: dict[str, Feature]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([each.read(recipes[name]) for name, each in on.items()], names=list(on))
