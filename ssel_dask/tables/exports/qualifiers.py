"""A column of <, > and = goes into the cells that it qualifies, as if they had been written ``<5``."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from shlex import quote
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.qualifiers import CAVEATS, REJECTED, side_of
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, folded
from ssel_dask.tables.columns.names import entries, loose
from ssel_dask.tables.exports.sample_columns import ABOUT_RESULTS, named_after
from ssel_dask.tables.exports.yes_or_no import NO, QUESTION, YES, answers
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

_FLAG_WORD = r"qualifiers?|qual|censor(?:ed|ing)?|detection[\W_]?condition|remark|flag"
_WORD = rf"{_FLAG_WORD}|relation|operator|modifier|prefix|symbol"
_SHORT_WORD = r"q|rel|op|mod|sign|cen|rmk|lt|r"
_NAME = re.compile(
    rf"(.*?)(?:[\W_]*(?:{_WORD})|[\W_]+(?:{_SHORT_WORD}))(?:[\W_]*(?:code|cd|text))?\W*"
    rf"|(?:{_WORD}|{_SHORT_WORD})[\W_]+(.+)",
    re.IGNORECASE,
)
_FLAG_NAME = re.compile(rf"{_FLAG_WORD}|detect|(?<![a-z])(?:q|rmk)(?![a-z])", re.IGNORECASE)
"""Such a column holds a laboratory's flags. The others may as well hold initials or classes."""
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


def names_a_qualifier(name: str) -> bool:
    return bool(_NAME.fullmatch(name) or QUESTION.fullmatch(name))


def evident_qualifiers(
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str], missing: Missing
) -> tuple[list[Qualifier], list[str]]:
    """The qualifier columns that show what they qualify, and those that do not."""
    found, unclear = [], []
    for column in table.names:
        if column in taken:
            continue
        is_named = names_a_qualifier(column)
        spellings = _spellings(table.cells(column), is_named)
        has_sign = any(map(_LIMIT_SIGN.fullmatch, spellings))
        if not (has_sign or (is_named and spellings)):
            continue
        own = _by_name(table, column, [values] if values else responses)
        if not (qualified := own or values):
            if has_sign or _marks_some_limit(column, spellings):
                unclear.append(column)
        elif has_sign or _are_qualifiers(column, qualified, spellings, missing, is_by_name=bool(own)):
            found.append(Qualifier(qualified, column))
    return found, unclear


def _marks_some_limit(column: str, spellings: list[str]) -> bool:
    """As a bare "censored" does. A bare "detected" may be about anything."""
    match = QUESTION.fullmatch(column)
    return bool(match and not match["stem"] and not match["detected"] and YES & set(map(level_of, spellings)))


def _are_qualifiers(
    column: str, qualified: str, spellings: list[str], missing: Missing, is_by_name: bool
) -> bool:
    """One flag that is known is enough. The others are then refused, and not passed over with it."""
    words, sides = {level_of(text) for text in spellings} - NOT_MEASURED, list(map(side_of, spellings))
    if not _FLAG_NAME.search(column) and not QUESTION.fullmatch(column):
        is_mostly_known = 2 * sides.count(None) < len(sides) and any(sides)
        return not words & CAVEATS and (None not in sides or is_mostly_known)
    if "qualifier" in column.lower() or any(sides):
        return True
    if words & (YES | NO):
        return bool(answers(column, qualified))
    is_about_results = is_by_name or bool(ABOUT_RESULTS.fullmatch(loose(_stem(column))))
    return is_about_results and (None not in sides or bool(words & (REJECTED | missing.words)))


def unclear_qualifier(table: Table, column: str, responses: Sequence[str]) -> InputError:
    entry = f"{responses[0] if len(responses) == 1 else 'RESPONSE'}={column}"
    return InputError(
        f"{table.source}: {column!r} marks limits, and its name does not say whose. "
        f"Add --qualifier {quote(entry)}, or --ignore {quote(column)}."
    )


def _spellings(cells: Cells, is_named: bool) -> list[str]:
    """Empty unless the column is a few words, or is a blank column with a qualifier's name."""
    if isinstance(cells, np.ndarray) and not is_named:
        return []
    filled = as_text(cells).drop_null()
    if not len(filled):
        return [""] if is_named else []
    first = filled[0].as_py()
    if re.search(r"\d", first) and not (is_named and level_of(first) in YES | NO):
        return []
    distinct = filled.unique()
    return distinct.to_pylist() if len(distinct) <= _MOST_SPELLINGS else []


def _stem(column: str) -> str:
    if question := QUESTION.fullmatch(column):
        return question["stem"]
    match = _NAME.fullmatch(column)
    return (match and (match[1] or match[2])) or ""


def _by_name(table: Table, column: str, preferred: Sequence[str]) -> str | None:
    return named_after(table, column, _stem(column), preferred)


def with_qualifiers(table: Table, qualifiers: Sequence[Qualifier], missing: Missing) -> Table:
    """The table without its qualifier columns."""
    table.findings.note("Qualifiers", *(f"{column} (of {qualified})" for qualified, column in qualifiers))
    return table.merged(qualifiers, partial(_qualified, table, missing))


def _qualified(table: Table, missing: Missing, cells: Cells, pair: tuple[str, str]) -> pa.Array:
    text, (qualified, column) = as_text(cells), pair
    spellings, codes = distinct_texts(table.text(column))
    answered = answers(column, qualified)
    known = [
        None if each and folded(each) in missing.words else answered.get(level_of(each), side_of(each))
        for each in spellings
    ]
    for position, spelling in enumerate(spellings):
        if known[position] is None and folded(spelling) not in missing.words:
            remedy = f"fit with --missing {quote(spelling)} to take such results as not measured"
            if level_of(spelling) in YES | NO:
                remedy = "name the column after what yes means, as in Cu_detected or Cu_nondetect"
            raise table.fault(
                column,
                int(np.argmax(codes == position)),
                f"{spelling!r} is no known qualifier. Write <, > or =, or {remedy}, or --ignore the column.",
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
