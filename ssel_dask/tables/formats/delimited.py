"""CSV, TSV and their relatives, as blocks of records."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import sizes
from ssel_dask.tables.formats.charset import decoded
from ssel_dask.tables.formats.records import HEAD_CELLS, HEAD_ROWS, Records

BLOCK_CHARACTERS = 2**22
DELIMITERS = "\t;,|"
"""A tie goes to the earlier one: a file of semicolons may have a decimal comma in every field."""
SEPARATOR_LINE = re.compile(r"""\s*"?sep *= *["']?(?P<delimiter>[^\w\n"'])["']?[\s,;]*""", re.IGNORECASE)
"""Excel's way to name the separator."""
QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")+\s*')
TWO_SPACED_VALUES = re.compile(r"(^| )([-+.\deE]+|NA) +([-+.\deE]+|NA)\s")


def read_delimited(stream: IO[bytes], source: str, findings: Findings) -> Iterator[Records]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), sizes.MAX_LINE_BYTES))
    with decoded(stream) as text:
        head = _head(bounded_lines(text, source))
        stated = SEPARATOR_LINE.fullmatch(head[0]) if head else None
        head = head[1:] if stated else head
        delimiter = stated["delimiter"] if stated else _delimiter(head)
        if _has_row_names([_unescaped(line, delimiter) for line in head], delimiter):
            head[0] = f'""{delimiter}{head[0]}'
            findings.note(
                "The header is one name short, so the first column was taken as R's row names", source
            )
        chunk, number = "".join(head), 2 if stated else 1
        while chunk := chunk + text.read(max(0, BLOCK_CHARACTERS - len(chunk))):
            rest = bounded_lines(text, source)
            chunk += "" if chunk.endswith("\n") else next(rest, "")
            records, number = _split(chunk, delimiter, number) or _parsed(
                chunk, rest, delimiter, source, number
            )
            yield records
            chunk = ""


def bounded_lines(text: IO[str], source: str) -> Iterator[str]:
    while line := text.readline(sizes.MAX_LINE_BYTES + 1):
        if len(line) > sizes.MAX_LINE_BYTES:
            raise InputError(
                f"{source} has a line longer than the limit of {sizes.MAX_LINE_BYTES // 2**20} MiB. "
                "Check that it is a table."
            )
        yield line


def _unescaped(line: str, delimiter: str) -> str:
    """R, whose separator is a space, escapes a quotation mark with a backslash."""
    return line.replace('\\"', '""') if delimiter == " " else line


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, HEAD_ROWS):
        head.append(line)
        size += len(line)
        if size > 25 * HEAD_CELLS and len(head) > 5:
            break
    return head


def _delimiter(head: list[str]) -> str:
    def regularity(delimiter: str) -> int:
        """How many lines it cuts into one and the same number of fields."""
        counts = Counter("".join(line.split('"')[::2]).count(delimiter) for line in head)
        return max((times for count, times in counts.items() if count), default=0)

    best = max(DELIMITERS, key=regularity)
    # A space also stands inside the cells of a lone column, so it separates only in R's header or numbers.
    is_from_r = bool(head and QUOTED_AND_SPACED.fullmatch(head[0]))
    spaced = sum(bool(TWO_SPACED_VALUES.search(line + "\n")) for line in head)
    is_spaced = 2 * spaced >= len(head) > 2 * regularity(best) and " " in head[0].strip()
    return " " if is_from_r or is_spaced else best


def _has_row_names(head: list[str], delimiter: str) -> bool:
    """R's ``write.table`` gives them no heading. Among unquoted commas, the cause may be a decimal comma."""
    header, *rows = list(filter(None, csv.reader(head, delimiter=delimiter, skipinitialspace=True))) or [[]]
    return (
        (delimiter in " \t" or all(line.startswith('"') for line in head[:2]))
        and len(header) > 1
        and all(len(row) == len(header) + 1 and row[0] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
    )


def _split(chunk: str, delimiter: str, number: int) -> tuple[Records, int] | None:
    """The lines cut at each delimiter, and the next line's number. Empty cells cost next to nothing.

    None if the quotation marks do more than stand around whole cells.
    """
    if delimiter == " " or not delimiter.isascii():
        return None
    data = np.frombuffer(chunk.removesuffix("\n").encode() + b"\n", np.uint8)
    is_break = data == ord("\n")
    is_text = (data != ord(delimiter)) & ~is_break
    starts, ends = np.flatnonzero(np.diff(is_text, prepend=False)).reshape(-1, 2).T
    is_quoted = (data[starts] == ord('"')) & (data[ends - 1] == ord('"')) & (ends - starts > 1)
    if 2 * np.count_nonzero(is_quoted) != chunk.count('"'):
        return None
    offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    cells = pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(data[is_text]))
    # A byte's place, less the text before it, counts the delimiters and line breaks before it.
    line_ends = np.flatnonzero(is_break) + 1
    cells_before = np.searchsorted(starts, line_ends)
    fields_before = np.concatenate([[0], line_ends - offsets[cells_before]])
    rows = np.repeat(np.arange(len(line_ends)), np.diff(cells_before, prepend=0))
    positions = starts - offsets[:-1] - fields_before[rows]
    cells = pc.ascii_trim(cells, '"') if is_quoted.any() else cells
    lines = number + np.arange(len(line_ends))
    return Records.from_places(cells, rows, positions, np.diff(fields_before), lines), number + len(lines)


def _parsed(chunk: str, rest: Iterator[str], delimiter: str, source: str, number: int) -> tuple[Records, int]:
    """The same by the rules of CSV. A quoted cell may run on into the ``rest``."""
    record: list[str] = []
    lines = (_unescaped(line, delimiter) for line in chain(io.StringIO(chunk), rest))
    reader = csv.reader(_kept(lines, record), delimiter=delimiter, skipinitialspace=True)
    cells: list[str] = []
    widths, numbers, end = [], [], number + chunk.removesuffix("\n").count("\n") + 1
    try:
        for row in reader:
            if len(record) > 1:
                # A stray quote swallows the following rows, and only strict parsing notices.
                next(csv.reader(record, reader.dialect, strict=True))
            cells += row
            widths.append(len(row))
            numbers.append(number)
            number += len(record)
            record.clear()
            if number >= end:
                break
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: a quotation mark is not closed. Close or remove it."
        ) from error
    return Records.from_cells(cells, widths, numbers), number


def _kept(lines: Iterator[str], record: list[str]) -> Iterator[str]:
    for line in lines:
        record.append(line)
        yield line
