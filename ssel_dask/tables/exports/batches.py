"""Tables with the same columns and different samples, as one table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Ints
from ssel_dask.errors import some
from ssel_dask.tables.cells.categories import case_has_meaning
from ssel_dask.tables.columns.keys import key_level
from ssel_dask.tables.columns.roles import all_names
from ssel_dask.tables.exports.sample_columns import cell_codes, count, first_rows, merged_unless_together
from ssel_dask.tables.exports.units import shared_units
from ssel_dask.tables.formats import sizes
from ssel_dask.tables.formats.blocks import concatenated
from ssel_dask.tables.formats.columns import Cells
from ssel_dask.tables.formats.table import Table, as_text

_COMMA_NUMBER = r"^[^\pL\d]*(?:\d{1,3}(?:\.\d{3})+(?:,\d+)?|\d*,\d+)(?:[^\d.,][^.]*)?$"


@dataclass
class Pooled(Table):
    batches: Sequence[Table] = field(kw_only=True)
    batch_of: Ints = field(kw_only=True)

    def take(self, rows: Ints) -> Table:
        return replace(
            self, cells_at=super().take(rows).cells_at, lines=self.lines[rows], batch_of=self.batch_of[rows]
        )

    def first_batch(self) -> Table:
        rows = self.take(np.flatnonzero(self.batch_of == (first := self.batch_of.min())))
        return replace(rows, source=self.batches[first].source)

    def place(self, row: int) -> str:
        batch = self.batches[self.batch_of[row]]
        return f"{batch.source}, {batch.line_word} {self.lines[row]}"


def pooled(batches: Sequence[Table], verbatim: Collection[str]) -> Table:
    """Their rows one after another. In the ``verbatim`` columns, a comma is never a decimal mark."""
    if len(batches) == 1:
        return batches[0]
    names = list(all_names(batches).known)
    own_names = [batch.index.find(names) for batch in batches]
    source = some(dict.fromkeys(batch.source for batch in batches), 3)
    sizes.check_shape(source, sum(map(len, batches)), len(names))
    marks = frozenset().union(*(batch.marks for batch in batches))
    with_commas = [batch.marks == {","} for batch in batches]
    # One column can have only one decimal mark.
    needs_points = any(with_commas) and ("." in marks or any(map(_has_typed_numbers, batches)))

    def cells_at(position: int) -> Cells:
        name, pieces = names[position], []
        for batch, own, has_commas in zip(batches, own_names, with_commas, strict=True):
            cells = batch.cells(own[name]) if name in own else pa.nulls(len(batch), pa.large_string())
            pieces.append(
                _with_points(cells) if needs_points and has_commas and name not in verbatim else cells
            )
        return concatenated(pieces)

    return Pooled(
        source,
        names,
        cells_at,
        np.concatenate([batch.lines for batch in batches]),
        batches[0].line_word,
        frozenset(".") if needs_points else marks,
        {name: twin for batch in batches for name, twin in batch.twins.items() if {name, twin} <= set(names)},
        batches[0].findings,
        units=shared_units(batches, own_names),
        batches=batches,
        batch_of=np.repeat(np.arange(len(batches)), [len(batch) for batch in batches]),
    )


def codes_across_batches(table: Table, name: str) -> Ints:
    """`cell_codes`, with one code for what batches spell differently, unless one batch tells them apart."""
    codes = cell_codes(table, name)
    if not isinstance(table, Pooled) or not count(codes):
        return codes
    filled = codes >= 0
    texts = as_text(table.cells(name).take(first_rows(codes))).to_pylist()
    keeps_case = case_has_meaning(texts)
    levels = pd.factorize(np.array([key_level(text, name, keeps_case) for text in texts], object))[0]
    return np.where(filled, merged_unless_together(codes[filled], levels, table.batch_of[filled])[codes], -1)


def _has_typed_numbers(table: Table) -> bool:
    return any(isinstance(table.cells(name), np.ndarray) for name in table.names)


def _with_points(cells: Cells) -> Cells:
    if isinstance(cells, np.ndarray | pa.DictionaryArray):
        return cells
    pointed = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(cells, _COMMA_NUMBER), pointed, cells)
