"""Frames to CSV, quickly, and safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from ssel_dask.store import Folder
from ssel_dask.tables import spreadsheet_safe


class CsvWriter:
    """Frames with the same columns, one after another."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._started = False

    def write(self, frame: pd.DataFrame) -> None:
        if not self._started:
            header = io.StringIO()
            csv.writer(header).writerow(map(spreadsheet_safe, frame.columns))
            self._stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
            self._started = True
        if frame.empty:
            return
        columns = [_column(values) for _, values in frame.items()]
        texts = [column for column in columns if pa.types.is_large_string(column.type)]
        # Arrow quotes all text or none.
        quoted = any(pc.any(pc.match_substring_regex(pc.unique(text), r'[",\r\n]')).as_py() for text in texts)
        options = WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
        encoded = pa.BufferOutputStream()
        write_csv(pa.table(columns, names=[""] * len(columns)), encoded, options)
        self._stream.write(encoded.getvalue())


def write_frames(folder: Folder, name: str, frames: Iterable[pd.DataFrame]) -> None:
    with folder.writing(name) as stream:
        writer = CsvWriter(stream)
        for frame in frames:
            writer.write(frame)


def _column(values: pd.Series) -> pa.Array:
    if values.dtype == bool:
        return pc.if_else(pa.array(values.to_numpy()), "TRUE", "FALSE")
    if values.dtype.kind in "iuf":
        return pa.array(values.to_numpy(), from_pandas=True)
    codes, texts = values.factorize()
    safe = pa.array([spreadsheet_safe(text) for text in texts], pa.large_string())
    return safe.take(pa.array(codes, mask=codes < 0))
