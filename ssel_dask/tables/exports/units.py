"""The unit column of a long table."""

import re
from collections.abc import Collection

import numpy as np

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, some
from ssel_dask.tables.cells.vocabulary import BLANKS, UNIT, folded
from ssel_dask.tables.formats.table import Table, distinct_texts

UNIT_NAME = re.compile(r"unit|uom", re.IGNORECASE)
SAME_AS = {"mg/kg": "ppm", "g/t": "ppm", "μg/g": "ppm", "μg/kg": "ppb", "ng/g": "ppb", "pct": "%"}


def unit_form(unit: str) -> str:
    """What all spellings of one unit share."""
    form = re.sub(r"^u(?=[a-z])", "μ", folded(unit))
    return SAME_AS.get(form, form)


def likely_unit_column(table: Table, taken: Collection[str]) -> str | None:
    """The name alone does not tell: a geological unit is a feature."""
    for name in filter(UNIT_NAME.search, table.names):
        forms = map(unit_form, distinct_texts(table.text(name))[0])
        if name not in taken and any(re.fullmatch(rf"{UNIT}|[pnμm]m", form) for form in forms):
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


def _places(table: Table, rows: list[int]) -> str:
    shown = "; ".join(map(table.place, rows[:3]))
    return f"{shown}; and {len(rows) - 3:,} more" if len(rows) > 3 else shown
