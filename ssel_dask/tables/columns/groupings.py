"""Group and fold columns, as codes over the joined rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.vocabulary import BLANKS
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.join import Joined
from ssel_dask.tables.parts import Part

CASE_HABITS = (str.lower, str.upper, str.title, str.capitalize)


def group_codes(parts: list[Part], joined: Joined, name: str, findings: Findings, as_given: bool) -> Ints:
    is_exact = as_given or _case_has_meaning(parts, name)
    levels = _levels(parts, joined, name, str if is_exact else level_of)
    is_blank = levels == ""
    if lacking := np.count_nonzero(is_blank & joined.training):
        findings.warn("Training rows with no group, each taken as a group of its own", f"{lacking:,}")
    levels[is_blank] = np.flatnonzero(is_blank)
    return pd.factorize(levels)[0]


def _case_has_meaning(parts: list[Part], name: str) -> bool:
    """Whether two groups differ by case as no typist's habit explains. Chemical structures (SMILES) do."""
    first_spellings: dict[str, str] = {}
    for part in parts:
        for own_name in part.table.index.like(name):
            for text in distinct_texts(part.table.text(own_name))[0]:
                first = first_spellings.setdefault(text.lower(), text)
                if first != text and not {first, text} & {habit(text) for habit in CASE_HABITS}:
                    return True
    return False


def fold_codes(parts: list[Part], joined: Joined, name: str) -> Ints:
    levels = _levels(parts, joined, name, level_of)
    for row in np.flatnonzero(np.isin(levels, ["", "na"]) & joined.training)[:1]:
        raise InputError(f"Column {name!r}: the training row {joined.keys[row]!r} has no fold. Give it one.")
    # By length first, so that fold 10 follows fold 9.
    folds = sorted(set(levels[joined.training]), key=lambda level: (len(level), level))
    return pd.Index(folds, dtype=object).get_indexer(levels)


def _levels(parts: list[Part], joined: Joined, name: str, level: Callable[[str], str]) -> np.ndarray:
    merged = np.full(len(joined.keys), "", object)
    for part, rows in zip(parts, joined.positions, strict=True):
        for own_name in part.table.index.find([name]).values():
            texts, codes = distinct_texts(part.table.text(own_name))
            levels = np.array(["" if each in BLANKS else each for each in map(level, texts)], object)[codes]
            earlier = merged[rows]
            for row in np.flatnonzero((earlier != "") & (levels != "") & (earlier != levels))[:1]:
                raise part.table.fault(
                    own_name,
                    row,
                    f"the datasets disagree on {part.keys[row]!r}: {texts[codes[row]]!r} here, but "
                    f"{earlier[row]!r} in an earlier table. Correct one of them.",
                )
            merged[rows] = np.where(earlier == "", levels, earlier)
    return merged
