"""Writing a table as CSV or Parquet, in pieces that other processes may have serialised."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO, TypeAlias

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from ssel_dask.products.csv_writer import CsvText, csv_text
from ssel_dask.store import Folder

Serialised: TypeAlias = CsvText | pa.Table


def is_parquet(name: str) -> bool:
    return name.lower().rstrip("/\\").endswith(".parquet")


def serialised(frame: pd.DataFrame, parquet: bool) -> Serialised:
    """The costly half of writing."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) if parquet else csv_text(frame)


class TableWriter:
    """Pieces with the same columns, one after another."""

    def __init__(self, stream: IO[bytes], parquet: bool) -> None:
        self._stream, self._is_parquet = stream, parquet
        self._parquet: ParquetWriter | None = None
        self._started = False

    def write(self, piece: pd.DataFrame | Serialised) -> None:
        piece = serialised(piece, self._is_parquet) if isinstance(piece, pd.DataFrame) else piece
        if isinstance(piece, CsvText):
            if not self._started:
                self._stream.write(piece.header)
            self._stream.write(piece.rows)
        else:
            # A dictionary of predictions would be as long as the column, and takes most of the time.
            texts = [field.name for field in piece.schema if not pa.types.is_floating(field.type)]
            self._parquet = self._parquet or ParquetWriter(self._stream, piece.schema, use_dictionary=texts)
            self._parquet.write_table(piece.cast(self._parquet.schema))
        self._started = True

    def append(self, source: IO[bytes]) -> None:
        """Another file of this table."""
        if self._is_parquet:
            file = ParquetFile(source)
            for group in range(file.num_row_groups):
                self.write(file.read_row_group(group))
        else:
            header = source.readline()
            while header.count(b'"') % 2:  # A quoted name may hold a line break.
                header += source.readline()
            if not self._started:
                self._stream.write(header)
            shutil.copyfileobj(source, self._stream)
            self._started = True

    def close(self) -> None:
        if self._parquet:
            self._parquet.close()


@contextmanager
def writing_table(folder: Folder, name: str) -> Iterator[TableWriter]:
    with folder.writing(name) as stream, closing(TableWriter(stream, is_parquet(name))) as writer:
        yield writer


def write_frames(folder: Folder, name: str, frames: Iterable[pd.DataFrame | Serialised]) -> None:
    with writing_table(folder, name) as writer:
        for frame in frames:
            writer.write(frame)
