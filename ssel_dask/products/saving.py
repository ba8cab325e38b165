"""Where predictions for new rows may be written."""

import os
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from ssel_dask.products import ranking
from ssel_dask.products.destination import Destination, destination
from ssel_dask.products.parts import PartsFolder, names_parts, parts_destination
from ssel_dask.products.wide import FLAG, REASON
from ssel_dask.store import Folder

_OF_A_RESPONSE = re.compile(r"(.*)_(?:lower|upper|q[\d.]+)", re.DOTALL)


def prediction_destination(
    out: str | os.PathLike[str], run: Folder, inputs: Sequence[Any], overwrite: bool
) -> Destination | PartsFolder:
    guard = parts_destination if names_parts(out) else destination
    return guard(out, run=run, inputs=inputs, is_ours=are_predictions, overwrite=overwrite)


def are_predictions(columns: list[str]) -> bool:
    """Of any run, with any options. A column that someone added after the key makes the file theirs."""
    ranked = list(dropwhile(lambda name: name != ranking.COLUMNS[0], columns))
    if tuple(ranked[: len(ranking.COLUMNS)]) == ranking.COLUMNS:
        return all(name.startswith(("P(", "q0.")) for name in ranked[len(ranking.COLUMNS) :])
    names = set(columns)
    responses = {name for name in names if {f"{name}_lower", f"{name}_upper"} <= names}
    known = {*responses, FLAG, REASON}

    def is_ours(name: str) -> bool:
        derived = _OF_A_RESPONSE.fullmatch(name)
        return name in known or name.startswith("P(") or bool(derived and derived[1] in responses)

    after_key = list(dropwhile(lambda name: name not in responses, columns))
    return FLAG in after_key and all(map(is_ours, after_key))
