"""Units that stand apart from the numbers: in a long table's column, or in a row of the header."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, some
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.vocabulary import BLANKS, UNIT, folded
from ssel_dask.tables.exports.limit_columns import LIMIT_NAME
from ssel_dask.tables.exports.sample_columns import cell_codes, holds_results, named_after
from ssel_dask.tables.formats.table import Table, as_text, distinct_texts
from ssel_dask.tables.readings import Reading

UNIT_NAME = re.compile(r"unit|uom", re.IGNORECASE)
STEM = 4
"""The first letters of a unit column's name, which say whose unit it is."""
SAME_AS = {"mg/kg": "ppm", "g/t": "ppm", "μg/g": "ppm", "μg/kg": "ppb", "ng/g": "ppb", "pct": "%"}


def unit_form(unit: str) -> str:
    """What all spellings of one unit share."""
    form = re.sub(r"^u(?=[a-z])", "μ", folded(unit))
    return SAME_AS.get(form, form)


def unit_columns(table: Table, values: str, taken: Collection[str], named: str | None = None) -> list[str]:
    """Those of a long table's values, the chief one first. Batches may each have their own, as may limits.

    The name alone does not tell: a geological unit is a feature, and ``depth_unit`` is the depth's.
    """
    found, of_limits = [named] if named else [], []
    for name in filter(UNIT_NAME.search, table.names):
        if name in taken or name == named or not _holds_units(table, name):
            continue
        stem = UNIT_NAME.split(name)[0][:STEM].lower()
        owners = [other for other in table.names if stem and other.lower().startswith(stem)]
        if LIMIT_NAME.match(name):
            of_limits.append(name)
        elif values in owners or not any(holds_results(table, other) for other in owners):
            filled = cell_codes(table, name) >= 0
            found += [name] * (not any((filled & (cell_codes(table, each) >= 0)).any() for each in found))
    return found + of_limits if found else []


def with_one_unit_column(table: Table, columns: Sequence[str]) -> Table:
    """The first of them, with its gaps filled from the others."""
    pairs = [(columns[0], column) for column in columns[1:]]
    return table.merged(pairs, lambda cells, column: pc.coalesce(as_text(cells), table.text(column)))


def response_units(table: Table, responses: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """In a table with a row for each sample: the response that each column such as ``Cu_unit`` belongs to."""
    found = {}
    for name in filter(UNIT_NAME.search, table.names):
        if name not in taken and _holds_units(table, name):
            stem = re.sub(r"[\W_]+$", "", UNIT_NAME.split(name)[0])
            others = [each for each in responses if each != name]
            # A bare "unit" can only be that of a lone response.
            owner = named_after(table, name, stem, others) if stem or len(others) != 1 else others[0]
            if owner in others:
                found[name] = owner
    return found


def with_response_units(table: Table, columns: Mapping[str, str]) -> Table:
    """Each response's one unit is kept as if a row of the header had stated it."""
    units = {
        name: one_unit(table, column, name, cell_codes(table, name) >= 0) for column, name in columns.items()
    }
    table.findings.note("Unit columns", *(f"{column} (of {name})" for column, name in columns.items()))
    return dataclasses.replace(table.without(columns), units=table.units | units) if units else table


def _holds_units(table: Table, name: str) -> bool:
    cells = table.cells(name)
    texts = [] if isinstance(cells, np.ndarray) else distinct_texts(as_text(cells))[0]
    return any(re.fullmatch(rf"{UNIT}|[pnμm]m", unit_form(text)) for text in texts)


def one_unit(table: Table, unit_column: str, analyte: str, measured: Mask, is_long: bool = False) -> str:
    """The unit of the measured rows, or ``""`` if none is given."""
    texts, codes = distinct_texts(table.text(unit_column))
    forms = np.array([unit_form(text) for text in texts], object)
    rows = np.flatnonzero(measured & ~np.isin(forms, list(BLANKS))[codes])
    if len(set(forms[np.unique(codes[rows])])) > 1:
        rows_by_unit = [rows[forms[codes[rows]] == form] for form in dict.fromkeys(forms[codes[rows]])]
        found = (f"{texts[codes[each[0]]]} ({_places(table, each.tolist())})" for each in rows_by_unit)
        apart = f", or keep them apart by adding {unit_column!r} to the names in --long NAMES,VALUES"
        raise InputError(
            f"{analyte!r} has more than one unit: {some(found)}. Convert them to one{apart * is_long}."
        )
    return texts[codes[rows[0]]] if len(rows) else ""


def with_unit(reading: Reading, unit: str, column: Column) -> Reading:
    """The reading with the unit that a units row or column states, which must be the one it knows."""
    if unit and reading.unit and unit_form(unit) != unit_form(reading.unit):
        other = "training had it" if column.is_new else "its cells are"
        raise InputError(
            f"{column.table.source}: {column.name!r} is said to be in {unit}, but {other} in {reading.unit}. "
            "Convert it to one unit."
        )
    return replace(reading, unit=unit) if unit and not column.is_new else reading


def shared_units(batches: Sequence[Table], own_names: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """What the batches' units rows say, in which they must agree."""
    units: dict[str, str] = {}
    for batch, own in zip(batches, own_names, strict=True):
        for name, own_name in own.items():
            if (unit := batch.units.get(own_name)) and unit_form(units.setdefault(name, unit)) != unit_form(
                unit
            ):
                raise InputError(
                    f"{batch.source} has {own_name!r} in {unit}, but an earlier batch has it in "
                    f"{units[name]}. "
                    "Convert it to one unit."
                )
    return units


def _places(table: Table, rows: list[int]) -> str:
    shown = "; ".join(map(table.place, rows[:3]))
    return f"{shown}; and {len(rows) - 3:,} more" if len(rows) > 3 else shown
