"""The run's key, in a product that has columns of its own."""

import pandas as pd

from ssel_dask.tables import Schema

KEY = ""
"""The name of the column that holds each row's key as one text."""


def with_key(schema: Schema, table: pd.DataFrame) -> pd.DataFrame:
    """The key's columns in its place. One that has the name of another column gets ``_`` after it."""
    if KEY not in table:
        return table
    place, table = list(table).index(KEY), table.reset_index(drop=True)
    key = schema.key_frame(table[KEY])
    key.columns = pd.Index([name + "_" * (name in table) for name in schema.key_names])
    return pd.concat([table.iloc[:, :place], key, table.iloc[:, place + 1 :]], axis=1)


def beside(names: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, with their index, and then ours. One with the name of ours gets ``_`` after it."""
    names = names.rename(columns=lambda name: f"{name}_" if name in table else name)
    return pd.concat([names.reset_index(drop=True), table], axis=1).set_axis(names.index)
