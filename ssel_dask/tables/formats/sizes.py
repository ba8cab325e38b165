"""Size limits. They lie well above real use, and refuse in seconds what would otherwise exhaust a machine."""

from ssel_dask.errors import InputError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 1_000_000_000
"""Filled ones. Empty cells take no memory."""
MAX_SHEET_CELLS = 50_000_000
MAX_LINE_BYTES = 8 * 2**20
MAX_FILE_BYTES = 32 * 2**30
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_EXPANSION = 500
"""How many times its own size a compressed file may unpack to, once that is more than ``SMALL_BYTES``."""
SMALL_BYTES = 64 * 2**20
MAX_LABEL = 1e50
"""Spreads of squared errors take fourth powers, which leave the range of floats near 1e77 and 1e-77."""


def check_shape(source: str, rows: int, columns: int, filled: int = 0) -> None:
    for count, most, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (filled, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(f"{source} has more than the limit of {most:,} {what}. Use a part of it.")


def check_bytes(source: str, size: int, packed_size: int | None, most: int) -> None:
    if size > most:
        raise InputError(f"{source} holds more than the limit of {most / 2**30:g} GiB. Use a part of it.")
    if packed_size and size > max(SMALL_BYTES, MAX_EXPANSION * packed_size):
        raise InputError(
            f"{source} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If it is a real table, give it as an uncompressed CSV file."
        )
