"""Typed columns, from a DataFrame or from Arrow, and the table that one or several such blocks make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.formats.columns import Cells, Filled, FilledColumns, filled_cells, trimmed
from ssel_dask.tables.formats.table import as_text, cell_text


@dataclass
class TextBlock:
    length: int
    header: list[str]
    columns: list[Filled]
    index: dict[str, Filled] = field(default_factory=dict)
    """The named levels of pandas's index."""
    has_fractions: bool = False
    """Whether a column of text was made of true numbers with decimals, and so has points."""

    def compact(self) -> "TextBlock":
        """Without its empty cells."""
        whole = FilledColumns(self.length, self.columns)
        columns = (whole.filled(position) for position in range(len(self.columns)))
        return replace(
            self, columns=[(None if len(rows) == self.length else rows, cells) for rows, cells in columns]
        )


def frame_block(frame: pd.DataFrame, source: str) -> TextBlock:
    """The frame is only read."""
    positions_by_type: dict[object, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
        positions_by_type.setdefault(dtype if is_plain else "other", []).append(position)
    columns: dict[int, Cells] = {}
    has_fractions = False
    for position in positions_by_type.pop("other", []):
        series = frame.iloc[:, position]
        columns[position] = cells = _cells(series, source)
        if series.dtype == object and not isinstance(cells, np.ndarray) and not has_fractions:
            has_fractions = any(isinstance(value, float) and value % 1 > 0 for value in series)
    for positions in positions_by_type.values():
        # Taking 10,000 columns one by one is slow.
        columns.update(zip(positions, frame.take(positions, axis=1).to_numpy().T, strict=True))
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return TextBlock(
        len(frame),
        [str(name) for name in frame.columns],
        [(None, columns[position]) for position in range(frame.shape[1])],
        {str(name): (None, _cells(_level(frame.index, name), source)) for name in levels},
        has_fractions,
    )


def _level(index: pd.Index, name: str) -> pd.Series:
    if isinstance(index, pd.MultiIndex):
        # Beside a gap, pandas would hand over whole numbers as floats.
        index = index.set_levels(index.levels[index.names.index(name)].astype(object), level=name)
    return index.get_level_values(name).to_series()


def _cells(series: pd.Series, source: str) -> Cells:
    if series.dtype != "category" and pd.api.types.infer_dtype(series) == "string":
        return _or_null(trimmed(pa.chunked_array(pa.array(series, from_pandas=True)).combine_chunks()))
    # As floats, long whole-number keys with gaps would lose digits.
    if series.dtype == object and not any(map(_is_long_integer, series)):
        series = series.infer_objects()
    kind = series.dtype.kind
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        indices, categories = pa.array(codes, mask=codes < 0), _text(series.cat.categories)
        if series.cat.ordered and not categories.null_count:
            return pa.DictionaryArray.from_arrays(indices, categories, ordered=True)
        return categories.take(indices).dictionary_encode()
    if kind == "c":
        raise InputError(f"{source}, column {series.name!r}: Complex data not supported. Give real numbers.")
    if kind == "M":
        return pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    if kind == "m":
        return (series / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if kind in "iub" and not series.hasnans:
        return np.asarray(series)
    if kind == "f":
        return series.to_numpy(float, na_value=np.nan)
    return _text(series.astype(object))


def _is_long_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and abs(int(value)) > 2**53


def _text(values: Iterable[object]) -> pa.Array:
    return _or_null(trimmed(pa.array(map(cell_text, values), pa.large_string())))


def _or_null(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text)


def arrow_block(
    tables: Iterable[pa.Table], source: str, start: int = 0, total: int | None = None
) -> TextBlock:
    """From tables of the same rows and different columns. They are rows ``start`` onwards of ``total``."""
    block, indexes = TextBlock(0, [], []), list[str | dict]()
    for table in tables:
        block.length, indexes = len(table), indexes or _pandas_indexes(table.schema)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in indexes:
                block.header.append(name)
                block.columns.append(_filled(column, source))
                block.has_fractions |= pa.types.is_decimal(column.type) and column.type.scale > 0
            elif not name.startswith("__"):
                block.index[name] = _filled(column, source)
    # pandas stores an evenly spaced index as three numbers.
    for index in (each for each in indexes if isinstance(each, dict) and each["name"] is not None):
        steps = range(index["start"], index["stop"], index["step"])
        if len(steps) == (total or block.length):
            block.index[str(index["name"])] = None, np.array(steps[start : start + block.length], int)
    return block


def _pandas_indexes(schema: pa.Schema) -> list[str | dict]:
    return list((schema.pandas_metadata or {}).get("index_columns", [])) or [""]


def _filled(column: pa.ChunkedArray, source: str) -> Filled:
    rows = None
    if pa.types.is_string(column.type) or column.type in (pa.large_string(), pa.string_view()):
        column = column.cast(pa.large_string())
    if column.null_count:
        rows = pc.indices_nonzero(column.is_valid()).to_numpy().astype(np.int32)
        column = column.take(rows)
    if pa.types.is_floating(column.type) or pa.types.is_null(column.type):
        cells = column.cast(pa.float64()).to_numpy()
    elif column.type == pa.large_string():
        cells = _or_null(trimmed(column.combine_chunks()))
    else:
        cells = _cells(column.to_pandas(), source)
    if rows is None:
        return None, cells
    kept, cells = filled_cells(cells)
    return rows[kept], _with_room_for_gaps(cells)


def _with_room_for_gaps(cells: Cells) -> Cells:
    return as_text(cells) if isinstance(cells, np.ndarray) and cells.dtype.kind in "iub" else cells


def stacked(blocks: Sequence[TextBlock]) -> TextBlock:
    """Their rows one after another. A column that a block lacks is empty there."""
    if len(blocks) == 1:
        return blocks[0]
    *starts, length = accumulate((block.length for block in blocks), initial=0)

    def stack(named: Sequence[dict[str, Filled]], name: str) -> Filled:
        pieces = [(start, *each[name]) for start, each in zip(starts, named, strict=True) if name in each]
        pieces = [piece for piece in pieces if len(piece[2])] or pieces[:1]
        cells = concatenated([cells for _, _, cells in pieces])
        if len(cells) == length:
            return None, cells
        rows = np.concatenate(
            [start + (np.arange(len(own)) if at is None else at) for start, at, own in pieces]
        )
        kept, cells = filled_cells(cells)
        return rows[kept], _with_room_for_gaps(cells)

    columns = [dict(zip(block.header, block.columns, strict=True)) for block in blocks]
    indexes = [block.index for block in blocks]
    header = list(dict.fromkeys(name for block in blocks for name in block.header))
    return TextBlock(
        length,
        header,
        [stack(columns, name) for name in header],
        {name: stack(indexes, name) for name in blocks[0].index},
        any(block.has_fractions for block in blocks),
    )


def concatenated(pieces: Sequence[Cells]) -> Cells:
    """Cells of different kinds become text."""
    kinds = {cells.dtype.kind if isinstance(cells, np.ndarray) else cells.type for cells in pieces}
    if all(isinstance(cells, np.ndarray) for cells in pieces):
        if len(kinds) == 1 or kinds == {"f", "i"}:
            return np.concatenate(pieces)
    elif len(kinds) == 1:
        return pa.concat_arrays(pieces)
    text = pa.concat_arrays([as_text(cells) for cells in pieces])
    return text.dictionary_encode() if any(isinstance(each, pa.DictionaryArray) for each in pieces) else text
