"""Features that a fit's ``--join`` looked up by a key. A recipe cannot set them freely."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.decisions.recipes import CATEGORY, STRUCTURE, Feature, features_of, own_recipes
from ssel_dask.errors import InputError, some
from ssel_dask.store import Store
from ssel_dask.tables.cells.categories import case_has_meaning
from ssel_dask.tables.columns.names import Names


class Join(NamedTuple):
    on: dict[str, Feature]
    """The key's columns. One that is no feature, such as the group, is read as a category."""
    values: pd.DataFrame
    """The columns that it added, indexed by the keys that the run's table has."""

    @property
    def names(self) -> list[str]:
        return list(self.values)

    def only(self, names: Collection[str]) -> "Join":
        return self._replace(values=self.values[[name for name in self.names if name in names]])

    def refuse_varied(self, varied: Collection[str], features: Collection[str]) -> None:
        for name in self.only(varied).names[:1]:
            on = some(self.on)
            remedy = (
                f"Vary {on} instead" if {*self.on} <= {*features} else f"Give a table that lists {on} instead"
            )
            raise InputError(
                f"{name} came by --join, and has one value for each {on}. "
                f"{remedy}. For values of your own, give a table that holds {some(self.names)}."
            )

    def added_to(self, recipes: pd.DataFrame) -> pd.DataFrame:
        places = self.values.index.get_indexer(_keys(recipes, self.on))
        for row in np.flatnonzero(places < 0)[:1]:
            key = ", ".join(f"{name}={recipes[name].iloc[row]}" for name in self.on)
            raise InputError(
                f"The run was fitted with --join, and its own rows do not give {some(self.names)} for {key}. "
                f"In place of --vary {some(self.on)}, give a table that holds those columns too."
            )
        return pd.concat([recipes, self.values.iloc[places].set_axis(recipes.index)], axis=1)


def recipes_with_keys(store: Store, rows: Ints) -> pd.DataFrame:
    """`own_recipes`, with the text of the joins' keys and of their rare levels and structures."""
    features, recipes = features_of(store), own_recipes(store, rows)
    for name, texts in store.inputs.join_texts.items():
        if name not in features or features[name].kind in (CATEGORY, STRUCTURE):
            written = pd.Series(texts[rows], dtype=object).where(texts[rows] != "", None)
            recipes[name] = recipes.get(name, written).where(lambda known: known.notna(), written)
    return recipes


def joins_of(store: Store) -> list[Join]:
    """In the fit's order, since one may add the key of a later one."""
    features, texts = features_of(store), store.inputs.join_texts
    if not texts:
        return []
    rows = recipes_with_keys(store, np.arange(store.inputs.rows))
    columns, joins = Names(rows), []
    for matched, added in store.inputs.schema.form.joining.columns():
        on = {
            name: features.get(name) or Feature(CATEGORY, keeps_case=case_has_meaning({*texts[name]}))
            for name in columns.find(matched).values()
        }
        keys = _keys(rows, on)
        has_key = keys.to_frame().notna().all(axis=1).to_numpy()
        # A key that only names samples ties no new recipe to an old one's values.
        if {*on} <= {*features} or not keys[has_key & store.inputs.training].is_unique:
            first = has_key & ~keys.duplicated()
            joins.append(Join(on, rows.loc[first, list(columns.find(added).values())].set_axis(keys[first])))
    return joins


def commonest_key(recipes: pd.DataFrame, key: list[str], joined: list[str]) -> dict[str, object]:
    """The values of these columns that occur together most often, in rows that the joins matched if any."""
    matched = recipes.dropna(subset=joined, how="all")
    counts = (recipes if matched.empty else matched)[key].value_counts(sort=False)
    return dict.fromkeys(key) if counts.empty else dict(zip(key, counts.idxmax(), strict=True))


def _keys(recipes: pd.DataFrame, on: dict[str, Feature]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([each.read(recipes[name]) for name, each in on.items()], names=list(on))
