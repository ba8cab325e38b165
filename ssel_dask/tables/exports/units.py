"""Units that stand apart from the numbers: in a long table's column, or in a row of the header."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, some
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.vocabulary import BLANKS, NOT_MEASURED, SHORT_UNIT, UNIT, unit_form, unit_in_name
from ssel_dask.tables.exports.limit_columns import LIMIT_NAME
from ssel_dask.tables.exports.sample_columns import cell_codes, holds_results, named_after
from ssel_dask.tables.exports.scope import Side
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts
from ssel_dask.tables.readings import Reading

UNIT_NAME = re.compile(r"unit|uom", re.IGNORECASE)
_SHARED_LETTERS = 4
"""A long table's unit column starts as the column does whose unit it is."""
_MOST_UNITS = 200
"""The first spellings are enough to judge a column by."""
_NO_UNIT = NOT_MEASURED - {"nm"}
_SURE_UNIT = re.compile(rf"{UNIT}|[pnμm]m")
_LIKE_A_UNIT = re.compile(rf"{_SURE_UNIT.pattern}|{SHORT_UNIT.pattern}|.*[a-z](?:/|-1).*")
_BASIS = re.compile(r"[\s_-][\w-]+\s*(?=/)|[\s_,(-][^/]*$")
"""What a unit is counted as or on: the end of ``mg/L as N`` and ``mg/kg dry``, or the N of ``mg N/L``."""


def unit_columns(
    table: Table, long: Sequence[str], taken: Collection[str], named: str | None = None
) -> list[str]:
    """Those of a long table's values, the chief one first. Batches may each have their own, as may limits.

    The cells tell, and not the name: a geological unit is a feature. But ``depth_unit`` is the depth's.
    """
    found, of_limits = [named] if named else [], []
    for name in sorted(table.names, key=lambda name: not UNIT_NAME.search(name)):
        if name in (*taken, *long, named) or not _holds_units(table, name):
            continue
        start = _stem(name)[:_SHARED_LETTERS].lower()
        owners = [other for other in table.names if start and other.lower().startswith(start)]
        if LIMIT_NAME.search(name):
            of_limits.append(name)
        elif set(long).intersection(owners) or not any(holds_results(table, other) for other in owners):
            filled = cell_codes(table, name) >= 0
            if not any((filled & (cell_codes(table, each) >= 0)).any() for each in found):
                found.append(name)
    return found + of_limits if found else []


def _holds_units(table: Table, column: str) -> bool:
    """Unless it is named "unit", most spellings must be sure ones. ML and KM may be initials."""
    if isinstance(table.cells(column), np.ndarray):
        return False
    texts = table.text(column).drop_null().unique()[:_MOST_UNITS].to_pylist()
    texts = [each for each in texts if unit_form(each) not in _NO_UNIT]
    sure = [
        each
        for each in texts
        if _SURE_UNIT.fullmatch(unit_form(each)) or _SURE_UNIT.fullmatch(unit_form(_BASIS.sub("", each)))
    ]
    if not UNIT_NAME.search(column):
        return 2 * sum(not re.fullmatch("[A-Z]{2}", each) for each in sure) > len(texts)
    return bool(sure or (texts and all(_LIKE_A_UNIT.fullmatch(unit_form(each)) for each in texts)))


def with_one_unit_column(table: Table, values: str, columns: Sequence[str]) -> Table:
    """The first of them, with its gaps filled from the others. A limit is in the limits' unit."""

    def merge(column: str, cells: Cells) -> Cells:
        own, other = as_text(cells), table.text(column)
        if LIMIT_NAME.search(column):
            is_limit = pc.match_substring_regex(table.text(values), "^[<>]").fill_null(False)
            return pc.if_else(is_limit, pc.coalesce(other, own), own)
        return pc.coalesce(own, other)

    return table.changed([(columns[0], partial(merge, column)) for column in columns[1:]]).without(
        columns[1:]
    )


def evident_units(
    table: Table, taken: Collection[str], read: Collection[str], responses: Sequence[str], is_long: bool
) -> list[Side]:
    """A column such as ``Cu_unit``, or units that follow their column. The ``read`` ones may have one."""
    found, is_response = [], set(responses).__contains__
    for position, column in enumerate(table.names):
        previous = table.names[max(0, position - 1)]
        follows_response = is_response(previous) and not is_response(column)
        if column in taken:
            continue
        if not UNIT_NAME.search(column):
            found += [Side("unit", previous, column)] * (follows_response and _holds_units(table, column))
            continue
        stem, forms = _stem(column), _forms(table, column)
        of = named_after(table, column, stem, responses) if stem else previous
        if (is_long and not stem) or not of or of not in read or of == column or not holds_results(table, of):
            continue
        holds_units = bool(forms) and all(map(_LIKE_A_UNIT.fullmatch, forms))
        if of in responses:
            is_unit = holds_units or of in table.index.like(stem)
        else:
            # Beside a feature, several units under a plain "unit" are a feature too.
            is_unit = of in table.index.like(stem) if len(forms) == 1 and not holds_units else holds_units
            is_unit = is_unit and bool(stem or len(forms) == 1)
        if is_unit:
            found.append(Side("unit", of, column))
    return found


def stated_unit(table: Table, side: Side, remedy: str) -> str:
    """It is kept as if a row of the header had stated it."""
    return one_unit(table, side.column, side.of, cell_codes(table, side.of) >= 0, remedy)


def _stem(column: str) -> str:
    """``Cu``, of ``Cu_unit`` and of ``Units of Cu``."""
    parts = re.split(r"[\W_]*(?:units?|uom)(?:[\W_]+of(?:[\W_]measure)?)?[\W_]*", column, flags=re.I)
    return parts[0] or parts[-1]


def _forms(table: Table, column: str) -> set[str]:
    cells = table.cells(column)
    texts = [] if isinstance(cells, np.ndarray) else distinct_texts(as_text(cells))[0]
    return set(map(unit_form, texts)) - _NO_UNIT


def one_unit(table: Table, unit_column: str, analyte: str, measured: Mask, remedy: str) -> str:
    """The unit of the measured rows, or ``""`` if none is given."""
    texts, codes = distinct_texts(table.text(unit_column))
    forms = np.array([unit_form(text) for text in texts], object)
    rows = np.flatnonzero(measured & ~np.isin(forms, list(BLANKS))[codes])
    if len(set(forms[np.unique(codes[rows])])) > 1:
        rows_by_unit = [rows[forms[codes[rows]] == form] for form in dict.fromkeys(forms[codes[rows]])]
        found = (f"{texts[codes[each[0]]]} ({_places(table, each.tolist())})" for each in rows_by_unit)
        raise InputError(
            f"{analyte!r} has more than one unit: {some(found)}. Convert them to one, or {remedy}."
        )
    unit = texts[codes[rows[0]]] if len(rows) else ""
    if len(rows) < measured.sum():
        _refuse_unlike_name(table, analyte, unit)
    return unit


def _refuse_unlike_name(table: Table, name: str, unit: str) -> None:
    """For a column some of whose values state no unit, so that only its name says what they are in."""
    if unit and unit_in_name(name) not in ("", unit_form(unit)):
        raise InputError(
            f"{table.source} has {name!r} in {unit}, but other values of it have only the unit in that name. "
            "Convert them to one unit, and state it for all or for none."
        )


def with_unit(reading: Reading, unit: str, column: Column) -> Reading:
    """The reading with the unit that a units row or column states, which must be the one it knows."""
    if unit and reading.unit and unit_form(unit) != unit_form(reading.unit):
        other = "training had it" if column.is_new else "its cells are"
        raise InputError(
            f"{column.table.source}: {column.name!r} is said to be in {unit}, but {other} in {reading.unit}. "
            "Convert it to one unit."
        )
    if column.is_new and not reading.unit:
        _refuse_unlike_name(column.table, column.name, unit)
    if column.is_new or not unit:
        return reading
    return replace(reading, unit=unit, unit_is_apart=not reading.unit)


def shared_units(batches: Sequence[Table], own_names: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """What the batches' units rows say, in which they must agree."""
    first: dict[str, tuple[Table, str]] = {}
    for batch, own in zip(batches, own_names, strict=True):
        for name, own_name in own.items():
            if not (unit := batch.units.get(own_name)):
                continue
            _, earlier = first.setdefault(name, (batch, unit))
            if unit_form(earlier) != unit_form(unit):
                raise InputError(
                    f"{batch.source} has {own_name!r} in {unit}, but an earlier batch has it in {earlier}. "
                    "Convert it to one unit."
                )
    for name, (source, unit) in first.items():
        for batch, own in zip(batches, own_names, strict=True):
            if name in own and not batch.units.get(own[name]) and len(batch.filled_cells(own[name])):
                _refuse_unlike_name(source, name, unit)
    return {name: unit for name, (_, unit) in first.items()}


def _places(table: Table, rows: list[int]) -> str:
    shown = "; ".join(map(table.place, rows[:3]))
    return f"{shown}; and {len(rows) - 3:,} more" if len(rows) > 3 else shown
