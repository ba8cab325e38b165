"""A column of detection limits supplies the number that a non-detect was exported without."""

import re
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.vocabulary import unit_in_name
from ssel_dask.tables.exports.sample_columns import holds_results, named_after
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts

LIMIT_NAME = re.compile(
    r"(?P<words>(?:(?:detection|quanti[a-z]+|report(?:ing)?)[\W_]*)+limit|limit[\W_]*of[\W_]*(?:det|qua)[a-z]+)"
    r"|(?<![a-z])(?:l?lo[dqr]|mdl|pql|(?-i:M?RL|DL))(?![a-z])",
    re.IGNORECASE,
)
_OF_QUANTITY = re.compile(r"quanti|report|lo[qr]|ql|lq|rl", re.IGNORECASE)
"""Such a limit lies above the detection limit."""


def with_limits(
    table: Table, values: str | None, responses: Sequence[str], taken: Collection[str], missing: Missing
) -> Table:
    """The table with ``<5`` in place of words such as ``BDL``. ``values`` is a long table's column."""
    columns = [name for name in table.names if name not in taken and LIMIT_NAME.search(name)]
    pairs = [
        (results, column)
        for column in sorted(columns, key=lambda name: bool(_OF_QUANTITY.search(name)))
        if holds_results(table, column) and (results := _results(table, column, values, responses))
    ]
    table.findings.note("Limits for non-detects", *(f"{column} (of {name})" for name, column in pairs))
    return table.merged(pairs, partial(_with_limits, table, missing))


def _results(table: Table, column: str, values: str | None, responses: Sequence[str]) -> str | None:
    """The column whose limits it holds."""
    match = LIMIT_NAME.search(column)
    assert match
    before, after = (part.strip(" _.-") for part in (column[: match.start()], column[match.end() :]))
    found = named_after(table, column, before or after, responses, but_for_unit=True)
    # Without an MDL beside it, RL is as likely a collar's height.
    is_height = match[0] == "RL" and not table.index.like("MDL")
    if not found and (match["words"] or not (before or after or is_height)):
        found = values
    units = {unit_in_name(name) for name in (column, found or "")} - {""}
    return found if len(units) < 2 else None


def _with_limits(table: Table, missing: Missing, cells: Cells, pair: tuple[str, str]) -> Cells:
    if isinstance(cells, np.ndarray):
        return cells
    text, column = as_text(cells), pair[1]
    words = [
        word
        for word in text.filter(pc.match_substring_regex(text, r"^\D+$")).unique().to_pylist()
        if token(word, missing.words).kind in ("below detection", "nd")
        and (_OF_QUANTITY.search(column) or not _OF_QUANTITY.search(word))
    ]
    if not words:
        return cells
    spellings, codes = distinct_texts(limits := table.text(column))
    tokens = [token(each, missing.words) for each in spellings]
    is_limit = np.array([each.kind == "number" and each.value > 0 for each in tokens], bool)
    wanted = pc.and_(pc.is_in(text, pa.array(words, text.type)), pa.array(is_limit[codes]))
    return pc.if_else(wanted, pc.replace_substring_regex(limits, "^<?", "<", max_replacements=1), text)
