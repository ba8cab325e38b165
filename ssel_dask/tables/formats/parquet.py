"""Parquet: one file, or a folder or glob of parts that tasks can read one each."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import IO, Any
from urllib.parse import unquote

import fsspec
import pyarrow as pa

from ssel_dask.tables.formats import sizes
from ssel_dask.tables.formats.blocks import TextBlock, arrow_block
from ssel_dask.tables.formats.files import files_in, shown, unreadable_as_input_error

START = b"PAR1"
BLOCK_CELLS = 1_000_000
CELLS_AT_ONCE = 16 * BLOCK_CELLS
"""Arrow gives an empty cell as much memory as a full one, so a wide file is read some columns at a time."""
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetPart:
    """A range of one file's rows."""

    path: str
    start: int
    stop: int
    first_row: int
    """Its first row's number in the whole table, from 1."""
    source: str
    """What messages call the whole table."""
    columns: tuple[str, ...]
    partition: tuple[tuple[str, str], ...] = ()
    """The columns that the names of its folders give, as in ``year=2024``."""

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def pieces(self, rows: int) -> list["ParquetPart"]:
        """Of at most this many rows each."""
        return [
            replace(
                self,
                start=start,
                stop=min(start + rows, self.stop),
                first_row=self.first_row + start - self.start,
            )
            for start in range(self.start, max(self.stop, self.start + 1), rows)
        ]


@dataclass(frozen=True)
class Parts:
    """A Parquet table whose parts are read by ``map``, which may hand them to a cluster."""

    path: str
    map: Callable[[Callable[[ParquetPart], TextBlock], list[ParquetPart]], Iterable[TextBlock]] = map


def parquet_parts(path: str | os.PathLike[str]) -> list[ParquetPart] | None:
    """A part for each row group. None unless the path is Parquet that can be read where it lies."""
    path, source = os.fspath(path), shown(os.fspath(path))
    parts: list[ParquetPart] = []
    with unreadable_as_input_error(source):
        files = files_in(path)
        for file, inner_path in files.items():
            with _open(file) as stream:
                if stream.read(len(START)) != START:
                    if file.endswith(".parquet") and len(files) > 1:
                        raise ValueError(f"its part {inner_path} is not Parquet")
                    continue
                metadata = _file(stream).metadata
            pairs = (folder.split("=", 1) for folder in inner_path.split("/")[:-1] if "=" in folder)
            own = metadata.schema.to_arrow_schema().names
            partition = tuple((name, unquote(value)) for name, value in pairs if name not in own)
            columns = (*own, *dict(partition))
            if parts and columns == parts[-1].columns:
                columns = parts[-1].columns
            first_row = parts[-1].first_row + parts[-1].rows if parts else 1
            for start, stop in list(pairwise(_group_edges(metadata))) or [(0, 0)]:
                parts.append(ParquetPart(file, start, stop, first_row + start, source, columns, partition))
    return parts or None


def read_part(part: ParquetPart) -> TextBlock:
    """Its filled cells."""
    with unreadable_as_input_error(part.source), _open(part.path) as stream:
        return _with_partition(_read_rows(_file(stream), part.source, part.start, part.stop), part)


def stream_part(part: ParquetPart) -> Iterator[TextBlock]:
    with unreadable_as_input_error(part.source), _open(part.path) as stream:
        for block in _stream_rows(_file(stream), part.source, part.start, part.stop):
            yield _with_partition(block, part)


def read_parquet(stream: IO[bytes], source: str, whole: bool) -> Iterator[TextBlock]:
    """A file that had to be downloaded or unpacked first."""
    file = _file(stream)
    rows = file.metadata.num_rows
    sizes.check_shape(source, rows if whole else 0, file.metadata.num_columns)
    return iter([_read_rows(file, source, 0, rows)]) if whole else _stream_rows(file, source, 0, rows)


def _open(path: str) -> IO[bytes]:
    filesystem, inner_path = fsspec.url_to_fs(path, skip_instance_cache=True)
    return filesystem.open(inner_path)


def _file(stream: IO[bytes]) -> Any:
    import pyarrow.parquet as pq  # Most runs never pay for this import.

    return pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)


def _group_edges(metadata: Any) -> list[int]:
    sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    return list(accumulate(sizes, initial=0))


def _groups(file: Any, start: int, stop: int) -> tuple[list[int], int]:
    """The row groups that hold these rows, and the first one's first row."""
    edges = _group_edges(file.metadata)
    groups = [group for group, (low, high) in enumerate(pairwise(edges)) if low < stop and high > start]
    return groups, edges[groups[0]] if groups else start


def _read_rows(file: Any, source: str, start: int, stop: int) -> TextBlock:
    (groups, first), names = _groups(file, start, stop), file.schema_arrow.names
    step = max(1, CELLS_AT_ONCE // max(1, stop - first))
    lists = (
        [None]
        if len(set(names)) < len(names)
        else [names[at : at + step] for at in range(0, len(names), step)]
    )
    tables = (file.read_row_groups(groups, each, use_threads=False) for each in lists)
    return arrow_block(
        (each.slice(start - first, stop - start) for each in tables), source, start, file.metadata.num_rows
    )


def _stream_rows(file: Any, source: str, start: int, stop: int) -> Iterator[TextBlock]:
    if start == stop:
        yield arrow_block([file.schema_arrow.empty_table()], source)
        return
    groups, row = _groups(file, start, stop)
    for batch in file.iter_batches(max(1, BLOCK_CELLS // file.metadata.num_columns), groups):
        low, high = max(start, row), min(stop, row + len(batch))
        if low < high:
            table = pa.Table.from_batches([batch.slice(low - row, high - low)])
            yield arrow_block([table], source, low, file.metadata.num_rows)
        if (row := row + len(batch)) >= stop:
            return


def _with_partition(block: TextBlock, part: ParquetPart) -> TextBlock:
    for name, value in part.partition:
        block.header.append(name)
        cell = pa.scalar(None if value == HIVE_NULL else value, pa.large_string())
        block.columns.append((None, pa.repeat(cell, block.length)))
    return block
