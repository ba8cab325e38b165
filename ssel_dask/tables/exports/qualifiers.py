"""A column of <, > and = goes into the cells that it qualifies, as if they had been written ``<5``."""

import re
from collections.abc import Collection, Mapping, Sequence
from shlex import quote
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.qualifiers import NO, NOT_DETECTED, REJECTED, YES, YES_OR_NO, side_of
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, folded
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.exports.sample_columns import named_after
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

_YES_IS_A_LIMIT = (
    r"(?:non|not|un)[\W_]?detect(?:ed)?|censor(?:ed|ing)?|(?:(?<![a-z])|(?-i:(?=C)))cen(?![a-z])"
    r"|(?<![a-z])(?:bdl|below[\W_]?(?:lo[dq]|m?dl|limit|detection))"
)
_YES_IS_A_VALUE = r"detect(?:ed)?"
_WORD = (
    rf"(?:is[\W_]?)?(?:{_YES_IS_A_LIMIT}|{_YES_IS_A_VALUE})|detection[\W_]?condition"
    r"|qualifiers?|qual|relation|operator|modifier|prefix|symbol|remark|flag"
)
_SHORT_WORD = r"q|rel|op|mod|sign|rmk|lt|r"
_NAME = re.compile(
    rf"(.*?)(?:[\W_]*(?:{_WORD})|[\W_]+(?:{_SHORT_WORD}))(?:[\W_]*(?:code|cd|flag|text))?\W*"
    rf"|(?:{_WORD}|{_SHORT_WORD})[\W_]+(.+)",
    re.IGNORECASE,
)
_LIMIT_SIGN = re.compile(r"['\"]?(?:=?[<>≤≥]+=?)['\"]?")
_ABOUT_RESULTS = re.compile(r"(?:result|value|analyte|conc[a-z]*|left)?", re.IGNORECASE)
_MOST_SPELLINGS = 30
_HIGH = 0.75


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
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str], missing: Missing
) -> tuple[list[Qualifier], list[str]]:
    """The qualifier columns that show what they qualify, and those that do not."""
    found, unclear = [], []
    for column in table.names:
        if column in taken:
            continue
        is_named = bool(_NAME.fullmatch(column))
        spellings = _spellings(table.cells(column), is_named)
        has_sign = any(map(_LIMIT_SIGN.fullmatch, spellings))
        answers = is_named and _answers(column, spellings) is not None
        if has_sign or answers or (is_named and _are_qualifiers(column, spellings, missing)):
            # Whether an odour was detected says nothing of the values.
            owner = None if answers and not _ABOUT_RESULTS.fullmatch(_stem(column)) else values
            if qualified := _by_name(table, column, [values] if values else responses) or owner:
                found.append(Qualifier(qualified, column))
            elif has_sign:
                unclear.append(column)
    return found, unclear


def _answers(column: str, spellings: Sequence[str]) -> list[int] | None:
    """Each spelling's side, in a column of yes and no whose name says which of them marks a limit."""
    marks_limit = bool(re.search(_YES_IS_A_LIMIT, column, re.IGNORECASE))
    words = [folded(each) for each in spellings]
    if not (marks_limit or re.search(_YES_IS_A_VALUE, column, re.IGNORECASE)):
        return None
    if not words or not all(word in YES_OR_NO or word in NOT_MEASURED for word in words):
        return None
    return [BELOW_LIMIT * (word in (YES if marks_limit else NO)) for word in words]


def _are_qualifiers(column: str, spellings: list[str], missing: Missing) -> bool:
    """An unknown flag among known limits is refused later. An operator's initials may be LT by chance."""
    sides = [side_of(text) for text in spellings]
    flags = {folded(text) for text in spellings} - NOT_MEASURED
    is_sure = "qualifier" in column.lower() or bool(flags & (NOT_DETECTED | REJECTED | missing.words))
    is_mostly_known = 2 * sides.count(None) < len(sides) and any(sides)
    return bool(sides) and (None not in sides or is_sure or is_mostly_known)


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
    if re.search(r"\d", first) and not (is_named and first in YES_OR_NO):
        return []
    distinct = filled.unique()
    return distinct.to_pylist() if len(distinct) <= _MOST_SPELLINGS else []


def _stem(column: str) -> str:
    match = _NAME.fullmatch(column)
    return (match and (match[1] or match[2])) or ""


def _by_name(table: Table, column: str, preferred: Sequence[str]) -> str | None:
    return named_after(table, column, _stem(column), preferred)


def with_qualifiers(table: Table, qualifiers: Sequence[Qualifier], missing: Missing) -> Table:
    """The table without its qualifier columns."""
    table.findings.note("Qualifiers", *(f"{column} (of {qualified})" for qualified, column in qualifiers))
    return table.merged(qualifiers, lambda cells, column: _qualified(table, as_text(cells), column, missing))


def refuse_run_outs(table: Table, qualifiers: Sequence[Qualifier]) -> None:
    """To chemists "censored" means below a limit, and to those who time failures it means above one."""
    for name, column in qualifiers:
        spellings, codes = distinct_texts(table.text(column))
        if "cen" in column.lower() and (answers := _answers(column, spellings)):
            numbers = pd.to_numeric(table.text(name).to_pandas().str.replace(",", "."), errors="coerce")
            censored = np.array(answers)[codes] != 0
            if numbers[censored].median() > numbers[~censored].quantile(_HIGH):
                raise InputError(
                    f"{table.source}: {column!r} marks the highest values of {name!r} as censored, and does "
                    "not say on which side. Write < or > in it."
                )


def _qualified(table: Table, text: pa.Array, column: str, missing: Missing) -> pa.Array:
    spellings, codes = distinct_texts(table.text(column))
    known = [
        None if each and folded(each) in missing.words else side
        for each, side in zip(spellings, _answers(column, spellings) or map(side_of, spellings), strict=True)
    ]
    for position, spelling in enumerate(spellings):
        if known[position] is None and folded(spelling) not in missing.words:
            remedy = f"fit with --missing {quote(spelling)} to take such results as not measured"
            if folded(spelling) in YES_OR_NO:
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
