"""Columns of molecules and chemical formulas, in which case has meaning."""

import re

import numpy as np
import pandas as pd

from ssel_dask.tables.cells.categories import FORMULA, SMILES
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.vocabulary import BLANKS, folded
from ssel_dask.tables.chemistry.toolkits import Kind
from ssel_dask.tables.formats.table import Table, distinct_texts

_JUDGED = 200
_SHARE = 0.8
"""Real columns hold a few entries that are mistyped."""


def read_notation(column: Column) -> pd.Categorical:
    """The text exactly as it was written, in order of appearance."""
    texts, codes = distinct_texts(column.table.text(column.name))
    blanks = BLANKS | column.missing.words
    # Na is sodium.
    is_entry = np.array([text != "NA" and folded(text) not in blanks for text in texts], bool)
    recoded = np.where(is_entry, np.cumsum(is_entry) - 1, -1)
    return pd.Categorical.from_codes(recoded[codes], pd.Index(texts, dtype=object)[is_entry])


def likely_notation(table: Table, name: str) -> Kind | None:
    """What a column seems to hold, well enough to suggest an option."""
    texts = [text.replace(" ", "") for text in table.text(name).drop_null().unique()[:_JUDGED].to_pylist()]
    # Labels such as S001 and BH2 are valid too, but have few atoms, or the same ones throughout.
    molecules = {re.sub(r"\d", "", text) for text in texts if SMILES.fullmatch(text)}
    if _most(texts, SMILES) and sum(len(text) > 2 for text in molecules) > 2:
        return "smiles"
    compounds = (re.findall("[A-Z][a-z]?", text) for text in texts if FORMULA.fullmatch(text))
    elements = {element for each in compounds if len(each) > 1 for element in each}
    return "formula" if _most(texts, FORMULA) and len(elements) > 3 else None


def _most(texts: list[str], pattern: re.Pattern[str]) -> bool:
    return sum(bool(pattern.fullmatch(text)) for text in texts) > _SHARE * len(texts)
