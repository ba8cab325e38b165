"""Units that stand apart from the numbers: in a long table's column, or in a row of the header."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, some
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.vocabulary import BLANKS, UNIT, folded
from ssel_dask.tables.exports.sample_columns import holds_results
from ssel_dask.tables.formats.table import Table, distinct_texts
from ssel_dask.tables.readings import Reading

UNIT_NAME = re.compile(r"unit|uom", re.IGNORECASE)
STEM = 4
"""The first letters of a unit column's name, which say whose unit it is."""
SAME_AS = {"mg/kg": "ppm", "g/t": "ppm", "μg/g": "ppm", "μg/kg": "ppb", "ng/g": "ppb", "pct": "%"}


def unit_form(unit: str) -> str:
    """What all spellings of one unit share."""
    form = re.sub(r"^u(?=[a-z])", "μ", folded(unit))
    return SAME_AS.get(form, form)


def likely_unit_column(table: Table, values: str, taken: Collection[str]) -> str | None:
    """The name alone does not tell: a geological unit is a feature, and ``depth_unit`` is the depth's."""
    for name in filter(UNIT_NAME.search, table.names):
        forms = map(unit_form, distinct_texts(table.text(name))[0])
        if name not in taken and any(re.fullmatch(rf"{UNIT}|[pnμm]m", form) for form in forms):
            stem = UNIT_NAME.split(name)[0][:STEM].lower()
            owners = [other for other in table.names if stem and other.lower().startswith(stem)]
            if values in owners or not any(holds_results(table, other) for other in owners):
                return name
    return None


def one_unit(table: Table, unit_column: str, analyte: str, measured: Mask) -> str:
    """The unit of the measured rows, or ``""`` if none is given."""
    texts, codes = distinct_texts(table.text(unit_column))
    forms = np.array([unit_form(text) for text in texts], object)
    rows = np.flatnonzero(measured & ~np.isin(forms, list(BLANKS))[codes])
    if len(set(forms[np.unique(codes[rows])])) > 1:
        rows_by_unit = [rows[forms[codes[rows]] == form] for form in dict.fromkeys(forms[codes[rows]])]
        found = (f"{texts[codes[each[0]]]} ({_places(table, each.tolist())})" for each in rows_by_unit)
        raise InputError(
            f"{analyte!r} has more than one unit: {some(found)}. Convert them to one, or keep them apart by "
            f"adding {unit_column!r} to the names in --long NAMES,VALUES."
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
