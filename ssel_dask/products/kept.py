"""Input columns that are copied beside the predictions. A text file does not say which hold numbers."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ssel_dask.errors import InputError
from ssel_dask.tables import NewRows

_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?"
"""Not 007, nor a barcode that a float would round."""


def with_kept_numbers(chunks: Iterator[NewRows], strict: bool) -> Iterator[NewRows]:
    """The first chunk decides. With ``strict``, as for Parquet, the others must agree with it."""
    numeric = None
    for rows in chunks:
        assert rows.kept is not None
        own = [name for name, cells in rows.kept.items() if _holds_numbers(cells)]
        numeric = [name for name in own if rows.kept[name].notna().any()] if numeric is None else numeric
        if strict and (mixed := [name for name in numeric if name not in own]):
            raise InputError(
                f"--keep {mixed[0]}: its first rows are numbers and later ones are not. Write CSV."
            )
        yield replace(rows, kept=rows.kept.astype({name: float for name in numeric if name in own}))


def _holds_numbers(cells: pd.Series) -> bool:
    return cells.dtype == "string" and bool(cells.dropna().str.fullmatch(_PLAIN_NUMBER).all())
