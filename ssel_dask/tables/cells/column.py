"""One column while it is read, and what comes of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import InputError
from ssel_dask.labels import Labels
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.vocabulary import carries_a_result, folded
from ssel_dask.tables.formats.table import Table, distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT, Reading

LONGEST_SHOWN = 60


class Missing:
    """The user's own spellings of "not measured". A number matches however it is written."""

    def __init__(self, spellings: Iterable[str], codes: Mapping[str, str] | None = None) -> None:
        """``codes`` are those of ``--code``, which may say that a number such as 999 is a value."""
        self.words = frozenset(map(folded, spellings))
        self.numbers = _numbers(self.words)
        self.spared = _numbers(word for word, meaning in (codes or {}).items() if meaning == "value")
        """The numbers that look like codes, but are values."""


def _numbers(words: Iterable[str]) -> list[float]:
    return [each.value for each in map(token, words) if each.digits and not (each.side or each.unit)]


@dataclass
class Column:
    table: Table
    name: str
    missing: Missing
    is_response: bool = False
    negative_limits: bool | None = None
    """Whether -5 means ``<5``. With None, a column in which it may is refused."""
    is_new: bool = False
    """Whether these are rows for a finished run, whose options can no longer change."""
    levels: tuple[str, ...] | None = None
    """What ``--levels`` says of it. Empty for a plain number."""

    def note(self, heading: str, detail: str = "") -> None:
        self.table.findings.note(heading, self._item(detail))

    def warn(self, heading: str, detail: str = "") -> None:
        self.table.findings.warn(heading, self._item(detail))

    def note_gaps(self, spellings: Iterable[str]) -> None:
        self.table.findings.note("Read as not measured", *map(repr, filter(None, spellings)))

    def _item(self, detail: str) -> str:
        return f"{self.name} ({detail})" if detail else self.name

    def refuse(self, rows: Mask, problem: str) -> None:
        """Quote the first such cell, if any. ``{missing}`` in the problem stands for the usual remedies."""
        if rows.any():
            raise self.fault(int(np.argmax(rows)), problem)

    def refuse_number(self, number: float, problem: str) -> None:
        """Quote the first cell that holds this number."""
        texts, codes = distinct_texts(self.table.text(self.name))
        is_it = np.array([bool(each.digits) and each.value == number for each in map(token, texts)])
        raise self.fault(int(np.argmax(is_it[codes])), problem)

    def fault(self, row: int, problem: str) -> InputError:
        cell = (self.table.take(np.array([row])).text(self.name)[0].as_py() or "")[:LONGEST_SHOWN]
        remedy = ""
        if not carries_a_result(cell):
            action = "leave it empty" if self.is_new else f"pass --missing {cell!r}"
            remedy = f", or {action} if it means not measured"
        if not (self.is_response or self.is_new):
            remedy += ", or --ignore the column"
        return self.table.fault(self.name, row, f"{cell!r} {problem.replace('{missing}', remedy)}")


@dataclass
class Values:
    values: Floats | pd.Categorical
    reading: Reading
    sides: Ints | None = None
    """Which of the values are limits: ``BELOW_LIMIT``, ``ABOVE_LIMIT`` or 0."""
    variance: Floats | None = None
    """The square of each value's stated error, and NaN where it has none."""

    @property
    def labels(self) -> Labels:
        """A response's values as intervals."""
        stated = np.asarray(self.values)
        if self.sides is None:
            return Labels(stated, stated, self.variance)
        lower = np.where(self.sides == BELOW_LIMIT, -np.inf, stated)
        return Labels(lower, np.where(self.sides == ABOVE_LIMIT, np.inf, stated), self.variance)
