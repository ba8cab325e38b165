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
