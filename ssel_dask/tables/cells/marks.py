"""Which of the point and the comma is the decimal mark."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Mask
from ssel_dask.tables.cells.tokens import EITHER_WAY

AROUND = r"^[<>≤≥=+\-−\s]*(?:{})\s*(?:±[\s0-9.,]*)?%?$"
SHOWS = {
    ".": r"[0-9,' \x{a0}\x{202f}]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]{1,3}(?:,[0-9]{3}){2,}",
    ",": r"[0-9.' \x{a0}\x{202f}]*,[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]{1,3}(?:\.[0-9]{3}){2,}",
}


def marks_in(text: pa.Array) -> frozenset[str]:
    """The marks that some cell shows, beyond doubt, to be decimal."""
    return frozenset(mark for mark in SHOWS if _shows(text, mark).any())


def marks_by_row(columns: Iterable[pa.Array], rows: int) -> dict[str, Mask]:
    """For each mark, the rows in which some cell shows it to be decimal."""
    shown = {mark: np.zeros(rows, bool) for mark in SHOWS}
    for text in columns:
        for mark in SHOWS:
            shown[mark] |= _shows(text, mark)
    return shown


def is_ambiguous(text: pa.Array) -> Mask:
    return _matches(text, EITHER_WAY)


def _shows(text: pa.Array, mark: str) -> Mask:
    shows = _matches(text, SHOWS[mark])
    return shows & ~is_ambiguous(text) if shows.any() else shows


def _matches(text: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, AROUND.format(pattern)).fill_null(False))
