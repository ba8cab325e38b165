"""A column of <, > and = goes into the cells that it qualifies, as if they had been written ``<5``."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from shlex import quote
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.qualifiers import NOT_DETECTED, side_of
from ssel_dask.tables.cells.vocabulary import folded
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.exports.sample_columns import holds_results
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

_WORD = r"qualifiers?|qual|relation|operator|modifier|censor(?:ed|ing)?|prefix|symbol|remark|flag"
_SHORT_WORD = r"q|rel|op|mod|sign|cen|rmk|lt|r"
_NAME = re.compile(
    rf"(.*?)(?:[\W_]*(?:{_WORD})|[\W_]+(?:{_SHORT_WORD}))(?:[\W_]*(?:code|cd))?\W*"
    rf"|(?:{_WORD}|{_SHORT_WORD})[\W_]+(.+)",
    re.IGNORECASE,
)
_LIMIT_SIGN = re.compile(r"['\"]?(?:=?[<>≤≥]+=?)['\"]?")
_MOST_SPELLINGS = 30


class Qualifier(NamedTuple):
    qualified: str
    column: str


def qualifier_entries(given: Any) -> list[str]:
    return (
        [f"{name}={column}" for name, column in given.items()]
        if isinstance(given, Mapping)
        else entries(given)
    )


def named_qualifiers(
    table: Table, entry: str, values: str | None, responses: Sequence[str]
) -> list[Qualifier]:
    """What one ``--qualifier`` means in this table. ``values`` is a long table's column of them."""
    names = table.index
    for position in (match.start() for match in re.finditer("=", entry)):
        found = names.like(entry[:position].strip()), names.like(entry[position + 1 :].strip())
        if all(found):
            return [Qualifier(found[0][0], found[1][0])]
    named = []
    for column in names.matching(entry):
        others = [name for name in responses if name != column]
        qualified = values or _by_name(table, column, others) or (others[0] if len(others) == 1 else None)
        if qualified is None:
            raise unclear_qualifier(table, column, others)
        named.append(Qualifier(qualified, column))
    return named


def evident_qualifiers(
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str]
) -> tuple[list[Qualifier], list[str]]:
    """The qualifier columns that show what they qualify, and those that do not."""
    found, unclear = [], []
    for column in table.names:
        if column in taken:
            continue
        is_named = bool(_NAME.fullmatch(column))
        spellings = _spellings(table.cells(column), is_named)
        has_sign = any(map(_LIMIT_SIGN.fullmatch, spellings))
        if has_sign or (is_named and _are_qualifiers(spellings)):
            if qualified := _by_name(table, column, [values] if values else responses) or values:
                found.append(Qualifier(qualified, column))
            elif has_sign:
                unclear.append(column)
    return found, unclear


def _are_qualifiers(spellings: list[str]) -> bool:
    """An unknown flag among known limits is refused later. An operator's initials may be LT by chance."""
    sides = [side_of(text) for text in spellings]
    is_undetected = any(folded(text) in NOT_DETECTED for text in spellings)
    return bool(sides) and (
        None not in sides or is_undetected or (2 * sides.count(None) < len(sides) and any(sides))
    )


def unclear_qualifier(table: Table, column: str, responses: Sequence[str]) -> InputError:
    entry = f"{responses[0] if len(responses) == 1 else 'RESPONSE'}={column}"
    return InputError(
        f"{table.source}: {column!r} marks limits, and its name does not say whose. "
        f"Add --qualifier {quote(entry)}, or --ignore {quote(column)}."
    )


def _spellings(cells: Cells, is_named: bool) -> list[str]:
    """Empty unless the column is a few words, or is a blank column with a qualifier's name."""
    if isinstance(cells, np.ndarray):
        return [""] if is_named and pd.isna(cells).all() else []
    filled = as_text(cells).drop_null()
    if not len(filled):
        return [""] if is_named else []
    if re.search(r"\d", filled[0].as_py()):
        return []
    distinct = filled.unique()
    return distinct.to_pylist() if len(distinct) <= _MOST_SPELLINGS else []


def _by_name(table: Table, column: str, preferred: Sequence[str]) -> str | None:
    """``Cu_qualifier`` belongs to ``Cu``, or else to the one column such as ``Cu_ppm``."""
    match = _NAME.fullmatch(column)
    if not match or not (stem := match[1] or match[2]):
        return None
    longer = re.compile(rf"{re.escape(stem)}[\W_]")
    alike = table.index.like(stem) or filter(longer.match, table.names)
    found = [name for name in alike if name != column and holds_results(table, name)]
    found = [name for name in found if name in preferred] or found
    return found[0] if len(found) == 1 else None


def with_qualifiers(table: Table, qualifiers: Sequence[Qualifier], missing: Missing) -> Table:
    """The table without its qualifier columns."""
    if not qualifiers:
        return table
    columns: dict[str, list[str]] = {}
    for qualified, column in qualifiers:
        columns.setdefault(qualified, []).append(column)
    used = {column for _, column in qualifiers}
    names = [name for name in table.names if name not in used]

    def cells_at(position: int) -> Cells:
        cells = table.cells(names[position])
        for column in columns.get(names[position], ()):
            cells = _qualified(table, as_text(cells), column, missing)
        return cells

    table.findings.note("Qualifiers", *(f"{column} (of {qualified})" for qualified, column in qualifiers))
    # Typed numbers become text with a point.
    is_typed = any(isinstance(table.cells(name), np.ndarray) for name in columns)
    return replace(
        table, names=names, cells_at=cells_at, marks=table.marks | {"."} if is_typed else table.marks
    )


def _qualified(table: Table, text: pa.Array, column: str, missing: Missing) -> pa.Array:
    spellings, codes = distinct_texts(table.text(column))
    known = [side_of(each) for each in spellings]
    for position, spelling in enumerate(spellings):
        if known[position] is None and folded(spelling) not in missing.words:
            raise table.fault(
                column,
                int(np.argmax(codes == position)),
                f"{spelling!r} is no known qualifier. Write <, > or =, or fit with --missing "
                f"{quote(spelling)} to take such results as not measured, or --ignore the column.",
            )
    sides = np.array([side or 0 for side in known], np.int8)[codes]

    def starts(pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(text, f"^{pattern}").fill_null(False))

    written = np.select([starts("[<≤]"), starts("[>≥]")], [BELOW_LIMIT, ABOVE_LIMIT], 0)
    for row in np.flatnonzero(sides * written < 0)[:1]:
        raise table.fault(
            column, row, f"the qualifier contradicts {text[row].as_py()!r}. Correct one of them."
        )
    is_number = starts(r"[-+−]?[.,]?[0-9]")
    for side, sign in ((BELOW_LIMIT, "<"), (ABOVE_LIMIT, ">")):
        text = pc.if_else(is_number & (sides == side), pc.utf8_replace_slice(text, 0, 0, sign), text)
    # A non-detect is often exported without a number.
    text = pc.if_else((sides == BELOW_LIMIT) & ~is_number & (written == 0), "<LOD", text)
    return pc.if_else(np.array([side is None for side in known], bool)[codes], None, text)
