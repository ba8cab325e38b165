"""Group and fold columns, as codes over the joined rows."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.categories import case_has_meaning, level_of
from ssel_dask.tables.cells.vocabulary import BLANKS
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import as_text, distinct_texts
from ssel_dask.tables.join import Joined
from ssel_dask.tables.parts import Part

FRACTION = re.compile(r"[<>-]?\d*[.,]0*[1-9]\d*(?:[eE].*)?")


def group_codes(parts: list[Part], joined: Joined, name: str, findings: Findings, as_given: bool) -> Ints:
    columns = (part.table.text(own) for part in parts for own in part.table.index.like(name))
    keeps_case = case_has_meaning(text for column in columns for text in distinct_texts(column)[0])
    levels = _levels(parts, joined, name, str if as_given else partial(level_of, keeps_case=keeps_case))
    is_blank = levels == ""
    if lacking := np.count_nonzero(is_blank & joined.training):
        findings.warn("Training rows with no group, each taken as a group of its own", f"{lacking:,}")
    levels[is_blank] = np.flatnonzero(is_blank)
    return pd.factorize(levels)[0]


def fold_codes(parts: list[Part], joined: Joined, name: str) -> Ints:
    levels = _levels(parts, joined, name, level_of)
    for row in np.flatnonzero(np.isin(levels, ["", "na"]) & joined.training)[:1]:
        raise InputError(f"Column {name!r}: the training row {joined.keys[row]!r} has no fold. Give it one.")
    # By length first, so that fold 10 follows fold 9.
    folds = sorted(set(levels[joined.training]), key=lambda level: (len(level), level))
    return pd.Index(folds, dtype=object).get_indexer(levels)


def repeating_codes(parts: list[Part], joined: Joined, names: Iterable[str]) -> dict[str, Ints]:
    """Codes of those columns that could be groups: text or whole numbers that repeat. An empty cell is -1."""
    found = {}
    for name in names:
        levels = np.full(len(joined.keys), None, object)
        for part, rows in zip(parts, joined.positions, strict=True):
            for own_name in part.table.index.like(name)[:1]:
                cells = part.table.cells(own_name)
                if isinstance(cells, np.ndarray) and cells.dtype.kind == "f" and (cells % 1 > 0).any():
                    continue  # As below, without the cost of text.
                texts, codes = distinct_texts(as_text(cells))
                if len(texts) == len(codes) == len(levels):
                    break  # Nothing repeats.
                if not any(map(FRACTION.fullmatch, texts)):
                    filled = [None if level_of(text) in BLANKS else text for text in texts]
                    levels[rows] = np.array(filled, object)[codes]
        codes, distinct = pd.factorize(levels)
        if 1 < len(distinct) < np.count_nonzero(codes >= 0):
            found[name] = codes
    return found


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
