"""Dates as numbers. They count days as spreadsheets do, so a date that lost its format reads the same."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Floats
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import Reading

DAY_ZERO = np.datetime64("1899-12-30", "us")
LAST_SERIAL = 110_000
_TIME = r"(?P<time>[T ]\s*\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m)?\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
YEAR_FIRST = re.compile(rf"(?:1[89]|2[01])\d\d([-/.])\d\d?\1\d\d?{_TIME}", re.IGNORECASE)
YEAR_LAST = re.compile(
    rf"(?P<a>[0-3]?\d)(?P<mark>[-/.])(?P<b>[0-3]?\d)(?P=mark)(?P<year>(?:1[89]|2[01])?\d\d){_TIME}",
    re.IGNORECASE,
)
MONTH_NAMED = re.compile(
    rf"(?:\d\d?\.?[- /]?{_MONTH}[- /,]*(?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}){_TIME}", re.IGNORECASE
)


def day_numbers(times: np.ndarray) -> Floats:
    return (times.astype("datetime64[us]") - DAY_ZERO) / np.timedelta64(1, "D")


def _is_date(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (YEAR_FIRST, YEAR_LAST, MONTH_NAMED))


def are_dates(column: Column, text: pa.Array) -> bool:
    first = text.drop_null()[:1000].to_pylist()
    filled = [each for each in first if token(each, column.missing.words).kind != "missing"]
    return 2 * sum(map(_is_date, filled)) > len(filled)


def read_dates(column: Column, text: pa.Array, known: Reading | None) -> Values:
    texts, codes = distinct_texts(text)
    day_first = _day_first(column, texts, codes, known.day_first if known else None)
    written = pd.Series(
        [_year_first(each, day_first) if _is_date(each) else None for each in texts], dtype=object
    )
    times = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
    days = day_numbers(times.dt.tz_localize(None).to_numpy())
    for position in np.flatnonzero(np.isnan(days)):
        days[position] = _other_day(column, texts[position], written[position])
        if np.isinf(days[position]):
            row = int(np.argmax(codes == position))
            raise column.fault(row, "is not a date. Write it as 2024-01-31, or {missing}.")
    column.note("Dates, read as a count of days")
    return Values(days[codes], Reading("date", day_first=day_first))


def _other_day(column: Column, text: str, written: str | None) -> float:
    """A cell that is not in ISO form. Infinite if it is no date at all."""
    if written is not None:
        time = pd.to_datetime(written, format="mixed", utc=True, errors="coerce")
        is_real = not pd.isna(time) and not re.match(r"\d{4}\D(1[3-9]|[2-9]\d)", written)
        return float(day_numbers(np.array(time.to_datetime64()))) if is_real else np.inf
    cell = token(text, column.missing.words)
    if cell.kind == "missing":
        return np.nan
    return cell.value(False) if cell.digits and 0 < cell.value(False) < LAST_SERIAL else np.inf


def _year_first(text: str, day_first: bool | None) -> str:
    match = YEAR_LAST.fullmatch(text)
    if not match:
        return text
    day, month = (match["a"], match["b"]) if day_first else (match["b"], match["a"])
    year = int(match["year"])
    if year < 100:
        year += 2000 if year < 69 else 1900
    return f"{year}-{month:0>2}-{day:0>2}{match['time'] or ''}"


def _day_first(column: Column, texts: list[str], codes: np.ndarray, remembered: bool | None) -> bool | None:
    matches = {position: match for position, text in enumerate(texts) if (match := YEAR_LAST.fullmatch(text))}
    day_first = sum(int(match["a"]) > 12 for match in matches.values())
    month_first = sum(int(match["b"]) > 12 for match in matches.values())
    if day_first or month_first:
        return day_first >= month_first
    if matches and all(match["mark"] == "." for match in matches.values()):
        return True
    for position, match in matches.items():
        if remembered is None and int(match["a"]) != int(match["b"]):
            raise column.fault(
                int(np.argmax(codes == position)),
                "may have the day or the month first. Write dates as 2024-01-31, or --ignore the column.",
            )
    return remembered
