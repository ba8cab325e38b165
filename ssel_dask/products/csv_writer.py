"""Frames to CSV, quickly, and safe to open in a spreadsheet."""

import csv
import io
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from ssel_dask.tables import spreadsheet_safe
from ssel_dask.tables.formats.spreadsheet import FORMULA_STARTS


class CsvText(NamedTuple):
    header: bytes
    rows: bytes


def csv_text(frame: pd.DataFrame) -> CsvText:
    names = io.StringIO()
    csv.writer(names).writerow(map(spreadsheet_safe, frame.columns))
    header = names.getvalue().removesuffix("\r\n").encode() + b"\n"
    if frame.empty:
        return CsvText(header, b"")
    columns = [_column(values) for _, values in frame.items()]
    texts = [column for column in columns if pa.types.is_large_string(column.type)]
    # Arrow quotes all text or none.
    quoted = any(pc.any(pc.match_substring_regex(pc.unique(text), r'[",\r\n]')).as_py() for text in texts)
    options = WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    rows = pa.BufferOutputStream()
    write_csv(pa.table(columns, names=[""] * len(columns)), rows, options)
    return CsvText(header, rows.getvalue().to_pybytes())


def _column(values: pd.Series) -> pa.Array:
    if values.dtype == bool:
        return pc.if_else(pa.array(values.to_numpy()), "TRUE", "FALSE")
    if values.dtype.kind in "iuf":
        return pa.array(values, from_pandas=True)
    codes, distinct = values.astype("string").factorize()
    texts = pa.array(distinct.array).cast(pa.large_string())
    if pc.any(pc.is_in(pc.utf8_slice_codeunits(texts, 0, 1), pa.array(FORMULA_STARTS))).as_py():
        texts = pa.array(map(spreadsheet_safe, distinct), pa.large_string())
    return texts.take(pa.array(codes, mask=codes < 0))
