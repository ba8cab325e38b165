"""One column while it is read, and what comes of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.vocabulary import folded
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.samples import Reading

LONGEST_SHOWN = 60


class Missing:
    """The user's own spellings of "not measured". A number matches however it is written."""

    def __init__(self, spellings: Iterable[str]) -> None:
        self.words = frozenset(map(folded, spellings))
        tokens = map(token, self.words)
        self.numbers = [each.value(False) for each in tokens if each.digits and not (each.side or each.unit)]


@dataclass
class Column:
    table: Table
    name: str
    missing: Missing
    is_response: bool = False

    def note(self, heading: str, detail: str = "") -> None:
        self.table.findings.note(heading, self._item(detail))

    def warn(self, heading: str, detail: str = "") -> None:
        self.table.findings.warn(heading, self._item(detail))

    def _item(self, detail: str) -> str:
        return f"{self.name} ({detail})" if detail else self.name

    def fault(self, row: int, problem: str) -> InputError:
        """An error that quotes the cell. ``{missing}`` in the problem stands for the usual remedy."""
        cell = repr((self.table.text(self.name)[row].as_py() or "")[:LONGEST_SHOWN])
        remedy = f"pass --missing {cell} if it means not measured"
        remedy += "" if self.is_response else ", or --ignore the column"
        return self.table.fault(self.name, row, f"{cell} {problem.format(missing=remedy)}")


@dataclass
class Values:
    values: Floats | pd.Categorical
    reading: Reading
    censored: Ints | None = None
