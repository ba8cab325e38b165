"""Which of the point and the comma is the decimal mark."""

import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.tables.cells.tokens import EITHER_WAY

AROUND = r"^[<>≤≥=+\-−\s]*(?:{})\s*%?$"
SHOWS = {
    ".": r"[0-9,' \x{a0}\x{202f}]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]{1,3}(?:,[0-9]{3}){2,}",
    ",": r"[0-9.' \x{a0}\x{202f}]*,[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]{1,3}(?:\.[0-9]{3}){2,}",
}


def marks_in(text: pa.Array) -> frozenset[str]:
    """The marks that some cell shows, beyond doubt, to be decimal."""
    telling = text.filter(pc.invert(_matches(text, EITHER_WAY)))
    return frozenset(mark for mark, pattern in SHOWS.items() if pc.any(_matches(telling, pattern)).as_py())


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, AROUND.format(pattern))


def comma_groups(column: frozenset[str], file: frozenset[str], remembered: bool | None) -> bool | None:
    """Whether ``1,234`` is over a thousand. None if that cannot be told."""
    if column == {","}:
        return False
    seen = column | file
    return seen == {"."} if len(seen) == 1 else remembered


def point_groups(column: frozenset[str], file: frozenset[str], remembered: bool) -> bool:
    """Whether ``1.234`` is over a thousand: only where no decimal is written with a point."""
    seen = column | file
    return seen == {","} if seen else remembered
