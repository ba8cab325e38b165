"""Long tables, built from one small part per response."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Part = tuple[Any, ...]
"""A value for each column: an array, or a scalar that stands for every row of the part."""

Columns = Sequence[tuple[str, type]]


def part_length(part: Part) -> int:
    return next((len(value) for value in part if isinstance(value, np.ndarray)), 1)


def frame(columns: Columns, parts: Sequence[Part]) -> pd.DataFrame:
    lengths = [part_length(part) for part in parts]
    series = []
    for index, (name, kind) in enumerate(columns):
        values, dtype = [part[index] for part in parts], object if kind is str else kind
        if values and isinstance(values[0], np.ndarray):
            column: np.ndarray = np.concatenate(values, dtype=dtype)
        else:
            column = np.repeat(np.array(values, dtype=dtype), lengths)
        series.append(pd.Series(column, name=name, dtype="string" if kind is str else kind))
    return pd.concat(series, axis=1)
