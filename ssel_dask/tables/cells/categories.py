"""Text as categories. Spellings that differ only by case or spaces are one."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.vocabulary import BLANKS, folded
from ssel_dask.tables.formats.table import distinct_texts

WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0")


def level_of(text: str) -> str:
    """What all spellings of a category share. Software that meets a gap among codes writes 1 as 1.0."""
    level = folded(text)
    return level[:-2] if WHOLE_WITH_POINT.fullmatch(level) else level


def read_categories(column: Column, text: pa.Array) -> pd.Categorical:
    """Categories in order of appearance, each under its first spelling."""
    texts, codes = distinct_texts(text)
    levels = [level_of(each) for each in texts]
    blanks = BLANKS | column.missing.words
    if "+" in levels:
        blanks -= {"-"} - column.missing.words
    spellings: dict[str, str] = {}
    for level, each in zip(levels, texts, strict=True):
        if level not in blanks and spellings.setdefault(level, each) != each:
            column.note("Categories that differ only by case or spaces, merged")
    positions = {level: position for position, level in enumerate(spellings)}
    recoded = np.array([positions.get(level, -1) for level in levels], int)
    return pd.Categorical.from_codes(recoded[codes], pd.Index(list(spellings.values()), dtype=object))
