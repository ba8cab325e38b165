"""Finding the totals and footnotes below the data."""

import re

import pyarrow.compute as pc

from ssel_dask.tables.cells.tokens import is_value
from ssel_dask.tables.cells.vocabulary import folded
from ssel_dask.tables.formats.records import Records

MOST_ROWS = 50
TOTAL = re.compile(r"((grand|sub)?totals?|sum|summe|gesamt|mean|average|avg\.?|median)(\(.*\))?:?")
STATISTIC = re.compile(
    r"(min(imum)?|max(imum)?|s\.?d|st(andar)?d?\.?(dev(iation)?)?|count|n|cv|rsd|range)\.?:?"
)
"""These also name people and places, so they count only beside a total or after an empty row."""
NOTE = re.compile(
    r"[*†`]|#\s|(notes?|comments?|source|remarks?|legend)\b|end of\b|.*:$|.*\s=\s", re.IGNORECASE
)


def count_footer(records: Records, width: int) -> int:
    """How many of the last rows are not samples."""
    certain, has_total = 0, False
    for count in range(1, min(MOST_ROWS, len(records) - 1) + 1):
        row = len(records) - count
        cells = records.row(row)
        position, label = next((position, cell) for position, cell in enumerate(cells) if cell)
        filled = [cell for cell in cells if cell]
        set_apart = records.lines[row] > records.lines[row - 1] + 1
        word = folded(label)
        if pc.any(pc.equal(records[:row].column(position), label)).as_py() and label[0].isalpha():
            break  # A category, such as "Total" beside "Dissolved".
        if (TOTAL.fullmatch(word) or STATISTIC.fullmatch(word)) and (row > 2 or set_apart):
            has_total = has_total or bool(TOTAL.fullmatch(word))
            if has_total or set_apart:
                certain = count
        elif position > 0 or len(filled) > min(2, width - 1) or any(map(is_value, filled)):
            break
        elif NOTE.match(label) or (len(filled) == 1 and len(label.split()) > 2):
            certain = count
        elif len(filled) > 1 and len(filled[1].split()) < 3:
            break
        elif set_apart and " " in filled[-1]:
            certain = count
    return certain
