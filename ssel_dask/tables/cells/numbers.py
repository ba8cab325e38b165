"""A column of text as numbers, with detection limits, decimal commas and units."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.marks import comma_groups, marks_in, point_groups
from ssel_dask.tables.cells.tokens import COMMA_DECIMAL, EXPONENT, POINT_DECIMAL, Token, token
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import BELOW_LIMIT, Reading

MOST_CODES = 12
CODE = re.compile(r"\d+[a-z+]|[a-z]\d+|\d+\s*[-/\u2013]\s*\d+", re.IGNORECASE)
"""Classes such as 3a, 4+, B2 and 18-65."""


def plain_numbers(text: pa.Array) -> Floats | None:
    """The column's numbers if it holds nothing else."""
    with suppress(pa.ArrowInvalid):
        # Arrow is slow to fail on a long column of words, so a short one goes first.
        for part in (text[:64], text) if len(text) > 1000 else (text,):
            numbers = pc.cast(part, pa.float64())
        return numbers.to_numpy(zero_copy_only=False)
    return None


class NumberText:
    """Plain numbers are converted in bulk. Every other text is looked at once, however often it occurs."""

    def __init__(self, column: Column, text: pa.Array) -> None:
        self.column, self.text = column, text
        marks = column.table.marks
        self.commas = marks == {","}
        digits = COMMA_DECIMAL if self.commas else POINT_DECIMAL if marks == {"."} else "[0-9]+"
        is_plain = pc.match_substring_regex(text, rf"^-?{digits}{EXPONENT}$").fill_null(False)
        self.plain = text.filter(is_plain)
        self.is_plain: Mask = np.asarray(is_plain)
        self.other_rows = np.flatnonzero(~self.is_plain)
        self.others, self.other_codes = distinct_texts(text.take(self.other_rows))
        self.tokens = [token(other, column.missing.words) for other in self.others]

    @cached_property
    def plain_values(self) -> Floats:
        plain = pc.replace_substring(self.plain, ",", ".") if self.commas else self.plain
        return pc.cast(plain, pa.float64()).to_numpy()

    def _where(self, test: Callable[[Token], object]) -> Mask:
        return np.array([bool(test(each)) for each in self.tokens], bool)

    def _count(self, others: Mask) -> int:
        return int(others[self.other_codes].sum())

    @property
    def has_numbers(self) -> bool:
        return len(self.plain) > 0 or any(each.kind == "number" for each in self.tokens)

    def is_numeric(self, is_identifier: bool) -> bool:
        """Whether any words are strays among numbers, rather than categories of which some are digits."""
        is_word = self._where(lambda each: each.kind == "word")
        if not self.has_numbers:
            return not is_word.any()
        if not is_word.any():
            return True
        written = [each for each in self.tokens if each.kind == "number"]
        numbers = np.unique(np.concatenate([self.plain_values, [each.value(False) for each in written]]))
        words = [other for other, word in zip(self.others, is_word, strict=True) if word]
        word_cells = self._count(is_word)
        value_cells = len(self.plain) + self._count(
            self._where(lambda each: each.kind not in ("word", "missing"))
        )
        word_share = word_cells / (word_cells + value_cells)
        if (numbers != np.round(numbers)).any():
            return word_share <= 0.9 or len(numbers) > len(words)
        if is_identifier:
            return False
        if len(numbers) <= MOST_CODES and word_cells >= max(3, 1.5 * len(words)):
            if all(CODE.fullmatch(word) for word in words):
                return False
            has_limits = any(each.side for each in written)
            if word_share >= 0.2 and not has_limits and (len(words) > 1 or len(numbers) <= 4):
                return False
        return word_share <= 0.5 or len(numbers) > len(words)

    def values(self, known: Reading | None) -> Values:
        self._refuse(lambda each: each.kind == "word", "is not a number. Correct it, or {missing}.")
        self._refuse(
            lambda each: each.kind == "nd",
            "may mean not detected or not determined. Write the limit, as in <0.01, or {missing}.",
        )
        reading = self._with_marks(replace(known or Reading(), unit=self._unit(known)))
        groups = {",": bool(reading.comma_groups), ".": reading.point_groups, "": False}
        numbers = np.array(
            [each.value(groups[each.ambiguous_mark]) if each.digits else np.nan for each in self.tokens]
        )
        sides = np.array([each.side for each in self.tokens], np.int8)
        reading = self._apply_limit(numbers, sides, reading, learn=known is None)

        values, censored = np.empty(len(self.text)), np.zeros(len(self.text), np.int8)
        values[self.is_plain] = self.plain_values
        values[self.other_rows], censored[self.other_rows] = (
            numbers[self.other_codes],
            sides[self.other_codes],
        )
        self._report()
        return Values(values, reading, censored)

    def _unit(self, known: Reading | None) -> str:
        units = [each.unit for each in self.tokens if each.unit]
        bare = len(self.plain) or any(each.digits and not each.unit and not each.side for each in self.tokens)
        unit = known.unit if known else units[0] if units and not bare else ""
        self._refuse(
            lambda each: each.unit not in ("", unit),
            "has a unit that the column's other values lack. Write them all as plain numbers in one unit.",
        )
        if unit:
            self.column.note("Units taken off the numbers", unit)
        return unit

    def _with_marks(self, reading: Reading) -> Reading:
        ambiguous = {each.ambiguous_mark for each in self.tokens} - {""}
        if self.commas or any("," in each.digits and not each.ambiguous_mark for each in self.tokens):
            self.column.note("Numbers written with commas")
        if not ambiguous:
            return replace(reading, comma_groups=False) if self.commas else reading
        column, file = marks_in(self.text), self.column.table.marks
        commas = comma_groups(column, file, reading.comma_groups)
        points = "." in ambiguous and point_groups(column, file, reading.point_groups)
        if commas and reading.comma_groups is None and self._are_all_small(reading):
            commas = None
        if commas is None:
            self._refuse(
                lambda each: each.ambiguous_mark == ",",
                "may have a decimal comma or a thousands separator. Write it with a point, or no mark.",
            )
        if not points and any(each.digits.count(".") and "," in each.digits[-4:] for each in self.tokens):
            self._refuse(
                lambda each: each.ambiguous_mark == "." and "." not in column,
                "may have a decimal point or a thousands separator. Remove the thousands separators.",
            )
        for mark, groups in ((",", commas), (".", points)):
            if groups and mark in ambiguous:
                self.column.warn(f"Numbers such as 1{mark}234 were read as thousands")
        return replace(reading, comma_groups=commas, point_groups=points)

    def _are_all_small(self, reading: Reading) -> bool:
        """Among values such as 0.512 and 1.733, ``1,234`` is as likely a slip of the finger."""
        others = np.array(reading.span) if reading.span else self.plain_values
        return len(others) > 0 and np.abs(others).max() < 100

    def _apply_limit(self, numbers: Floats, sides: Ints, reading: Reading, learn: bool) -> Reading:
        """Give cells such as ``BDL`` the column's limit."""
        stated = set(numbers[sides == BELOW_LIMIT].tolist())
        if len(stated) == 1 and (learn or reading.limit is None):
            reading = replace(reading, limit=stated.pop())
        unstated = self._where(lambda each: each.kind == "below detection")
        if reading.limit is None:
            self._refuse_at(unstated, "gives no detection limit. Write the limit, as in <0.01, or {missing}.")
        else:
            numbers[unstated], sides[unstated] = reading.limit, BELOW_LIMIT
        return reading

    def _report(self) -> None:
        spelt = [
            other for other, each in zip(self.others, self.tokens, strict=True) if each.kind == "missing"
        ]
        self.column.note_gaps(spelt)

    def _refuse(self, test: Callable[[Token], object], problem: str) -> None:
        self._refuse_at(self._where(test), problem)

    def _refuse_at(self, others: Mask, problem: str) -> None:
        if others.any():
            raise self.column.fault(self.other_rows[np.argmax(others[self.other_codes])], problem)
