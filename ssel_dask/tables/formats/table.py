"""Named columns of cells that are not yet interpreted. Every file format is read into this."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Ints, Mask
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.marks import marks_by_row
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.columns import Cells, FilledColumns, filled_cells

__all__ = ["UNNAMED", "Cells", "Table", "as_text", "cell_text", "distinct_names", "distinct_texts"]

UNNAMED = "Unnamed: "


@dataclass
class Table:
    source: str
    """What messages call it."""
    names: list[str]
    cells_at: Callable[[int], Cells]
    lines: Ints
    """Where the user finds each row."""
    line_word: str
    marks: frozenset[str]
    """The decimal marks that its first rows show."""
    twins: dict[str, str] = field(default_factory=dict)
    """For a name that heads two columns, the name given to the second."""
    findings: Findings = field(default_factory=Findings)
    units: dict[str, str] = field(default_factory=dict)
    """The units that a row of the header gives, as they are written."""
    limit_rows: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each row of the header that gives limits, by its label, each column's."""
    smiles: str = ""
    """The column that an SD file's structures were written into."""
    listed: list[str] = field(default_factory=list)
    """In a later table that was found to list results, its columns of names and of values."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def index(self) -> Names:
        return Names(self.names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def row_marks(self) -> dict[str, Mask]:
        """For each decimal mark, the rows that show it."""
        columns = map(self.cells, self.names)
        return marks_by_row(
            (as_text(each) for each in columns if not isinstance(each, np.ndarray)), len(self)
        )

    def cells(self, name: str) -> Cells:
        return self.cells_at(self._positions[name])

    def text(self, name: str) -> pa.Array:
        return as_text(self.cells(name))

    def take(self, rows: Ints) -> "Table":
        return self._with_cells(lambda position: self.cells_at(position).take(rows), self.lines[rows])

    def _with_cells(self, cells_at: Callable[[int], Cells], lines: Ints) -> "Table":
        """Indexing thousands of names again for each column would take longer than reading them."""
        table = replace(self, cells_at=cells_at, lines=lines)
        table.index, table._positions = self.index, self._positions
        return table

    def _filled(self, position: int) -> tuple[Ints, Cells]:
        if isinstance(self.cells_at, FilledColumns):
            return self.cells_at.filled(position)
        return filled_cells(self.cells_at(position))

    def filled_cells(self, name: str) -> Cells:
        return self._filled(self._positions[name])[1]

    def filled(self, name: str) -> tuple[Ints, "Table"]:
        """The rows in which the column is not empty, and the table of just those."""
        own = self._positions[name]
        rows, cells = self._filled(own)
        others = self.take(rows)
        others.index, others._positions = self.index, self._positions
        return rows, others._with_cells(lambda at: cells if at == own else others.cells_at(at), others.lines)

    def without(self, columns: Collection[str]) -> "Table":
        names = [name for name in self.names if name not in columns]
        if isinstance(whole := self.cells_at, FilledColumns):
            kept = [whole.columns[self._positions[name]] for name in names]
            return replace(self, names=names, cells_at=FilledColumns(len(self), kept))
        return replace(self, names=names, cells_at=lambda position: self.cells(names[position]))

    def changed(self, changes: Sequence[tuple[str, Callable[[Cells], Cells]]]) -> "Table":
        """Each change is made to its column's cells, in turn, when those are read."""
        if not changes:
            return self
        by_name: dict[str, list[Callable[[Cells], Cells]]] = {}
        for name, change in changes:
            by_name.setdefault(name, []).append(change)

        def cells_at(position: int) -> Cells:
            own = by_name.get(self.names[position], [])
            return reduce(lambda cells, change: change(cells), own, self.cells_at(position))

        return self._with_cells(cells_at, self.lines)

    def first_batch(self) -> "Table":
        """The rows of the earliest of the tables that it was pooled from."""
        return self

    def place(self, row: int) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}"

    def fault(self, name: str, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}, column {name!r}: {problem}")

    def refuse_twins(self, used: Collection[str]) -> None:
        """Refuse to choose between two columns of one name."""
        for name, twin in self.twins.items():
            if name in used and twin not in used:
                raise InputError(
                    f"{self.source}: columns {self._positions[name] + 1} and {self._positions[twin] + 1} "
                    f"are both named {name!r}. Rename or remove one."
                )


def distinct_names(header: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Names for blank and repeated headings, as pandas gives them, and the ``twins`` among them."""
    names: dict[str, None] = {}
    twins: dict[str, str] = {}
    copies: dict[str, int] = {}
    given = set(header)
    for position, heading in enumerate(header):
        name = stem = heading or f"{UNNAMED}{position}"
        while name in names or (name != heading and name in given):
            copies[stem] = copies.get(stem, 0) + 1
            name = f"{stem}.{copies[stem]}"
        if heading and name != heading:
            twins.setdefault(heading, name)
        names[name] = None
    return list(names), twins


def cell_text(value: object) -> str:
    """A typed cell as the text that reads back to the same value. 7.0 is ``7``."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        number = float(value)
        return "" if number != number else repr(number).removesuffix(".0")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_text(cells: Cells) -> pa.Array:
    if not isinstance(cells, np.ndarray):
        return cells.cast(pa.large_string())
    if cells.dtype.kind in "iu":
        return pa.array(cells).cast(pa.large_string())
    # Arrow writes numbers of everyday size as Python does, and far sooner.
    if cells.dtype == float and not (((np.abs(cells) < 1e-4) & (cells != 0)) | (np.abs(cells) >= 1e9)).any():
        return pa.array(cells, from_pandas=True).cast(pa.large_string())
    return pa.array([cell_text(value) or None for value in cells.tolist()], pa.large_string())


def distinct_texts(text: pa.Array) -> tuple[list[str], Ints]:
    """The distinct texts in order of appearance, and each cell's position among them. Empty is ``""``."""
    encoded = text.fill_null("").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
