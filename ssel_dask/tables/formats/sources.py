"""From what the user gave, a frame, a path or several of them, to tables."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, TypeAlias

import pandas as pd

from ssel_dask.errors import InputError
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.delimited import read_delimited
from ssel_dask.tables.formats.files import opened, shown, unreadable_as_input_error
from ssel_dask.tables.formats.frames import frame_table, tidied
from ssel_dask.tables.formats.header import Wanted
from ssel_dask.tables.formats.parquet import read_parquet
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.formats.top_of_file import read_top
from ssel_dask.tables.formats.workbook import read_sheet

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Tables: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]

LONE_FRAME = "main"
EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]{0,6})?(\.(gz|bz2|xz|lzma|zst|lz4|zip))?$", re.IGNORECASE)
WITH_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#([^/]+)", re.IGNORECASE)
PARQUET_START = b"PAR1"
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def named_sources(tables: Any) -> dict[str, Source]:
    """Each dataset's name and where its table is."""
    if isinstance(tables, Mapping):
        named = {str(name): _checked(source) for name, source in tables.items()}
    else:
        named = {}
        for source in map(_checked, tables if isinstance(tables, list | tuple) else [tables]):
            name = LONE_FRAME if isinstance(source, pd.DataFrame) else _dataset_name(os.fspath(source))
            if name in named:
                raise InputError(
                    f"Two tables would both be the dataset {name!r}. "
                    "Rename one file, or in Python give a dict of dataset name to table."
                )
            named[name] = source
    if not named:
        raise InputError("No table was given. Give a file or a DataFrame.")
    return named


def _checked(source: Any) -> Source:
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        kind = f"{type(source).__module__}.{type(source).__name__}".removeprefix("builtins.")
        raise InputError(f"A table is a pandas DataFrame, a path or a URL, not {kind}.")
    return source


def _path_and_sheet(path: str) -> tuple[str, str | None]:
    match = WITH_SHEET.fullmatch(path)
    return (match[1], match[2]) if match else (path, None)


def _dataset_name(path: str) -> str:
    path, sheet = _path_and_sheet(path)
    return sheet or EXTENSIONS.sub("", os.path.basename(shown(path)), count=1)


def read_table(name: str, source: Source, wanted: Wanted, as_given: bool) -> Table:
    (table,) = read_blocks(name, source, wanted, as_given, whole=True)
    return table


def read_blocks(name: str, source: Source, wanted: Wanted, as_given: bool, whole: bool) -> Iterator[Table]:
    """At least one block of rows. Unless ``whole``, blocks have a fixed size that bounds the memory used."""
    if isinstance(source, pd.DataFrame):
        label = "The table" if name == LONE_FRAME else f"Table {name!r}"
        limits.check_shape(label, len(source) if whole else 0, source.shape[1])
        table = frame_table(source, label, wanted, as_given)
        yield table if as_given else tidied(table, wanted)
        return
    path, sheet = _path_and_sheet(os.fspath(source))
    with opened(path) as stream, unreadable_as_input_error(shown(path)):
        yield from _file_blocks(stream, shown(path), sheet, wanted, whole)


def _file_blocks(
    stream: IO[bytes], source: str, sheet: str | None, wanted: Wanted, whole: bool
) -> Iterator[Table]:
    # The first bytes decide, since instruments write text into files that they call .xls.
    start = stream.read(4)
    stream.seek(0)
    findings = Findings()
    if start == PARQUET_START:
        row = 1
        for frame in read_parquet(stream, source, whole):
            yield frame_table(frame, source, wanted, as_given=False, first_row=row)
            row += len(frame)
    elif start in WORKBOOK_STARTS:
        found = read_sheet(stream, source, sheet, wanted)
        source = f"{source}#{found.name}"
        top = read_top(found.records, source, "row", wanted, findings, found.has_fractions)
        yield top.table(found.records, findings, is_last=True)
    else:
        yield from _text_blocks(read_delimited(stream, source, findings), source, wanted, whole, findings)


def _text_blocks(
    blocks: Iterator[Records], source: str, wanted: Wanted, whole: bool, findings: Findings
) -> Iterator[Table]:
    held = [next(filter(len, blocks), Records.from_rows([], []))]
    top = read_top(held[0], source, "line", wanted, findings, has_fractions=False)
    rows = len(held[0])
    for block in filter(len, blocks):
        held.append(block)
        rows += len(block)
        if whole:
            limits.check_shape(source, rows, len(top.names))
        elif len(held) > 2:
            # The last two blocks stay together, so that a footer is seen whole.
            yield top.table(held.pop(0), Findings(), is_last=False)
    limits.check_shape(source, rows if whole else 0, len(top.names))
    held = [Records.joined(held)]  # Frees the blocks while the table is in use.
    yield top.table(held[0], findings, is_last=True)
