"""CSV, TSV and their relatives, as blocks of records."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from ssel_dask.errors import InputError
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.charset import decoded
from ssel_dask.tables.formats.records import HEAD_CELLS, HEAD_ROWS, Records

BLOCK_CHARACTERS = 2**22
DELIMITERS = "\t;,|"
"""A tie goes to the earlier one: a file of semicolons may have a decimal comma in every field."""
QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")+\s*')
TWO_SPACED_VALUES = re.compile(r"(^| )([-+.\deE]+|NA) +([-+.\deE]+|NA)\s")


def read_delimited(stream: IO[bytes], source: str, findings: Findings) -> Iterator[Records]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    lines = _lines(decoded(stream), source)
    head = _head(lines)
    delimiter = _delimiter(head)
    if delimiter == " ":
        lines = (line.replace('\\"', '""') for line in chain(head, lines))  # As R escapes a quotation mark.
        head = _head(lines)
    if _has_row_names(head, delimiter):
        head[0] = f'""{delimiter}{head[0]}'
        findings.note("The header is one name short, so the first column was taken as R's row names", source)
    return _blocks(chain(head, lines), delimiter, source)


def _lines(text: IO[str], source: str) -> Iterator[str]:
    with text:
        while line := text.readline(limits.MAX_LINE_BYTES + 1):
            if len(line) > limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{source} has a line longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB. "
                    "Check that it is a table."
                )
            yield line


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


def _blocks(lines: Iterator[str], delimiter: str, source: str) -> Iterator[Records]:
    record: list[str] = []
    reader = csv.reader(_kept(lines, record), delimiter=delimiter, skipinitialspace=True)
    cells: list[str] = []
    widths, numbers, size, number = [], [], 0, 1
    try:
        for row in reader:
            if len(record) > 1:
                # A stray quote swallows the following rows, and only strict parsing notices.
                next(csv.reader(record, reader.dialect, strict=True))
            cells += row
            widths.append(len(row))
            numbers.append(number)
            size, number = size + sum(map(len, record)), number + len(record)
            record.clear()
            if size >= BLOCK_CHARACTERS:
                yield Records.from_cells(cells, widths, numbers)
                cells, widths, numbers, size = [], [], [], 0
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: a quotation mark is not closed. Close or remove it."
        ) from error
    yield Records.from_cells(cells, widths, numbers)


def _kept(lines: Iterator[str], record: list[str]) -> Iterator[str]:
    for line in lines:
        record.append(line)
        yield line
