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

DEFAULT_KEYS = ("SampleID", "id")
MOST_SUBHEADINGS = 30
UNIT_HEADING = re.compile(
    rf"{UNIT}|[(\[].*[)\]]|.*[%°μ].*|[a-z]{{1,5}}\d?([/·*][a-z0-9^-]{{1,6}})+|[a-z]{{1,3}}(\^?-?[123])?"
    r"|.*units?|unitless|deg\w*|ratio|counts?|days?|years?|hours?|met(er|re)s?|percent|feet"
)
ROW_LABEL = re.compile(
    r"(units?|uom|(analy\w+)?method(code)?|l?lo[dqr]|[lmu]dl|(lower|upper|method)?(detection|reporting)(limits?)?"
    r"|(lower|upper)limit|limitof\w+)(\(.*\))?:?"
)
LIMIT_LABEL = re.compile(
    r"([lu]?lo[dqr]|[lmu]dl|(\w+ )?(detection|reporting|quanti\w+) limits?|(lower |upper )?limits? of \w+)"
    r"($|[\s(\[:,]|_[a-z])",
    re.IGNORECASE,
)
"""As in "LOD plate A [uM]"."""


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
    count = 0
    for row, cells in enumerate(below[:MOST_SUBHEADINGS]):
        later = below[row + 1 : row + 1 + 2 * MOST_SUBHEADINGS]
        if (
            _describes_columns(cells, later)
            or _names_a_column(header, cells, later, wanted)
            or _is_indented(cells, below[:count], later)
        ):
            count = row + 1
        elif not _has_words_for_numbers(cells, later):  # Such a row goes with the rows below it.
            break
    return count


def limit_rows(names: list[str], rows: list[list[str]]) -> dict[str, dict[str, str]]:
    """Each column's limit in each row that is labelled as limits. Of several with one label, the highest."""
    found: dict[str, dict[str, str]] = {}
    for cells in rows:
        if label := LIMIT_LABEL.match(_label(cells)[1]):
            limits = found.setdefault(label[1].lower(), {})
            for name, cell in zip(names, cells, strict=False):
                if token(cell).kind == "number":
                    limits[name] = max(cell, limits.get(name, cell), key=lambda each: token(each).value)
    return found


def _label(cells: list[str]) -> tuple[int, str]:
    return next((position, cell) for position, cell in enumerate(cells) if cell)


def _has_words_for_numbers(cells: list[str], later: list[list[str]]) -> bool:
    return not any(map(is_value, cells)) and any(
        token(cell).kind == "word" and _is_mostly_values(column)
        for cell, *column in zip_longest(cells, *later, fillvalue="")
    )


def _is_indented(cells: list[str], above: list[list[str]], later: list[list[str]]) -> bool:
    """Whether the row leaves blank the column that names the samples, and starts with a label."""
    position, label = _label(cells)
    if not position or token(label).kind != "word" or not later or not later[-1][0]:
        return False
    is_aligned = any(_label(row)[0] == position and not is_unit(_label(row)[1]) for row in above)
    return is_aligned or _has_words_for_numbers(cells, later)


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
    position, label = _label(cells)
    if LIMIT_LABEL.match(label) or ROW_LABEL.fullmatch(folded(label)):
        # LDL is also an analyte, and any of them may start the samples' names.
        labels = [row[position] for row in later if len(row) > position]
        return label not in labels and not any(map(LIMIT_LABEL.match, labels[-1:]))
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
