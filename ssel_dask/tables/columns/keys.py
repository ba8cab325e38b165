"""A key of one column or several, as one string a row."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.formats.table import Table

SEPARATOR = "|"
_PART = re.compile(r"((?:[^|\\]|\\.)*)\|", re.DOTALL)
_DECIMAL = re.compile(r"(-?\d+)[.,](\d*?)0*")
_DEPTH_NAME = re.compile(r"depth|from|(?<![a-z])(?:to|top|base|bottom)(?![a-z])", re.IGNORECASE)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


def read_keys(table: Table, columns: Sequence[str | None], first_number: int = 1) -> list[str]:
    """Each row's key, or its number if the table has none of the key's columns. An empty key is ``""``."""
    if not any(columns):
        return [str(number) for number in range(first_number, first_number + len(table))]
    parts = []
    for name in columns:
        text = table.text(name).fill_null("") if name else None
        if text is not None and len(columns) > 1:
            text = pc.replace_substring_regex(text, r"[|\\]", r"\\\0")
        parts.append([""] * len(table) if text is None else text.to_pylist())
    return [SEPARATOR.join(row) if any(row) else "" for row in zip(*parts, strict=True)]


def key_level(part: str, column: str, keeps_case: bool = False) -> str:
    """What the spellings of one part of a key share, such as 3 and 3.0. Only in a depth is 1.10 also 1.1."""
    level = level_of(part, keeps_case)
    number = _DECIMAL.fullmatch(level)
    if not number or (number[2] and not _DEPTH_NAME.search(column)):
        return level
    return f"{number[1]}.{number[2]}".removesuffix(".")


def key_parts(key: str, count: int) -> list[str]:
    """What each of the key's ``count`` columns held. A row number stands in the first."""
    if count == 1:
        return [key]
    parts = [_ESCAPED.sub(r"\1", part) for part in _PART.findall(key + SEPARATOR)]
    return parts + [""] * (count - len(parts))
