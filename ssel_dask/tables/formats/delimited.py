"""CSV, TSV and their relatives, as blocks of records."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.charset import encoding_of
from ssel_dask.tables.formats.records import HEAD_ROWS, Records

BLOCK_CHARACTERS = 2**22
DELIMITERS = "\t;,|"
"""A tie goes to the earlier one: a file of semicolons may have a decimal comma in every field."""


def read_delimited(stream: IO[bytes], source: str) -> Iterator[Records]:
    encoding = encoding_of(_telling_bytes(stream, source), source)
    stream.seek(0)
    with io.TextIOWrapper(stream, encoding) as text:
        delimiter, line = "", 1
        while lines := text.readlines(BLOCK_CHARACTERS):
            lines[0] = lines[0].removeprefix("\ufeff")
            delimiter = delimiter or max(DELIMITERS, key=lambda candidate: _regularity(lines, candidate))
            if any('"' in each for each in lines):
                yield _split_quoted(lines, text, delimiter, line, source)
            else:
                yield _split_plain(lines, delimiter, line)
            line += len(lines)


def _telling_bytes(stream: IO[bytes], source: str) -> bytes:
    """Whole lines from the first part of the file that is not ASCII."""
    telling = b""
    while block := stream.read(limits.MAX_LINE_BYTES):
        if len(block) == limits.MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
            raise InputError(
                f"{source} has a line longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB. "
                "Check that it is a table."
            )
        if not telling and not block.isascii():
            telling = block + stream.readline(limits.MAX_LINE_BYTES)
            if len(telling) > len(block) and b"\0" in block:
                # In UTF-16 and UTF-32 a line may end some bytes after the newline byte.
                telling += stream.read(-len(telling) % 4)
    return telling


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many of the first lines this delimiter cuts into one and the same number of fields."""
    unquoted = ("".join(line.split('"')[::2]) for line in lines[:HEAD_ROWS])
    counts = Counter(line.count(delimiter) for line in unquoted)
    return max((times for count, times in counts.items() if count), default=0)


def _split_plain(lines: list[str], delimiter: str, first_line: int) -> Records:
    """Without quotes a line is a record, and Arrow splits it several times faster than the csv module."""
    rows = pc.split_pattern(pa.array(lines, pa.large_string()), delimiter)
    widths = pc.list_value_length(rows).to_numpy()
    return Records.from_cells(rows.flatten(), widths, first_line + np.arange(len(lines)))


def _split_quoted(lines: list[str], rest: IO[str], delimiter: str, first_line: int, source: str) -> Records:
    """Split ``lines``, adding to them from ``rest`` if the last record runs on."""
    count = len(lines)

    def feed() -> Iterator[str]:
        yield from lines[:count]
        for line in rest:
            lines.append(line)
            yield line

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True)
    rows, numbers = [], []
    while (start := reader.line_num) < count:
        try:
            rows.append(next(reader, []))
            if reader.line_num > start + 1:
                # A stray quote swallows the following rows, and only strict parsing notices.
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
        except csv.Error as error:
            raise InputError(
                f"{source}, line {first_line + start}: a quotation mark is not closed. Close or remove it."
            ) from error
        numbers.append(first_line + start)
    return Records.from_rows(rows, numbers)
