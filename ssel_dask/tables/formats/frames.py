"""A DataFrame as a table. The frame is only read."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.marks import marks_in
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.header import Wanted
from ssel_dask.tables.formats.records import HEAD_ROWS, Records
from ssel_dask.tables.formats.spreadsheet import unescaped
from ssel_dask.tables.formats.table import Cells, Table, as_text, cell_text, distinct_names
from ssel_dask.tables.formats.top_of_file import read_top

DEFAULT_KEYS = ("SampleID", "id")


def frame_table(
    frame: pd.DataFrame, source: str, wanted: Wanted, as_given: bool, first_row: int = 1
) -> Table:
    header = [str(name) for name in frame.columns]
    columns, has_fractions = _columns(frame, source)
    if not as_given:
        header = [unescaped(name.strip()) for name in header]
        for name in _index_names_to_use(frame, header, wanted):
            header.append(str(name))
            columns.append(_cells(_level(frame.index, name), source))
    texts = [as_text(cells[:HEAD_ROWS]) for cells in columns if not isinstance(cells, np.ndarray)]
    marks = marks_in(pa.concat_arrays(texts)) if texts else frozenset()
    names, twins = distinct_names(header)
    lines = first_row + np.arange(len(frame))
    return Table(
        source, names, columns.__getitem__, lines, "row", marks | {"."} if has_fractions else marks, twins
    )


def tidied(table: Table, wanted: Wanted) -> Table:
    """The table without the titles and units that ``pandas.read_csv`` leaves among the rows."""
    columns = [table.cells(name) for name in table.names]
    if not len(table) or not columns:
        return table
    if any(isinstance(cells, np.ndarray) and not pd.isna(cells[0]) for cells in columns):
        return table
    findings = Findings()
    head = _records(table.take(np.arange(min(len(table), HEAD_ROWS))))
    top = read_top(head, table.source, table.line_word, wanted, findings, "." in table.marks)
    return table if top.first_line == 1 else top.table(_records(table), findings, is_last=True)


def _records(table: Table) -> Records:
    rows = zip(*(table.text(name).fill_null("").to_pylist() for name in table.names), strict=True)
    return Records.from_rows([table.names, *rows], [0, *table.lines])


def without_empty_rows(table: Table, key: str) -> Table:
    rows = np.flatnonzero(_is_empty(table.cells(key)))
    for name in table.names:
        if not len(rows):
            return table
        rows = rows[_is_empty(table.cells(name).take(rows))]
    return table.take(np.delete(np.arange(len(table)), rows))


def _is_empty(cells: Cells) -> np.ndarray:
    return pd.isna(cells) if isinstance(cells, np.ndarray) else np.asarray(cells.is_null())


def _level(index: pd.Index, name: str) -> pd.Series:
    if isinstance(index, pd.MultiIndex):
        # Beside a gap, pandas would hand over whole numbers as floats.
        index = index.set_levels(index.levels[index.names.index(name)].astype(object), level=name)
    return index.get_level_values(name).to_series()


def _index_names_to_use(frame: pd.DataFrame, header: list[str], wanted: Wanted) -> list[str]:
    """A named index is a column only when it is the key or is asked for."""
    levels = [name for name in frame.index.names if name is not None and str(name) not in header]
    if not levels:
        return []
    offered = Names(map(str, levels))
    asked = [*DEFAULT_KEYS, *wanted(Names([*header, *offered.known]))]
    used = {name for each in asked for name in offered.like(each)}
    return [name for name in levels if str(name) in used]


def _columns(frame: pd.DataFrame, source: str) -> tuple[list[Cells], bool]:
    """Each column's cells, and whether a column of mixed objects holds a number with decimals."""
    positions_by_type: dict[object, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
        positions_by_type.setdefault(dtype if is_plain else "other", []).append(position)
    columns: dict[int, Cells] = {}
    has_fractions = False
    for position in positions_by_type.pop("other", []):
        series = frame.iloc[:, position]
        columns[position] = cells = _cells(series, source)
        if series.dtype == object and not isinstance(cells, np.ndarray):
            has_fractions = has_fractions or any(
                isinstance(value, float) and value % 1 > 0 for value in series
            )
    for positions in positions_by_type.values():
        # Taking 10,000 columns one by one is slow.
        columns.update(zip(positions, frame.take(positions, axis=1).to_numpy().T, strict=True))
    return [columns[position] for position in range(frame.shape[1])], has_fractions


def _cells(series: pd.Series, source: str) -> Cells:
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
    return pa.array([cell_text(value).strip() or None for value in values], pa.large_string())
