"""Predictions for new rows, streamed to the file that the user named."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile

import pandas as pd

from ssel_dask.products.destination import Destination
from ssel_dask.products.wide import FLAG, REASON

_OF_A_RESPONSE = re.compile(r"(.*)_(?:lower|upper|q[\d.]+)", re.DOTALL)


def save_predictions(chunks: Iterable[pd.DataFrame], out: Destination) -> tuple[int, int]:
    """Returns the number of rows, and of those that extrapolate."""
    counts = [0, 0]

    def counted() -> Iterator[pd.DataFrame]:
        for chunk in chunks:
            counts[0] += len(chunk)
            counts[1] += int(chunk[FLAG].sum())
            yield chunk

    out.write(counted())
    return counts[0], counts[1]


def are_predictions(columns: list[str]) -> bool:
    """Of any run, with any options. A column that someone added after the key makes the file theirs."""
    names = set(columns)
    responses = {name for name in names if {f"{name}_lower", f"{name}_upper"} <= names}
    known = {*responses, FLAG, REASON}

    def is_ours(name: str) -> bool:
        derived = _OF_A_RESPONSE.fullmatch(name)
        return name in known or name.startswith("P(") or bool(derived and derived[1] in responses)

    after_key = list(dropwhile(lambda name: name not in responses, columns))
    return FLAG in after_key and all(map(is_ours, after_key))
