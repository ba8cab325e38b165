"""A column of text as numbers, with detection limits, decimal commas and units."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.marks import is_ambiguous, marks_in
from ssel_dask.tables.cells.stated_errors import PLUS_MINUS, error_sizes, split_errors
from ssel_dask.tables.cells.thousands import EITHER, learn_thousands, thousands
from ssel_dask.tables.cells.tokens import COMMA_DECIMAL, EXPONENT, POINT_DECIMAL, Token, token
from ssel_dask.tables.cells.units import MOST_CODES, as_written, same_unit, with_letters_read
from ssel_dask.tables.cells.vocabulary import compact
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT, Reading

CODE = re.compile(r"\d+[a-z+]|[a-z]\d+|\d+\s*[-/\u2013]\s*\d+", re.IGNORECASE)
"""Classes such as 3a, 4+, B2 and 18-65."""
_POWER = re.compile(
    r"(?<=[0-9])\s*[xX×*·]\s*10(?:\s*(?:\^|\*\*)\s*([-+−]?[0-9]+)|([⁺⁻]?[⁰¹²³⁴-⁹]+))(?![0-9⁰¹²³⁴-⁹]|\s*/)"
)
"""The end of ``2.5 x 10^6``. Before a slash, as in ``x10^9/L``, it is a part of a unit."""


def plain_numbers(text: pa.Array) -> Floats | None:
    """The column's numbers if it holds nothing else."""
    with suppress(pa.ArrowInvalid):
        # Arrow is slow to fail on a long column of words, so a short one goes first.
        for part in (text[:64], text) if len(text) > 1000 else (text,):
            numbers = pc.cast(part, pa.float64())
        return numbers.to_numpy(zero_copy_only=False)
    return None


def numbers_and_limits(text: pa.Array, known: Reading | None) -> Values | None:
    """The column if it holds only numbers and limits such as ``<5``. Most do, and this is far quicker."""
    below, above = (np.asarray(pc.starts_with(text, sign).fill_null(False)) for sign in "<>")
    is_limit = below | above
    numbers = plain_numbers(
        pc.if_else(is_limit, pc.utf8_slice_codeunits(text, 1), text) if is_limit.any() else text
    )
    if numbers is None or np.isnan(numbers[is_limit]).any():
        return None
    sides = (BELOW_LIMIT * below + ABOVE_LIMIT * above).astype(np.int8)
    return Values(numbers, known or Reading(limit=_only_limit(numbers, sides)), sides)


def _with_exponents(text: pa.Array) -> pa.Array:
    """With ``2.5e6`` for ``2.5 x 10^6``. In ``5 ± 2 x 10^6`` it is unclear whose the power is."""

    def written(cell: str) -> str:
        is_clear = _POWER.search(re.split(PLUS_MINUS, cell)[0])
        return _POWER.sub(lambda power: f"e{compact(power[1] or power[2])}", cell) if is_clear else cell

    if not pc.any(pc.match_substring_regex(text, r"[0-9]\s*[xX×*·]\s*10")).as_py():
        return text
    texts, codes = distinct_texts(text)
    return pa.array([written(each) or None for each in texts], text.type).take(codes)


def _only_limit(values: Floats, sides: Ints) -> float | None:
    stated = np.unique(values[sides == BELOW_LIMIT])
    return float(stated[0]) if len(stated) == 1 else None


class NumberText:
    """Plain numbers are converted in bulk. Every other text is looked at once, however often it occurs."""

    def __init__(self, column: Column, text: pa.Array, known: Reading | None) -> None:
        # Earlier releases took x10^6 for a unit, and their runs still do.
        is_unit = known is not None and _POWER.search(f"1{known.unit}")
        text, self.errors = split_errors(text if is_unit else _with_exponents(text), known)
        self.column, self.text, self.known = column, text, known
        marks = column.table.marks
        self.commas = marks == {","}
        digits = COMMA_DECIMAL if self.commas else POINT_DECIMAL if marks == {"."} else "[0-9]+"
        is_plain = pc.match_substring_regex(text, rf"^-?{digits}{EXPONENT}$").fill_null(False)
        self.plain = text.filter(is_plain)
        self.is_plain: Mask = np.asarray(is_plain)
        self.other_rows = np.flatnonzero(~self.is_plain)
        self.others, self.other_codes = distinct_texts(text.take(self.other_rows))
        tokens = [token(other, column.missing.words) for other in self.others]
        self.tokens = with_letters_read(self.others, tokens, len(self.plain) > 0, known)

    @cached_property
    def plain_values(self) -> Floats:
        plain = pc.replace_substring(self.plain, ",", ".") if self.commas else self.plain
        return pc.cast(plain, pa.float64()).to_numpy()

    def _rows(self, test: Callable[[Token], object]) -> Mask:
        rows = np.zeros(len(self.text), bool)
        rows[self.other_rows] = np.array([bool(test(each)) for each in self.tokens], bool)[self.other_codes]
        return rows

    @property
    def has_numbers(self) -> bool:
        return len(self.plain) > 0 or any(each.kind == "number" for each in self.tokens)

    @property
    def has_only_words(self) -> bool:
        """Other than those such as ``BDL``, which stand for numbers."""
        return not self.has_numbers and any(each.kind == "word" for each in self.tokens)

    def is_numeric(self, is_identifier: bool) -> bool:
        """Whether any words are strays among numbers, rather than categories of which some are digits."""
        words = [other for other, each in zip(self.others, self.tokens, strict=True) if each.kind == "word"]
        if not self.has_numbers:
            # With no number in sight, "nm" is likelier a unit than "not measured".
            return not words and not {"nm", "ns"} & set(self.others)
        if not words:
            return True
        written = [each for each in self.tokens if each.kind == "number"]
        numbers = np.unique(np.concatenate([self.plain_values, [each.value for each in written]]))
        word_cells = int(self._rows(lambda each: each.kind == "word").sum())
        word_share = word_cells / (
            len(self.text) - int(self._rows(lambda each: each.kind == "missing").sum())
        )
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

    def values(self) -> Values:
        self._refuse_words()
        unit = self._unit()
        reading = self.known or Reading(unit=unit)
        values, sides = np.empty(len(self.text)), np.zeros(len(self.text), np.int8)
        values[self.is_plain] = self.plain_values
        numbers = np.array([each.value if each.digits else np.nan for each in self.tokens])
        values[self.other_rows] = numbers[self.other_codes]
        sides[self.other_rows] = np.array([each.side for each in self.tokens], np.int8)[self.other_codes]
        reading = self._apply_thousands(values, reading)
        reading = self._apply_limit(values, sides, reading)
        self._report()
        if self.errors is None or not self.column.is_response:
            return Values(values, reading, sides)
        return Values(values, reading, sides, error_sizes(self.errors, values, reading) ** 2)

    def _refuse_words(self) -> None:
        column = self.column
        for row in np.flatnonzero(self._rows(lambda each: each.kind == "word"))[:1]:
            remedy = "Correct it{missing}."
            if not column.is_new and not re.search(r"\d", word := self.text[row].as_py()):
                remedy += (
                    f" If it marks a limit, add --code {quote(f'{word}=below')} or {quote(f'{word}=above')}."
                )
            if column.is_response and not column.is_new:
                remedy += " If the column holds grades, list them with --levels."
            raise column.fault(row, f"is not a number. {remedy}")
        self._refuse(
            lambda each: each.kind == "nd",
            f"may mean not detected or not determined. {self._limit_remedy('')}{{missing}}.",
        )
        self._refuse(
            lambda each: each.kind == "above range",
            f"gives no upper limit. {self._limit_remedy('>')}{{missing}}.",
        )

    def _limit_remedy(self, sign: str) -> str:
        if self.column.is_new:
            return f"Write the limit, as in {sign or '<'}5"
        number, column = (quote(f"{self.column.name}={sign}{each}") for each in ("NUMBER", "COL"))
        return f"Give the limit with --limit {number}, or with --limit {column} if a column holds it"

    def _unit(self) -> str:
        units = [(text, each.unit) for text, each in zip(self.others, self.tokens, strict=True) if each.unit]
        bare = len(self.plain) or any(each.digits and not each.unit and not each.side for each in self.tokens)
        unit = self.known.unit if self.known else as_written(*units[0]) if units and not bare else ""
        others = "the column's other values" if self.known is None else "the training values"
        remedy = f"Write it in {unit}." if unit else "Write them all as plain numbers in one unit."
        self._refuse(
            lambda each: each.unit and not same_unit(each.unit, unit),
            f"has a unit that {others} lack. {remedy}",
        )
        if units:
            self.column.note("Units taken off the numbers", unit)
        return unit

    def _apply_thousands(self, values: Floats, reading: Reading) -> Reading:
        ambiguous = {
            ",": self._rows(lambda each: each.ambiguous_mark == ","),
            ".": self._rows(lambda each: each.ambiguous_mark == "."),
        }
        if self.commas or (reading.point_groups and self.column.table.marks == {"."}):
            ambiguous["," if self.commas else "."][self.is_plain] = is_ambiguous(self.plain)
        if self.known is None and (self.commas or ambiguous[","].any() or ambiguous["."].any()):
            written = pa.array([each.digits for each in self.tokens], pa.large_string())
            own = marks_in(pa.concat_arrays([self.plain, written]))
            reading = learn_thousands(self.column, ambiguous, own, self.plain_values, reading)
            has_both = any("." in each.digits and "," in each.digits[-4:] for each in self.tokens)
            if has_both and not reading.point_groups and "." not in own:
                self.column.refuse(ambiguous["."], EITHER["."])
        grouped = thousands(self.column, ambiguous, reading)
        values[grouped] = np.round(1000 * values[grouped])
        return reading

    def _apply_limit(self, values: Floats, sides: Ints, reading: Reading) -> Reading:
        """Give cells such as ``BDL`` the limit of the training column."""
        if self.known is None:
            reading = replace(reading, limit=_only_limit(values, sides))
        unstated = self._rows(lambda each: each.kind == "below detection")
        if reading.limit is None:
            # A --code word, or a qualifier beside no number, has been rewritten as this.
            origin = "(or a flag that means it) " * ("<LOD" in self.others)
            problem = f"{origin}gives no detection limit. {self._limit_remedy('')}{{missing}}."
            self.column.refuse(unstated, problem)
        elif unstated.any():
            values[unstated], sides[unstated] = reading.limit, BELOW_LIMIT
            self.column.note("Words such as BDL, read as below the column's limit", f"{reading.limit:g}")
        return reading

    def _report(self) -> None:
        has_commas = self.commas and pc.any(pc.match_substring(self.plain, ",")).as_py()
        if has_commas or any("," in each.digits for each in self.tokens):
            self.column.note("Numbers written with commas")
        if self.errors is not None and self.column.is_response:
            self.column.note("Values with stated errors, which weigh them")
            if self.errors.is_relative.any():
                self.column.note("Errors in %, read as shares of their values")
            if self.errors.may_be_relative:
                self.column.warn(
                    "45 ± 2% is read as 45% ± 2% (if it means 2% of 45, write 45 ± 0.9, or use --sd)"
                )
        elif self.errors is not None or any(each.is_approximate for each in self.tokens):
            self.column.note("Uncertainties and marks of an estimate taken off the numbers")
        self.column.note_gaps(
            other for other, each in zip(self.others, self.tokens, strict=True) if each.kind == "missing"
        )

    def _refuse(self, test: Callable[[Token], object], problem: str) -> None:
        if any(map(test, self.tokens)):
            self.column.refuse(self._rows(test), problem)
