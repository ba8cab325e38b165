"""Typed columns as a table."""

import numpy as np
import pyarrow as pa

from ssel_dask.tables.cells.marks import marks_in
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.blocks import TextBlock
from ssel_dask.tables.formats.columns import FilledColumns, is_empty
from ssel_dask.tables.formats.header import DEFAULT_KEYS, Wanted
from ssel_dask.tables.formats.records import HEAD_ROWS, Records
from ssel_dask.tables.formats.spreadsheet import unescaped
from ssel_dask.tables.formats.table import Table, as_text, distinct_names
from ssel_dask.tables.formats.top_of_file import read_top

__all__ = ["DEFAULT_KEYS", "as_records", "block_table", "tidied", "without_empty_rows"]


def block_table(block: TextBlock, source: str, wanted: Wanted, as_given: bool, first_row: int = 1) -> Table:
    header, columns = block.header, block.columns
    if not as_given:
        header = [unescaped(name.strip()) for name in header]
        levels = _index_names_to_use(list(block.index), header, wanted)
        header, columns = [*header, *levels], [*columns, *(block.index[name] for name in levels)]
    texts = [as_text(cells[:HEAD_ROWS]) for _, cells in columns if not isinstance(cells, np.ndarray)]
    marks = marks_in(pa.concat_arrays(texts)) if texts else frozenset()
    names, twins = distinct_names(header)
    return Table(
        source,
        names,
        FilledColumns(block.length, columns),
        first_row + np.arange(block.length),
        "row",
        marks | {"."} if block.has_fractions else marks,
        twins,
    )


def _index_names_to_use(levels: list[str], header: list[str], wanted: Wanted) -> list[str]:
    """A named index is a column only when it is the key or is asked for."""
    if not (levels := [name for name in levels if name not in header]):
        return []
    offered = Names(levels)
    asked = [*DEFAULT_KEYS, *wanted(Names([*header, *levels]))]
    used = {name for each in asked for name in offered.like(each)}
    return [name for name in levels if name in used]


def tidied(table: Table, wanted: Wanted) -> Table:
    """The table without the titles and units that ``pandas.read_csv`` leaves among the rows."""
    if not len(table) or not table.names:
        return table
    if any(
        isinstance(cells, np.ndarray) and not is_empty(cells[:1])[0]
        for cells in map(table.cells, table.names)
    ):
        return table
    findings = Findings()
    head = as_records(table.take(np.arange(min(len(table), HEAD_ROWS))))
    top = read_top(head, table.source, table.line_word, wanted, findings, "." in table.marks)
    return table if top.first_line == 1 else top.table(as_records(table), findings, is_last=True)


def as_records(table: Table) -> Records:
    rows = zip(*(table.text(name).fill_null("").to_pylist() for name in table.names), strict=True)
    return Records.from_rows([table.names, *rows], [0, *table.lines])


def without_empty_rows(table: Table, key: str) -> Table:
    rows = np.flatnonzero(is_empty(table.cells(key)))
    for name in table.names:
        if not len(rows):
            return table
        rows = rows[is_empty(table.cells(name).take(rows))]
    return table.take(np.delete(np.arange(len(table)), rows))
