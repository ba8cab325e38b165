"""A limit supplies the number that a non-detect, or a result over the range, was exported without."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.vocabulary import unit_in_name
from ssel_dask.tables.exports.sample_columns import holds_results, named_after
from ssel_dask.tables.exports.scope import Side
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts

LIMIT_NAME = re.compile(
    r"(?P<words>(?:(?:upper|lower|detection|quanti[a-z]+|report(?:ing)?)[\W_]*)*"
    r"(?:detection|quanti[a-z]+|report(?:ing)?)[\W_]*limit|(?:upper[\W_]*)?limit[\W_]*of[\W_]*(?:det|qua)[a-z]+)"
    r"|(?<![a-z])(?:[lu]?lo[dqr]|mdl|pql|(?-i:M?RL|DL))(?![a-z])",
    re.IGNORECASE,
)
_OF_QUANTITY = re.compile(r"quanti|report|lo[qr]|ql|lq|rl", re.IGNORECASE)
"""Such a limit lies above the detection limit."""
_UPPER = re.compile(r"upper|(?<![a-z])u(lo[dqr]|dl)", re.IGNORECASE)
_EITHER = re.compile(r"detection[\W_]*quanti", re.IGNORECASE)
"""The Water Quality Portal has one column for whichever limit a row's result lies beyond."""


def evident_limits(
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str]
) -> list[Side]:
    """From rows under the header, and from columns. ``values`` is a long table's column of them."""
    found = [
        Side("limit", name, number=number, label=label)
        for label, numbers in table.limit_rows.items()
        for name, number in numbers.items()
        if name in table.index.known
    ]
    for column in table.names:
        if column in taken or not (match := LIMIT_NAME.search(column)):
            continue
        if not (of := _owner(table, column, match, values, responses)):
            continue
        if holds_results(table, column):
            found.append(Side("limit", of, column, label=column))
        elif match["words"] and "unit" not in column.lower():
            # Such as the limit's type, which is filled in only for non-detects.
            found.append(Side("unused", of, column))
    return found


def _owner(
    table: Table, column: str, match: re.Match[str], values: str | None, responses: Sequence[str]
) -> str | None:
    before, after = (part.strip(" _.-") for part in (column[: match.start()], column[match.end() :]))
    found = named_after(table, column, before or after, responses, but_for_unit=True)
    # Without an MDL beside it, RL is as likely a collar's height.
    is_height = match[0] == "RL" and not table.index.like("MDL")
    if not found and (match["words"] or not (before or after or is_height)):
        found = values
    units = {unit_in_name(name) for name in (column, found or "")} - {""}
    return found if len(units) < 2 else None


def precedence(side: Side) -> int:
    """A limit that the user named goes first, then a detection limit, then a reporting limit."""
    return bool(side.label) + bool(_OF_QUANTITY.search(side.label))


def _stands_for(side: Side, word: str, missing: Missing) -> str:
    """The sign with which the limit replaces this word, if it does."""
    kind = "below detection" if word.startswith("0") else token(word, missing.words).kind
    is_upper = bool(side.sign or _UPPER.search(side.label))
    if kind == "above range":
        return ">" if is_upper or _EITHER.search(side.label or side.column) else ""
    suits = not side.label or _OF_QUANTITY.search(side.label) or not _OF_QUANTITY.search(word)
    return "<" if kind in ("below detection", "nd") and suits and not is_upper else ""


def with_limits(table: Table, missing: Missing, side: Side, cells: Cells) -> Cells:
    """With ``<5`` in place of words such as ``BDL``."""
    if isinstance(cells, np.ndarray):
        return cells
    text = as_text(cells)
    words = text.filter(pc.match_substring_regex(text, r"^(\D+|0[.,]?0* UJ?)$")).unique().to_pylist()
    signs = {word: sign for word in words if (sign := _stands_for(side, word, missing))}
    if not signs:
        return cells
    limits = (
        table.text(side.column) if side.column else pa.repeat(pa.scalar(side.number, text.type), len(text))
    )
    spellings, codes = distinct_texts(limits)
    # In a column that was only found, 0 and -999 are no limits.
    is_limit = [
        each.kind == "number" and (each.value > 0 or not side.label) and each.value not in missing.numbers
        for each in (token(spelling, missing.words) for spelling in spellings)
    ]
    for sign in set(signs.values()):
        is_word = pc.is_in(text, pa.array([word for word in signs if signs[word] == sign], text.type))
        written = pc.replace_substring_regex(limits, "^[<>]?", sign, max_replacements=1)
        text = pc.if_else(pc.and_(is_word, np.array(is_limit, bool)[codes]), written, text)
    return text
