"""Finding the header among title rows, and the rows of units and limits under it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

from ssel_dask.tables.cells.tokens import SURE_UNIT, is_value, token
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, UNIT, folded
from ssel_dask.tables.columns.names import Names

Wanted: TypeAlias = Callable[[Names], list[str]]
"""The names and globs that the caller looks for. How a list splits depends on the names that a row offers."""

MOST_SUBHEADINGS = 8
UNIT_HEADING = re.compile(
    rf"{UNIT}|[(\[].*[)\]]|.*[%°μ].*|[a-z]{{1,5}}\d?([/·*][a-z0-9^-]{{1,6}})+|[a-z]{{1,3}}(\^?-?[123])?"
    r"|.*units?|unitless|deg\w*|ratio|counts?|days?|years?|hours?|met(er|re)s?|percent|feet"
)
ROW_LABEL = re.compile(
    r"(units?|uom|(analy\w+)?method(code)?|l?lo[dqr]|[lmu]dl|(lower|upper|method)?(detection|reporting)(limits?)?"
    r"|(lower|upper)limit|limitof\w+)(\(.*\))?:?"
)


@dataclass
class HeaderRow:
    row: int
    matches: int
    """How many of the wanted names it holds."""
    width: int


def find_header(head: list[list[str]], wanted: Wanted) -> HeaderRow:
    """The first row that is about as full as any other with as many of the wanted names."""
    widths = [sum(map(bool, row)) for row in head]
    first_full = next(row for row, width in enumerate(widths) if width > 0.6 * max(widths))
    candidates: list[HeaderRow] = []
    for row, cells in enumerate(head):
        names = Names(filter(None, cells))
        if row > first_full and _is_mostly_values(cells) and not _is_ascending(cells):
            continue
        if candidates and candidates[-1].matches and candidates[-1].row == row - 1 and _has_a_unit(cells):
            continue
        asked = wanted(names)
        matches = sum(bool(names.like(name) or names.glob(name)) for name in asked)
        candidates.append(HeaderRow(row, matches, widths[row]))
        if matches == len(asked) and row == first_full:
            break
    most = max(candidate.matches for candidate in candidates)
    best = [candidate for candidate in candidates if candidate.matches == most]
    widest = max(candidate.width for candidate in best)
    return next(candidate for candidate in best if candidate.width > 0.6 * widest)


def is_unit(cell: str) -> bool:
    # Mg is an element and mg a unit.
    return bool(SURE_UNIT.fullmatch(folded(cell))) and not (cell.isalpha() and cell[0].isupper())


def _has_a_unit(cells: list[str]) -> bool:
    return any(map(is_unit, cells))


def _is_mostly_values(cells: list[str]) -> bool:
    filled = [cell for cell in cells[:200] if folded(cell) not in NOT_MEASURED]
    return bool(filled) and 2 * sum(map(is_value, filled)) >= len(filled)


def _is_ascending(cells: list[str]) -> bool:
    """Wavelengths head the columns of a spectrum."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    return len(numbers) > 9 and numbers == sorted(set(numbers))


def count_subheadings(header: list[str], below: list[list[str]], wanted: Wanted) -> int:
    """How many of the rows below the header still describe the columns."""
    for count, cells in enumerate(below[:MOST_SUBHEADINGS]):
        later = below[count + 1 : count + 31]
        if not _describes_columns(cells, later) and not _names_a_column(header, cells, later, wanted):
            return count
    return min(len(below), MOST_SUBHEADINGS)


def _names_a_column(header: list[str], cells: list[str], later: list[list[str]], wanted: Wanted) -> bool:
    """Whether the row holds no result, and above numbers a wanted name that the header lacks."""
    if any(map(is_value, cells)):
        return False
    columns = zip_longest(cells, *later, fillvalue="")
    upper, lower = (
        Names(header),
        Names(cell for cell, *column in columns if cell and _is_mostly_values(column)),
    )
    return any(lower.like(name) and not upper.like(name) for name in wanted(Names([*header, *cells])))


def _describes_columns(cells: list[str], later: list[list[str]]) -> bool:
    position, label = next((position, cell) for position, cell in enumerate(cells) if cell)
    if ROW_LABEL.fullmatch(folded(label)):
        return not any(row[position : position + 1] == [label] for row in later)
    if all(set(cell) <= set("-=") for cell in cells):
        return True
    if not later:
        return _has_a_unit(cells) and not any(map(is_value, cells))
    over_numbers, over_text = [], []
    for cell, *column in zip_longest(cells, *later, fillvalue=""):
        # In a row that has a name, "nm" means not measured.
        if token(cell).kind == "missing" and (cells[0] or not is_unit(cell)):
            continue
        if not _is_mostly_values(column):
            over_text.append(cell)
        elif is_value(cell):
            return False
        else:
            over_numbers.append(folded(cell))
    if not over_numbers:
        return False
    # A sample whose results all read "lost" has a name, and no unit among its words.
    units = [word for word in over_numbers if UNIT_HEADING.fullmatch(word)]
    if over_text and not any(re.search(rf"[(\[/]|^{UNIT}$", word) for word in units):
        return len(set(units)) > 1 and len(units) == len(over_numbers)
    return 2 * len(units) >= len(over_numbers) or len(set(over_numbers)) > 2
