"""Deciding what a column holds, and reading it as that."""

import dataclasses

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.tables.cells.categories import read_categories
from ssel_dask.tables.cells.codes import MINUS_NINE, codes_and_span, gap_codes, is_in_doubt, is_suspect
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.dates import are_dates, day_numbers, read_dates
from ssel_dask.tables.cells.levels import (
    are_numbers,
    as_zero_or_one,
    declared_levels,
    on_levels,
    read_words,
    two_numbers,
    two_words,
)
from ssel_dask.tables.cells.negative_limits import has_negative_limits
from ssel_dask.tables.cells.numbers import NumberText, numbers_and_limits
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.units import may_have_unit
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, TRUTH, folded
from ssel_dask.tables.columns.unusable_columns import names_an_identifier
from ssel_dask.tables.formats.sizes import MAX_LABEL
from ssel_dask.tables.formats.table import Cells, as_text, cell_text, distinct_texts
from ssel_dask.tables.readings import BELOW_LIMIT, Reading


def read_values(column: Column, known: Reading | None, *, as_given: bool) -> Values:
    """Read a column as ``known`` says, or as it shows itself if this is the training table.

    A response's result has ``labels``. A feature's ``values`` hold a substituted value for each limit.
    """
    column = dataclasses.replace(column, is_new=known is not None)
    cells = column.table.cells(column.name)
    if not column.is_response:
        return _read(column, cells, known, as_given)
    levels = known.levels if known else declared_levels(cells) if column.levels is None else column.levels
    if known and levels == ("0", "1"):
        cells = as_zero_or_one(cells)
    if not are_numbers(levels):
        read = read_words(column, as_text(cells), known or Reading(levels=levels))
    else:
        read = _read(column, cells, known, as_given or bool(levels))
    if not known:
        levels = levels or read.reading.levels or (two_numbers(read) if column.levels is None else ())
    return on_levels(column, read, levels) if levels else read


def _read(column: Column, cells: Cells, known: Reading | None, as_given: bool) -> Values:
    is_response = column.is_response
    is_declared = isinstance(cells, pa.DictionaryArray) and not is_response
    if known.kind == "category" if known else is_declared:
        return read_categories(column, as_text(cells), known)
    if known and known.kind == "date" and not _are_times(cells):
        return read_dates(column, as_text(cells), known)
    if _are_times(cells):
        if is_response or (known and known.kind != "date"):
            return _checked(column, NumberText(column, as_text(cells), known).values(), known, guess=False)
        column.note("Dates, read as a count of days")
        return Values(day_numbers(cells), known or Reading("date"))
    if isinstance(cells, np.ndarray):
        reading = known or Reading("boolean" if cells.dtype == bool else "number")
        if cells.dtype == bool and is_response and not (known or as_given):
            reading = Reading(levels=("False", "True"))
        return _checked(column, Values(cells.astype(float, copy=False), reading), known, not as_given)
    read = _from_text(column, as_text(cells), known)
    are_words = read.reading.kind in ("date", "category") or not are_numbers(read.reading.levels)
    return read if are_words else _checked(column, read, known, not as_given)


def _are_times(cells: Cells) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind == "M"


def _from_text(column: Column, text: pa.Array, known: Reading | None) -> Values:
    points_may_group = column.table.marks == {","} or (known is not None and known.point_groups)
    if not points_may_group and (read := numbers_and_limits(text, known)):
        return read
    if known:
        return NumberText(
            column, _as_digits(column, text) if known.kind == "boolean" else text, known
        ).values()
    number_text = NumberText(column, text, None)
    if column.is_response:
        if number_text.has_only_words and not are_dates(column, text):
            return read_words(column, text, Reading(levels=two_words(column, text)))
        return number_text.values()
    if not number_text.has_numbers and _are_true_or_false(column, text):
        return Values(NumberText(column, _as_digits(column, text), None).values().values, Reading("boolean"))
    if are_dates(column, text):
        return read_dates(column, text, None)
    if number_text.is_numeric(is_identifier=names_an_identifier(column.name)):
        return number_text.values()
    _refuse_respelt_numbers(column)
    if number_text.has_numbers:
        column.warn("Read as categories, since words stand among the numbers")
    return read_categories(column, text, None)


def _refuse_respelt_numbers(column: Column) -> None:
    """As categories, the first table's ``24`` and a later one's ``24h`` would be unrelated."""
    first = column.table.first_batch()
    if len(first) == len(column.table) or names_an_identifier(column.name):
        return
    alone = NumberText(column, first.text(column.name), None)
    if not alone.has_numbers or any(each.kind == "word" for each in alone.tokens):
        return
    texts, codes = distinct_texts(column.table.text(column.name))
    units = {token(each).unit for each in first.text(column.name).drop_null().unique().to_pylist()}
    is_respelt = [
        bool(read.digits) and read.unit not in units and (not read.unit or may_have_unit(text))
        for text, read in zip(texts, map(token, texts), strict=True)
    ]
    column.refuse(
        np.array(is_respelt)[codes],
        f"is not written as the numbers of this column are in {first.source}. If it is a number, write it as "
        "they are, in their unit. If they are all categories, start each with a letter, in every table.",
    )


def _are_true_or_false(column: Column, text: pa.Array) -> bool:
    filled = set(map(folded, distinct_texts(text)[0])) - NOT_MEASURED - column.missing.words
    return bool(filled) and filled <= TRUTH.keys()


def _as_digits(column: Column, text: pa.Array) -> pa.Array:
    texts, codes = distinct_texts(text)
    digits = [TRUTH.get(folded(each), each) for each in texts]
    if digits != texts:
        column.note("True and false, read as 1 and 0")
    return pa.array(digits, pa.large_string()).take(codes)


def _checked(column: Column, read: Values, known: Reading | None, guess: bool) -> Values:
    """The numbers without their codes for "not measured", with their limits, and with no infinity."""
    values, reading = np.asarray(read.values), read.reading
    sides = np.zeros(len(values), np.int8) if read.sides is None else read.sides
    values = _without(column, values, sides, column.missing.numbers)
    column.refuse(np.isinf(values), "is infinite. Write a limit such as >1000, or leave it empty.")
    if known is None:
        reading = _learnt(column, values, sides, reading, guess)
    if guess:
        values = _without_codes(column, values, sides, reading)
    if reading.negative_limits and (negative := (values < 0) & (sides == 0)).any():
        values, sides = np.where(negative, -values, values), np.where(negative, BELOW_LIMIT, sides)
        column.note("Negative numbers read as detection limits, so that -5 is <5")
    elif known and known.span and known.span[0] > 0 and (values < 0).any():
        column.warn("Negative numbers kept as values, though training had none (write a limit as <5)")
    _note_limits(column, sides)
    if not column.is_response:
        return Values(_substituted(values, sides), reading, sides)
    _check_size(column, values)
    if read.variance is None:
        return Values(values, reading, sides)
    return Values(values, reading, sides, np.where(np.isnan(values) | (sides != 0), np.nan, read.variance))


def _learnt(column: Column, values: Floats, sides: Ints, reading: Reading, guess: bool) -> Reading:
    """The reading with what the training column shows of its range and negative numbers."""
    # Either option says what -9 is.
    spared = column.missing.spared + [MINUS_NINE] * (column.negative_limits is not None)
    codes, span = codes_and_span(values, spared)
    is_plain = ~np.isin(values, codes) & (sides == 0) if codes else sides == 0
    may_be_limits = (guess or column.negative_limits) and not (values[sides != 0] < 0).any()
    negative_limits = bool(may_be_limits) and has_negative_limits(column, values[is_plain])
    if negative_limits:
        span = codes_and_span(np.where(is_plain, np.abs(values), values), column.missing.spared)[1]
    return replace(reading, span=span, negative_limits=negative_limits)


def _without_codes(column: Column, values: Floats, sides: Ints, reading: Reading) -> Floats:
    present = codes_and_span(np.where(sides == 0, values, np.nan), column.missing.spared)[0]
    gaps = gap_codes(present, reading)
    if gaps:
        spelt = ", ".join(f"{code:g}" for code in gaps)
        column.warn("Codes far outside the other values, read as not measured", spelt)
    for code in present:
        if code in gaps or (code == MINUS_NINE and reading.negative_limits):
            continue
        if not column.is_new and is_in_doubt(code, values, reading.span):
            number = cell_text(code)
            column.refuse_number(
                code,
                f"lies far outside the column's other values. Add --missing={number} if it means not "
                f"measured, or --code={number}=value if it is a value."
                + " Add --negative-limits if it means <9."
                * (code == MINUS_NINE),
            )
        if is_suspect(code, values, reading.span):
            remedy = "empty the cells if so" if column.is_new else "see --missing"
            column.warn(f"Kept as values, though they may be codes ({remedy})", f"{code:g}")
    return np.where(np.isin(values, gaps) & (sides == 0), np.nan, values) if gaps else values


def _without(column: Column, values: Floats, sides: Ints, codes: list[float]) -> Floats:
    if not codes:
        return values
    is_code = np.isin(values, codes) & (sides == 0)
    column.note_gaps(f"{code:g}" for code in np.unique(values[is_code]))
    return np.where(is_code, np.nan, values)


def _check_size(column: Column, labels: Floats) -> None:
    sizes, remedy = np.abs(labels), "Give the column in another unit, or as logarithms."
    column.refuse(sizes > MAX_LABEL, f"is beyond the limit of {MAX_LABEL:g} for a response. {remedy}")
    # A tiny label among ordinary ones, such as a p-value, is as good as 0 and does no harm.
    if not column.is_new and not (sizes >= 1 / MAX_LABEL).any():
        column.refuse(
            sizes > 0,
            f"and all the response's other values are below the limit of {1 / MAX_LABEL:g}. {remedy}",
        )


def _substituted(values: Floats, sides: Ints) -> Floats:
    return np.where((sides == BELOW_LIMIT) & (values > 0), values / 2, values) if sides.any() else values


def _note_limits(column: Column, sides: Ints) -> None:
    below, above = (
        "Below a detection limit, read as half of it (or the limit, if not positive)",
        "Above a limit, read as the limit",
    )
    if column.is_response:
        below, above = "Known only to be below a limit", "Known only to be above a limit"
    for heading, cells in ((below, sides < 0), (above, sides > 0)):
        if count := np.count_nonzero(cells):
            # New rows come in blocks, and one block's count would mislead.
            column.note(heading, "" if column.is_new else f"{count:,}")
