"""From what the user gave, a frame, a path or several of them, to tables."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa

from ssel_dask.errors import InputError
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import parquet, sizes
from ssel_dask.tables.formats.blocks import TextBlock, arrow_block, frame_block, stacked
from ssel_dask.tables.formats.delimited import read_delimited
from ssel_dask.tables.formats.files import files_in, is_glob, opened, shown, unreadable_as_input_error
from ssel_dask.tables.formats.frames import as_records, block_table, tidied
from ssel_dask.tables.formats.header import Wanted
from ssel_dask.tables.formats.parquet import ParquetPart, Parts, parquet_parts
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.sdf import is_sdf, read_sdf
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.formats.top_of_file import read_top
from ssel_dask.tables.formats.transposed import is_transposed, transposed
from ssel_dask.tables.formats.workbook import read_sheet

Source: TypeAlias = pd.DataFrame | pa.Table | str | os.PathLike[str] | Parts | ParquetPart
"""Or a Dask dataframe, which this layer knows only by its methods."""
Tables: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]

LONE_FRAME = "main"
EXTENSIONS = re.compile(r"(?<=.)(\.[a-z][a-z0-9]{0,6})?(\.(gz|bz2|xz|lzma|zst|lz4|zip))?$", re.IGNORECASE)
WITH_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#([^/]+)", re.IGNORECASE)
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def named_sources(tables: Any) -> list[tuple[str, Source]]:
    """Each table's name, and where it is. A glob of files that are not Parquet gives a table for each."""
    if isinstance(tables, Mapping):
        named = [(str(name), each) for name, source in tables.items() for each in _expanded(source)]
    else:
        sources = tables if isinstance(tables, list | tuple) else [tables]
        named = [(_dataset_name(each), each) for source in sources for each in _expanded(source)]
    if not named:
        raise InputError("No table was given. Give a file or a DataFrame.")
    return named


def path_of(source: Source) -> str | None:
    """None for a table in memory."""
    if isinstance(source, Parts | ParquetPart):
        return source.path if isinstance(source, Parts) else source.source
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _is_dask_frame(source: Any) -> bool:
    return all(hasattr(type(source), name) for name in ("map_partitions", "partitions", "iterrows"))


def _expanded(source: Any) -> list[Source]:
    if isinstance(source, str | os.PathLike):
        with unreadable_as_input_error(shown(path := os.fspath(source))):
            return list(files_in(path)) if is_glob(path) and not parquet_parts(path) else [source]
    if isinstance(source, pd.DataFrame | pa.Table | Parts | ParquetPart) or _is_dask_frame(source):
        return [source]
    if isinstance(source, pa.RecordBatch):
        return [pa.table(source)]
    kind = f"{type(source).__module__}.{type(source).__name__}".removeprefix("builtins.")
    raise InputError(f"A table is a pandas or Dask dataframe, an Arrow table, a path or a URL, not {kind}.")


def _path_and_sheet(path: str) -> tuple[str, str | None]:
    match = WITH_SHEET.fullmatch(path)
    return (match[1], match[2]) if match else (path, None)


def _dataset_name(source: Source) -> str:
    if (path := path_of(source)) is None:
        return LONE_FRAME
    path, sheet = _path_and_sheet(path)
    # A glob is named after its folder.
    names = [name for name in re.split(r"[/\\]", shown(path).split("*")[0] + "*" * ("*" in path)) if name]
    name = next((name for name in reversed(names) if "*" not in name and name.strip(".")), LONE_FRAME)
    return sheet or EXTENSIONS.sub("", name, count=1)


def read_table(name: str, source: Source, wanted: Wanted, as_given: bool, transposed: bool = False) -> Table:
    (table,) = read_blocks(name, source, wanted, as_given, whole=True, transposed=transposed)
    return table


def read_blocks(
    name: str, source: Source, wanted: Wanted, as_given: bool, whole: bool, transposed: bool = False
) -> Iterator[Table]:
    """At least one block of rows. Unless ``whole``, blocks have a fixed size that bounds the memory used.

    With ``transposed``, the table has a column for each sample unless its header shows otherwise.
    """
    if (path := path_of(source)) is None:
        label = "The table" if name == LONE_FRAME else f"Table {name!r}"
        return _Reader(label, wanted, whole, transposed).from_memory(source, as_given)
    path, sheet = _path_and_sheet(path)
    reader = _Reader(shown(path), wanted, whole, transposed)
    if isinstance(source, ParquetPart):
        return reader.from_parts([source], Parts(path))
    if not sheet and (parts := parquet_parts(path)):
        return reader.from_parts(parts, source if isinstance(source, Parts) else Parts(path))
    return reader.from_file(path, sheet)


@dataclass
class _Reader:
    source: str
    wanted: Wanted
    whole: bool
    may_be_transposed: bool

    def from_memory(self, given: Any, as_given: bool) -> Iterator[Table]:
        blocks: Iterable[TextBlock]
        sizes.check_shape(self.source, 0, len(given.columns))
        if isinstance(given, pa.Table):
            blocks = [arrow_block([given], self.source)]
        elif isinstance(given, pd.DataFrame):
            is_unnamed = (
                self.may_be_transposed and given.index.names == [None] and given.index.dtype.kind == "O"
            )
            blocks = [frame_block(given.rename_axis("index") if is_unnamed else given, self.source)]
        elif self.whole:
            blocks = given.map_partitions(
                partial(_compacted, source=self.source), meta=(None, object)
            ).compute()
        else:
            blocks = (frame_block(part.compute(), self.source) for part in given.partitions)
        for number, table in enumerate(self._from_blocks(blocks, as_given=as_given)):
            yield table if as_given or number else tidied(table, self.wanted)

    def from_parts(self, parts: list[ParquetPart], given: Parts) -> Iterator[Table]:
        sizes.check_shape(self.source, sum(part.rows for part in parts) * self.whole, len(parts[0].columns))
        if self.whole:
            blocks = given.map(parquet.read_part, parts)
        else:
            blocks = chain.from_iterable(map(parquet.stream_part, parts))
        return self._from_blocks(blocks, parts[0].first_row)

    def _from_blocks(
        self, blocks: Iterable[TextBlock], row: int = 1, as_given: bool = False
    ) -> Iterator[Table]:
        for block in [stacked(list(blocks))] if self.whole or self.may_be_transposed else blocks:
            sizes.check_shape(self.source, block.length * self.whole, len(block.header))
            if self.may_be_transposed:
                names, columns = [*block.index, *block.header], [*block.index.values(), *block.columns]
                written = replace(block, header=names, columns=columns, index={})
                records = as_records(block_table(written, self.source, self.wanted, as_given=False))
                if is_transposed(records, self.wanted):
                    yield from self._from_records(iter([records]), "row", Findings(), has_fractions=True)
                    return
            yield block_table(block, self.source, self.wanted, as_given, row)
            row += block.length

    def from_file(self, path: str, sheet: str | None) -> Iterator[Table]:
        with opened(path) as stream, unreadable_as_input_error(self.source):
            yield from self._from_stream(stream, sheet)

    def _from_stream(self, stream: IO[bytes], sheet: str | None) -> Iterator[Table]:
        # The first bytes decide, since instruments write text into files that they call .xls.
        start, findings = stream.read(1000), Findings()
        stream.seek(0)
        if start.startswith(parquet.START):
            return self._from_blocks(parquet.read_parquet(stream, self.source, self.whole))
        if start.startswith(WORKBOOK_STARTS):
            found = read_sheet(stream, self.source, sheet, self.wanted, self.may_be_transposed)
            reader = replace(self, source=f"{self.source}#{found.name}")
            return reader._from_records(iter([found.records]), "row", findings, found.has_fractions)
        if is_sdf(start, self.source):
            return iter([read_sdf(stream, self.source)])
        return self._from_records(read_delimited(stream, self.source, findings), "line", findings)

    def _from_records(
        self, blocks: Iterator[Records], line_word: str, findings: Findings, has_fractions: bool = False
    ) -> Iterator[Table]:
        source, blocks = self.source, filter(len, blocks)
        held = [next(blocks, Records.from_rows([], []))]
        if self.may_be_transposed and is_transposed(held[0], self.wanted):
            held, line_word = [transposed(Records.joined([*held, *blocks]), self.wanted)], "sample column"
            findings.note("Read with a column for each sample", source)
        top = read_top(held[0], source, line_word, self.wanted, findings, has_fractions)
        rows, cells = len(held[0]), len(held[0].cells)
        for block in blocks:
            held.append(block)
            rows, cells = rows + len(block), cells + len(block.cells)
            if self.whole:
                sizes.check_shape(source, rows, len(top.names), cells)
            elif len(held) > 2:
                # The last two blocks stay together, so that a footer is seen whole.
                yield top.table(held.pop(0), Findings(), is_last=False)
        sizes.check_shape(source, rows * self.whole, len(top.names), cells * self.whole)
        held = [Records.joined(held)]  # Frees the blocks, and then their copy, while the table is in use.
        yield top.table(held.pop(), findings, is_last=True)


def _compacted(frame: pd.DataFrame, source: str) -> pd.Series:
    """A partition's filled cells, in the form that Dask gathers."""
    return pd.Series([frame_block(frame, source).compact()], dtype=object)
