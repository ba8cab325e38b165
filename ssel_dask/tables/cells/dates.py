"""Dates as numbers. They count days as spreadsheets do, so a date that lost its format reads the same."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Floats, Ints
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import Reading

DAY_ZERO = np.datetime64("1899-12-30", "us")
LAST_SERIAL = 110_000
FIRST_SHORT_YEAR = 1969
"""As in POSIX. pandas would count from today's date, and so read a cell differently in another year."""
_YEAR, _MONTH = r"(?:1[89]|2[01])\d\d", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
DATE = re.compile(
    rf"(?:{_YEAR}(?P<iso>[-/.])(?:0?[1-9]|1[0-2])(?P=iso)\d\d?|{_MONTH}\.? \d\d?,? {_YEAR}"
    rf"|(?P<a>[0-3]?\d)(?:(?P<mark>[-/.])(?P<b>[0-3]?\d)(?P=mark)|\.?[- /]?(?P<month>{_MONTH})[-. /,]*)"
    rf"(?P<year>{_YEAR}|\d\d))(?P<time>[T ]\s*\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
"""What is handed to pandas. Left to itself, it takes ``May`` and ``1.5`` for dates, and swaps a day with a
month cell by cell."""


def day_numbers(times: np.ndarray) -> Floats:
    return (times.astype("datetime64[us]") - DAY_ZERO) / np.timedelta64(1, "D")


def are_dates(column: Column, text: pa.Array) -> bool:
    first = text.drop_null()[:1000].to_pylist()
    filled = [each for each in first if token(each, column.missing.words).kind != "missing"]
    return 2 * sum(bool(DATE.fullmatch(each)) for each in filled) > len(filled)


def read_dates(column: Column, text: pa.Array, known: Reading | None) -> Values:
    texts, codes = distinct_texts(text)
    matches = [DATE.fullmatch(each) for each in texts]
    reading = known or Reading("date", day_first=_day_first(matches))
    if reading.day_first is None:
        _refuse_ambiguous(column, matches, codes)
    written = pd.Series([match and _year_first(match, reading.day_first) for match in matches], dtype=object)
    times = pd.to_datetime(written, format="mixed", utc=True, errors="coerce")
    days = day_numbers(times.dt.tz_localize(None).to_numpy())
    for position in np.flatnonzero(np.isnan(days)):
        cell = token(texts[position], column.missing.words)
        if cell.kind == "missing":
            column.note_gaps([texts[position]])
        elif cell.kind == "number" and 0 < cell.value < LAST_SERIAL:
            days[position] = cell.value
        else:
            order = {True: " with the day first", False: " with the month first", None: ""}[reading.day_first]
            column.refuse(codes == position, f"is not a date{order}. Write it as 2024-01-31{{missing}}.")
    column.note("Dates, read as a count of days")
    return Values(days[codes], reading)


def _day_first(matches: list[re.Match[str] | None]) -> bool | None:
    numeric = [match for match in matches if match and match["b"]]
    day_first, month_first = (sum(int(match[part]) > 12 for match in numeric) for part in "ab")
    if day_first or month_first:
        return day_first >= month_first
    return True if numeric and all(match["mark"] == "." for match in numeric) else None


def _refuse_ambiguous(column: Column, matches: list[re.Match[str] | None], codes: Ints) -> None:
    is_ambiguous = [
        bool(match and match["b"] and int(match["a"]) != int(match["b"]) and _day_first([match]) is None)
        for match in matches
    ]
    remedy = "" if column.is_new else ", or --ignore the column"
    column.refuse(
        np.array(is_ambiguous, bool)[codes],
        f"may have the day or the month first. Write dates as 2024-01-31{remedy}.",
    )


def _year_first(match: re.Match[str], day_first: bool | None) -> str | None:
    if not match["year"]:
        return match[0]
    day, month, year = match["a"], match["month"] or match["b"], int(match["year"])
    if day_first is None:
        day_first = match["mark"] == "." or int(day) > 12
    if match["b"] and not day_first:
        day, month = month, day
    year = year if year > 99 else FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    return None if match["b"] and int(month) > 12 else f"{year}-{month:0>2}-{day:0>2}{match['time'] or ''}"
