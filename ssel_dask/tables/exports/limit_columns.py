"""A column of detection limits supplies the number that a non-detect was exported without."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.exports.sample_columns import holds_results, named_after
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts

LIMIT_NAME = re.compile(
    r"(?P<stem>.*?)[\W_]*(?:(?P<words>(?:(?:detection|quanti[a-z]+|report(?:ing)?)[\W_]*)+limit"
    r"|limit[\W_]*of[\W_]*(?:detection|quanti))|(?<![a-z])(?:l?lo[dqr]|m?[dr]l|pql)(?![a-z]))",
    re.IGNORECASE,
)
_LOWEST = re.compile(r"^(?!.*(?:report|quanti)).*detection|lod|dl", re.IGNORECASE)


def limit_columns(table: Table, values: str | None, responses: Sequence[str]) -> dict[str, str]:
    """The column of results that each belongs to. ``values`` is a long table's.

    A non-detect is surely below the highest of its limits, so those come first.
    """
    found = {}
    for column in sorted(filter(LIMIT_NAME.match, table.names), key=lambda name: bool(_LOWEST.search(name))):
        if column != values and (match := LIMIT_NAME.match(column)) and holds_results(table, column):
            of_values = values if match["words"] or not match["stem"] else None
            if results := named_after(table, column, match["stem"], responses) or of_values:
                found[column] = results
    # Alone, RL is as likely a collar's height.
    return {} if [column.upper() for column in found] == ["RL"] else found


def with_limits(table: Table, columns: Mapping[str, str], missing: Missing) -> Table:
    """The table with ``<5`` in place of words such as ``BDL``."""
    pairs = [(name, column) for column, name in columns.items()]
    return table.merged(pairs, partial(_with_limits, table, missing), drop=False)


def _with_limits(table: Table, missing: Missing, cells: Cells, column: str) -> Cells:
    if isinstance(cells, np.ndarray):
        return cells
    text, limits = as_text(cells), table.text(column)
    words = text.filter(pc.match_substring_regex(text, r"^\D+$")).unique().to_pylist()
    words = [word for word in words if token(word, missing.words).kind in ("below detection", "nd")]
    if not words:
        return cells
    spellings, codes = distinct_texts(limits)
    is_number = np.array([token(each, missing.words).kind == "number" for each in spellings], bool)
    wanted = pc.and_(pc.is_in(text, pa.array(words, text.type)), pa.array(is_number[codes]))
    if pc.any(wanted).as_py():
        table.findings.note("Limits of non-detects are taken from", column)
    return pc.if_else(wanted, pc.replace_substring_regex(limits, "^<?", "<", max_replacements=1), text)
