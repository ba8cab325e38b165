"""Deciding what a column holds, and reading it as that."""

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ssel_dask.arrays import Floats
from ssel_dask.tables.cells.categories import read_categories
from ssel_dask.tables.cells.codes import codes_and_span, is_far_outside, is_suspect
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.dates import are_dates, day_numbers, read_dates
from ssel_dask.tables.cells.numbers import NumberText, plain_numbers
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, TRUTH, folded
from ssel_dask.tables.columns.unusable_columns import names_an_identifier
from ssel_dask.tables.formats.table import Cells, as_text, distinct_texts
from ssel_dask.tables.samples import Reading


def read_values(column: Column, known: Reading | None, *, as_given: bool) -> Values:
    """Read a column as ``known`` says, or as it shows itself if this is the training table."""
    cells = column.table.cells(column.name)
    is_response = column.is_response
    is_declared = isinstance(cells, pa.DictionaryArray) and not is_response
    if known.kind == "category" if known else is_declared:
        return Values(read_categories(column, as_text(cells)), Reading("category"))
    if known and known.kind == "date" and not _are_times(cells):
        return read_dates(column, as_text(cells), known)
    if _are_times(cells):
        if is_response or (known and known.kind != "date"):
            return _checked(
                column, NumberText(column, as_text(cells)).values(known), known, guess_codes=False
            )
        column.note("Dates, read as a count of days")
        return Values(day_numbers(cells), known or Reading("date"))
    if isinstance(cells, np.ndarray):
        reading = known or Reading("boolean" if cells.dtype == bool else "number")
        return _checked(column, Values(cells.astype(float, copy=False), reading), known, not as_given)
    read = _from_text(column, as_text(cells), known)
    return _checked(column, read, known, not as_given) if read.reading.kind == "number" else read


def _are_times(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind == "M"


def _from_text(column: Column, text: pa.Array, known: Reading | None) -> Values:
    points_may_group = column.table.marks == {","} or (known is not None and known.point_groups)
    if not points_may_group and (numbers := plain_numbers(text)) is not None:
        return Values(numbers, known or Reading())
    number_text = NumberText(column, text)
    may_be_truth = known.kind == "boolean" if known else not number_text.has_numbers
    if may_be_truth and (truth := _truth(column, text)) is not None:
        return Values(truth, Reading("boolean"))
    if known or column.is_response:
        return number_text.values(known)
    if are_dates(column, text):
        return read_dates(column, text, None)
    if number_text.is_numeric(is_identifier=names_an_identifier(column.name)):
        return number_text.values(None)
    if number_text.has_numbers:
        column.warn("Read as categories, since words stand among the numbers")
    return Values(read_categories(column, text), Reading("category"))


def _truth(column: Column, text: pa.Array) -> Floats | None:
    texts, codes = distinct_texts(text)
    words = [folded(each) for each in texts]
    filled = set(words) - NOT_MEASURED - column.missing.words
    if not filled or not filled <= TRUTH.keys():
        return None
    return np.array([TRUTH.get(word, np.nan) for word in words])[codes]


def _checked(column: Column, read: Values, known: Reading | None, guess_codes: bool) -> Values:
    """The numbers without their codes for "not measured", and with no infinity."""
    if column.missing.numbers:
        read.values = _without(read, column.missing.numbers)
    codes, span = codes_and_span(np.asarray(read.values))
    if span and (span[0] == -np.inf or span[1] == np.inf):
        raise column.fault(int(np.argmax(np.isinf(read.values))), "is infinite. Correct it, or {missing}.")
    if known is None:
        read.reading = replace(read.reading, span=span)
    if guess_codes and (far := [code for code in codes if is_far_outside(code, read.reading.span)]):
        cleared = _without(read, far)
        if np.isnan(cleared).sum() > np.isnan(read.values).sum():
            spelt = ", ".join(f"{code:g}" for code in far)
            column.warn("Codes far outside the other values, read as not measured", spelt)
        read.values = cleared
    for code in codes if guess_codes else ():
        if is_suspect(code, np.asarray(read.values), span):
            column.warn("Kept as values, though they may be codes (see --missing)", f"{code:g}")
    return read


def _without(read: Values, codes: list[float]) -> Floats:
    is_code = np.isin(read.values, codes)
    return np.where(is_code if read.censored is None else is_code & (read.censored == 0), np.nan, read.values)
