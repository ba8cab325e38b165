"""Predictions for new rows, streamed to the file that the user named."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO

import pandas as pd
import pyarrow as pa

from ssel_dask.errors import InputError
from ssel_dask.products.csv_writer import CsvWriter
from ssel_dask.store import folder_at
from ssel_dask.store.folders import STORE

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".tsv", ".json", ".gz", ".bz2", ".xz", ".zip", ".zst")


def save_predictions(chunks: Iterable[pd.DataFrame], out: str, sources: Sequence[str]) -> tuple[int, int]:
    """The file appears only when it is whole. Returns the number of rows, and of those that extrapolate."""
    counts, out = [0, 0], os.path.expanduser(out)

    def counted() -> Iterator[pd.DataFrame]:
        for chunk in chunks:
            counts[0] += len(chunk)
            counts[1] += int(chunk["extrapolating"].sum())
            yield chunk

    with ExitStack() as stack:
        if out == "-":
            stream: IO[bytes] = sys.stdout.buffer
        elif os.path.exists(out) and not os.path.isfile(out) and not os.path.isdir(out):
            stream = stack.enter_context(open(out, "wb"))  # A pipe or device must not be renamed over.
        else:
            _check_destination(out, sources)
            parent, name = os.path.split(out if "://" in out else os.path.realpath(out))
            folder = folder_at(parent)
            folder.create()
            stream = stack.enter_context(folder.writing(name))
        if out.lower().endswith(".parquet"):
            _write_parquet(stream, counted())
        else:
            writer = CsvWriter(stream)
            for chunk in counted():
                writer.write(chunk)
    return counts[0], counts[1]


def _check_destination(out: str, sources: Sequence[str]) -> None:
    path = PurePosixPath(out)
    if "://" in out:
        folder_at(out)  # Refuses credentials, before any message or object name can hold them.
    bucket = "://" in out and len(path.parts) < 3
    if os.path.isdir(out) or out.endswith("/") or bucket or STORE in path.parts:
        raise InputError(f"--out {out} is a folder, or inside a store. Give a file such as predicted.csv.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Predictions cannot be written as {path.suffix}. End --out with .csv or .parquet.")
    for source in sources:
        if source == out or (
            os.path.exists(out) and os.path.exists(source) and os.path.samefile(out, source)
        ):
            raise InputError(f"--out {out} is the input table, which would be lost. Name another file.")


def _write_parquet(stream: IO[bytes], chunks: Iterator[pd.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    with ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
