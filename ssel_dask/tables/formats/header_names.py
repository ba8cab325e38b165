"""Each column's name, where the header has several rows."""

from collections import Counter

from ssel_dask.arrays import Ints
from ssel_dask.tables.cells.tokens import is_value
from ssel_dask.tables.cells.vocabulary import BLANKS, SHORT_UNIT, folded
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.formats.header import ROW_LABEL, Wanted, is_unit
from ssel_dask.tables.formats.spreadsheet import unescaped
from ssel_dask.tables.formats.table import UNNAMED, distinct_names


def count_upper_rows(rows: list[list[str]], lines: Ints) -> int:
    """How many rows above the last belong to the header. A title keeps to the left, or ends in a colon."""
    for count, row in enumerate(reversed(range(len(rows) - 1))):
        filled = [position for position, cell in enumerate(rows[row]) if cell]
        is_title = len(filled) < 2 or 2 * filled[-1] < len(rows[-1]) - 1 or rows[row][filled[0]].endswith(":")
        if is_title or lines[row] + 1 < lines[row + 1]:
            return count
    return len(rows) - 1


def column_names(
    above: list[list[str]], header: list[str], below: list[list[str]], wanted: Wanted
) -> list[str]:
    """The name that is asked for, in any row. Otherwise the header's, unless that is blank or merged."""
    if not above and not below:
        return list(map(unescaped, header))
    width = max(map(len, (*above, header, *below)))
    rows = [[*map(unescaped, row), *[""] * (width - len(row))] for row in (*above, header, *below)]
    own, lower, upper = rows[len(above)], rows[len(above) + 1 :], rows[: len(above)][::-1]
    # A column may be asked for by a name such as "Unnamed: 3".
    numbered = distinct_names(own)[0]
    offers = [numbered, *map(_lone, (*lower, *upper, *map(_joined, rows, rows[1:])))]
    chosen = _asked_for(offers, wanted)
    names = [
        own[position] if chosen.get(position) == numbered[position] else chosen.get(position)
        for position in range(width)
    ]
    written, own = (
        own,
        ["" if cell.startswith(UNNAMED) else cell for cell in own],
    )  # pandas has named the blanks.

    counts, taken = Counter(own), {*own, *chosen.values()}
    lower, upper = ([_names_in(row) for row in side] for side in (lower, upper))
    for position, name in enumerate(names):
        if name is not None:
            continue
        spans_next = own[position + 1 : position + 2] == [""]
        # Twins that are asked for stay twins, so that they are refused.
        is_repeated = counts[own[position]] > 1 and own[position] not in chosen.values()
        others = [row[position] for row in lower if is_repeated or (spans_next and row[position + 1])]
        if not own[position]:
            others = [row[position] for row in (*lower, *upper)]
        names[position] = next((other for other in others if other and other not in taken), written[position])
        taken.add(names[position] or "")
    while len(names) > len(header) and not names[-1]:
        names.pop()
    return [name or "" for name in names]


def _asked_for(offers: list[list[str]], wanted: Wanted) -> dict[int, str]:
    """The columns that are asked for, each under the name of the first offer that matches."""
    chosen: dict[int, str] = {}
    asked = wanted(Names(filter(None, (name for offer in offers for name in offer))))
    for offer in offers:
        index = Names(name for position, name in enumerate(offer) if name and position not in chosen)
        found = {each: index.like(each) or index.glob(each) for each in asked}
        names = {name for matches in found.values() for name in matches}
        chosen |= {
            position: name for position, name in enumerate(offer) if name in names and position not in chosen
        }
        asked = [each for each in asked if not found[each]]
    return chosen


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """As in "Dissolved Cu". A merged heading stands only over its first column."""
    heading = ""
    return [
        f"{heading} {name}" if (heading := cell or heading) and name else ""
        for cell, name in zip(upper, lower, strict=True)
    ]


def _lone(row: list[str]) -> list[str]:
    counts = Counter(row)
    return [cell if counts[cell] == 1 else "" for cell in row]


def _names_in(row: list[str]) -> list[str]:
    """The row without its units, limits and methods."""
    if ROW_LABEL.fullmatch(folded(next(filter(None, row)))):
        return [""] * len(row)
    return [cell if _may_be_a_name(cell) else "" for cell in _lone(row)]


def _may_be_a_name(cell: str) -> bool:
    is_short_unit = SHORT_UNIT.fullmatch(cell) and cell != "y"
    return not (
        is_unit(cell) or is_short_unit or is_value(cell) or folded(cell) in BLANKS or cell[:1] in "(["
    )
