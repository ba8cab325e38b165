"""The option that would have read a table which could not be read as it was given."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import permutations
from shlex import join, quote

import numpy as np

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.tables.columns.names import GLOB, Names
from ssel_dask.tables.exports.long import Long
from ssel_dask.tables.exports.lookups import join_columns
from ssel_dask.tables.exports.qualifiers import evident_qualifiers
from ssel_dask.tables.exports.result_tables import ADVICE, ResultList
from ssel_dask.tables.exports.sample_columns import cell_codes, combined, count, holds_results
from ssel_dask.tables.exports.units import unit_columns
from ssel_dask.tables.formats.sources import read_blocks
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.given import Given

VALUES_NAME = re.compile(r"value|result|conc|amount|measure|reading", re.IGNORECASE)
NO_VALUES_NAME = re.compile(r"limit|lo[dq]|[mr]dl|error|uncert|(?:[\W_]|^)id$", re.IGNORECASE)
MOST_COLUMNS = 200
"""A long table is narrow, and a key is among a table's first columns."""


def better_message(
    error: InputError, given: Sequence[Given], tables: Sequence[Table], options: TableOptions
) -> str | None:
    for each in given if options.long is None and not options.transpose else ():
        # Searching for the responses' names, the first reading may have taken a sample's row for the header.
        with suppress(InputError):
            if hint := _layout_hint(
                next(read_blocks(each.label, each.source, lambda _: [], as_given=False, whole=False)), options
            ):
                return hint
    hint = _join_hint(tables, options)
    return f"{error}{hint}" if hint else None


def _layout_hint(table: Table, options: TableOptions) -> str | None:
    """For a table that holds the responses' names in a column, and not in its header."""
    exact = [piece for piece in table.index.split(options.responses) if not GLOB.search(piece)]
    if table.index.matching(exact or options.responses) or not table.names:
        return None
    first = table.text(table.names[0]).drop_null()
    if len(first.unique()) == len(first) and (found := Names(first.to_pylist()).matching(options.responses)):
        return (
            f"{table.source} has no column {found[0]!r}, but has a row of that name. If it has a column for "
            "each sample, add --transpose."
        )
    narrow = table.names if len(table.names) <= MOST_COLUMNS else []
    numeric = [name for name in narrow if holds_results(table, name) and count(cell_codes(table, name))]
    values = [name for name in numeric if name not in ADVICE]
    for names in narrow:
        held = Names(table.text(names).drop_null().unique().to_pylist())
        if values and names not in numeric and (found := held.matching(options.responses)):
            flags = _long_flags(table, names, values, options)
            return (
                f"{table.source} has no column {found[0]!r}, but has it in the column {names!r}. If it has a "
                f"row for each sample and analyte, add {join(flags)}."
            )
    return None


def _long_flags(table: Table, names: str, numeric: list[str], options: TableOptions) -> list[str]:
    def likeness(name: str) -> tuple[bool, bool, bool, int]:
        is_later = table.names.index(name) > table.names.index(names)
        is_named = bool(VALUES_NAME.search(name))
        return not NO_VALUES_NAME.search(name), is_named, is_later, count(cell_codes(table, name))

    values = max(numeric, key=likeness)
    flags, taken = ["--long", f"{names},{values}"], {names, values}
    for side in evident_qualifiers(table, taken, values, [values], ())[0]:
        flags += ["--qualifier", side.column] if side.of == values and not options.qualifier else []
        taken.add(side.column)
    for unit_column in unit_columns(table, [names, values], taken)[:1]:
        flags += [] if options.unit_column else ["--unit-column", unit_column]
        taken.add(unit_column)
    narrow = table.without(taken - {names, values})
    key, verdict = Long(narrow, [names], values, None).likely_key()
    if options.key is None and verdict != "numbered":
        flags += ["--key", ",".join(key)]
    return flags


def _join_hint(tables: Sequence[Table], options: TableOptions) -> str:
    """A sentence, with a leading space, if many rows of one table match one row of another."""
    for table, second in permutations(tables, 2):
        if on := join_columns(table, second, ()):
            own, other = zip(*on, strict=True)
            # Results that repeat a key are retests, or a list with a line for each response.
            if second.index.matching(options.responses) and (
                table.index.matching(options.responses)
                or ResultList.of(table, own, second.index, options.responses)
            ):
                continue
            if set(second.names) - set(other) and _is_unique(second, other) and not _is_unique(table, own):
                return (
                    f" To add the columns of {second.source} to each row of {table.source}, "
                    f"give it as --join {quote(second.source)} instead."
                )
    return ""


def key_hint(table: Table, key: Sequence[str], responses: Collection[str]) -> str:
    """A sentence, with a leading space, if one more column makes the key unique."""
    others = [name for name in table.names[:MOST_COLUMNS] if name not in key and name not in responses]
    # Any column of measurements is unique, so the one with the fewest distinct cells is the likeliest.
    unique = [name for name in others if _is_unique(table, [*key, name])]
    if not unique:
        return ""
    name = unique[int(np.argmin([count(cell_codes(table, name)) for name in unique]))]
    flags = ["--key", ",".join([*key, name])]
    # A part of the key is no feature unless it is named as one, and a depth or a dose should stay one.
    flags += ["--features", f"*,{name}"] if holds_results(table, name) else []
    return f" They are unique with {join(flags)}."


def _is_unique(table: Table, names: Sequence[str]) -> bool:
    return count(combined((cell_codes(table, name) for name in names), len(table))) == len(table)
