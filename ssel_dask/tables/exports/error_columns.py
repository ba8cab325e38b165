"""A column of a response's errors. It is no feature, since an error mostly grows with the value."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.tokens import POINT_DECIMAL, token
from ssel_dask.tables.exports.sample_columns import ABOUT_RESULTS, holds_results, named_after
from ssel_dask.tables.exports.scope import Side
from ssel_dask.tables.formats.sizes import MAX_COLUMNS
from ssel_dask.tables.formats.table import Cells, Table, as_text

ERROR_NAME = re.compile(
    r"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))(?:[123][\W_]?)?"
    r"(?:(?:(?:standard|std?|rel(?:ative)?|abs(?:olute)?)[\W_]*)?(?:err(?:or)?s?|uncert\w*|unc)"
    r"|(?:standard|std?)[\W_]*dev[a-z]*|std|r?sd|sem|(?-i:se|SE)|sigma|\u03c3|cv|ci|variance)(?:\d+s?)?(?![a-z])|±|\+/-",
    re.IGNORECASE,
)
_BARE = re.compile(r"err|uncert|dev|sd|sem|±|\+/-", re.IGNORECASE)
"""With no response's name beside it, "SE" or "sigma" may be anything."""


def evident_errors(
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str]
) -> list[Side]:
    """They are only left out: no name says whether one is a standard error, twice that or a share."""
    found = []
    for position, column in enumerate(table.names):
        if column in taken or not (match := ERROR_NAME.search(column)) or not holds_results(table, column):
            continue
        before, after = (part.strip(" _.-()[]%") for part in (column[: match.start()], column[match.end() :]))
        of = named_after(table, column, before or after, responses, but_for_unit=True)
        of = of or _closest_name(table, before or after, responses)
        if not of and _BARE.search(match[0]) and ABOUT_RESULTS.fullmatch((before or after).lower()):
            of = values or table.names[max(0, position - 1)]
        if of and of in responses and of != column:
            found.append(Side("unused", of, column))
            table.findings.warn(
                "Left out as a response's errors (--sd weighs the values by standard errors)",
                f"--sd {quote(f'{of}={column}')}",
            )
    return found


def _closest_name(table: Table, stem: str, responses: Sequence[str]) -> str | None:
    """The column that adds least to the stem, as ``IC50_mean`` does to that of ``sd_IC50``."""
    words = _words(stem)
    found = [name for name in table.names if words and words <= _words(name) and not ERROR_NAME.search(name)]
    return min(found, key=lambda name: (len(_words(name)), name not in responses), default=None)


@lru_cache(maxsize=MAX_COLUMNS)
def _words(name: str) -> frozenset[str]:
    return frozenset(filter(None, re.split(r"[\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())))


def with_errors(table: Table, missing: Missing, side: Side, cells: Cells) -> pa.Array:
    """As if the cells had been written ``5.1 ± 0.2``."""
    text, errors = as_text(cells), table.text(side.column)
    errors = pc.replace_substring_regex(errors, r"^(±|\+/?-)\s*", "")
    is_plain = pc.match_substring_regex(errors, rf"^{POINT_DECIMAL}$").fill_null(True)
    gaps = [""]
    for word in (
        (errors if missing.numbers else errors.filter(pc.invert(is_plain))).drop_null().unique().to_pylist()
    ):
        read = token(word, missing.words)
        if read.kind in ("missing", "nd", "below detection") or (
            read.digits and read.value in missing.numbers
        ):
            gaps.append(word)
        elif read.kind != "number" or read.sign or read.side or read.unit or not np.isfinite(read.value):
            raise table.fault(
                side.column,
                pc.index(errors, word).as_py(),
                f"{word!r} is no standard error. Give a number from 0 up, in the unit of {side.of!r}.",
            )
    is_number = pc.match_substring_regex(text, r"^[-+−~]?[.,]?[0-9][^±]*$")
    wanted = pc.and_(is_number, pc.invert(pc.is_in(errors, pa.array(gaps, text.type))))
    with_error = pc.binary_join_element_wise(text, errors, pa.scalar(" ± ", text.type))
    return pc.coalesce(pc.if_else(wanted, with_error, text), text)
