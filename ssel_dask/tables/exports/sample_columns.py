"""Which columns of a long table describe a sample, and which a measurement."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.tables.cells.tokens import is_value
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, folded, unit_in_name
from ssel_dask.tables.columns.unusable_columns import names_an_identifier
from ssel_dask.tables.formats.table import Table, as_text

ABOUT_RESULTS = re.compile(r"(?:result|value|measure(?:ment)?|analy(?:te|sis)|conc[a-z]*|lab|data|q[ac])*")
"""A name that starts so, in ``loose`` form, is about the results and not about the sample."""
MOST_KEY_COLUMNS = 4
NEARLY = 0.8
"""In a sparse table, samples merged by chance seldom collide, so an identifier need only come close."""


def cell_codes(table: Table, name: str) -> Ints:
    """A code for each distinct cell, in order of appearance. An empty cell is -1."""
    cells = table.cells(name)
    if isinstance(cells, np.ndarray):
        return pd.factorize(cells)[0]
    return as_text(cells).dictionary_encode().indices.fill_null(-1).to_numpy()


def combined(columns: Iterable[Ints], rows: int) -> Ints:
    """A code from 0 for each distinct combination, in order of appearance."""
    together = np.zeros(rows, np.int64)
    for codes in columns:
        together = pd.factorize(together * (rows + 1) + codes + 1)[0]
    return together


def count(codes: Ints) -> int:
    return int(codes.max(initial=-1)) + 1


def first_rows(codes: Ints) -> Ints:
    """Where each code first appears, given that they are in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def first_in_each(groups: Ints, ranks: np.ndarray) -> Ints:
    """For each group in order, the first of its rows with the lowest rank. NaN ranks last."""
    order = np.lexsort((ranks, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def analytes_of(table: Table, columns: Sequence[str]) -> tuple[list[str], Ints]:
    """A long table's analytes, and each row's."""
    codes = combined((cell_codes(table, name) for name in columns), len(table))
    parts = (table.take(first_rows(codes)).text(name).to_pylist() for name in columns)
    return [" ".join(filter(None, each)) for each in zip(*parts, strict=True)], codes


def determines(codes: Ints, other: Ints) -> bool:
    return bool((other[first_rows(codes)][codes] == other).all())


def merged_unless_together(codes: Ints, levels: Ints, places: Ints) -> Ints:
    """A new code for each old one. Those of one level share it, unless some place holds two of them."""
    seen = pd.DataFrame({"code": codes, "level": levels[codes], "place": places}).drop_duplicates()
    apart = np.isin(levels, seen["level"][seen.duplicated(["level", "place"])])
    return pd.factorize(np.where(apart, -1 - np.arange(len(levels)), levels))[0]


def shared_cells(samples: Ints, analytes: Ints) -> tuple[int, int]:
    """How many cells share their sample with an earlier one, and how many cells there are.

    The first is greatest for the true samples: finer ones part a sample's analytes, and coarser ones pile
    several samples into one cell.
    """
    cells = count(combined([samples, analytes], len(samples)))
    return cells - count(samples), cells


def best_key(columns: Mapping[str, Ints], analytes: Ints) -> list[str]:
    """The few columns that tell samples apart best. Of equals, the leftmost wins."""
    names, rows = list(columns), len(analytes)
    key: list[str] = []
    samples = np.zeros(rows, np.int64)
    while names and len(key) < MOST_KEY_COLUMNS:
        scores = {name: shared_cells(combined([samples, columns[name]], rows), analytes) for name in names}
        best = max(scores.values())
        if key and best <= shared_cells(samples, analytes):
            break
        near = [name for name in names if names_an_identifier(name) and scores[name][0] >= NEARLY * best[0]]
        key.append(max(near if near and not key else names, key=scores.__getitem__))
        names.remove(key[-1])
        samples = combined([samples, columns[key[-1]]], rows)
    return key


def named_after(
    table: Table, column: str, stem: str, preferred: Collection[str], but_for_unit: bool = False
) -> str | None:
    """A column whose stem is ``Cu`` belongs to ``Cu``, or else to the one column such as ``Cu_ppm``."""
    if not stem:
        return None
    longer = filter(re.compile(rf"{re.escape(stem)}[\W_]").match, table.names)
    alike = table.index.like(stem) or (filter(unit_in_name, longer) if but_for_unit else longer)
    found = [name for name in alike if name != column and holds_results(table, name)]
    found = [name for name in found if name in preferred] or found
    return found[0] if len(found) == 1 else None


def holds_results(table: Table, name: str) -> bool:
    """Whether most of its first filled cells are numbers or limits. True for an empty column."""
    cells = table.cells(name)
    if isinstance(cells, np.ndarray):
        return cells.dtype.kind in "fiu"
    filled = cells.drop_null()[:50].to_pylist()
    texts = [text for text in filled if folded(text) not in NOT_MEASURED]
    return not filled or 2 * sum(map(is_value, texts)) > len(texts)
