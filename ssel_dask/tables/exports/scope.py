"""What the steps work on, and what they need to know of the columns' roles."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from ssel_dask.options import Columns
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import Table


class Flow(NamedTuple):
    """The tables between two steps."""

    tables: Iterable[tuple[str, Table]]
    """Each with its dataset's name. New rows come as blocks, which are read as they are needed."""
    seconds: list[tuple[Table, list[str]]]
    """The tables to join, each with its ``--on``."""

    def each(self, change: Callable[[Table], Table], after: Callable[[], None]) -> "Flow":
        def tables() -> Iterator[tuple[str, Table]]:
            yield from ((name, change(table)) for name, table in self.tables)
            after()

        return Flow(tables(), [(change(second), on) for second, on in self.seconds])


@dataclass
class Scope:
    """A fit has its roles from the options, as lists and globs. New rows have the run's exact names."""

    is_new: bool
    missing: Missing
    key: Columns | None
    responses: Columns
    features: Columns | None
    """None stands for every other column."""
    ignored: Columns | None
    notations: Sequence[str]
    others: Sequence[str] = ()
    """The columns of groups, folds and the like."""
    set_column: str | None = None
    weight: str | None = None
    reads_responses: bool = True
    must_join: bool = False
    """Whether every table must match each joined table. Otherwise, in a fit, one must."""
    findings: Findings = field(default_factory=Findings)
    joined_on: list[str] = field(default_factory=list)

    def select(self, table: Table, names: Columns | None) -> list[str]:
        """The table's own spellings."""
        return list(table.index.find(names or ()).values()) if self.is_new else table.index.matching(names)

    def _exactly(self, table: Table, names: Columns | None) -> list[str]:
        pieces = names or () if self.is_new else table.index.split(names)
        return [name for piece in pieces for name in table.index.like(piece)]

    def named(self, table: Table) -> list[str]:
        """The columns that describe the samples and were asked for by name."""
        lists = (self.key, self.features, self.notations, self.others)
        return [name for names in lists for name in self._exactly(table, names)]

    def taken(self, table: Table) -> set[str]:
        """The columns that no step may take for something else. A glob does not claim one."""
        return {*self.named(table), *self._exactly(table, self.responses)}

    def read(self, table: Table) -> set[str]:
        """The columns whose values are used."""
        features = table.names if self.features is None else self.select(table, self.features)
        responses = self.select(table, self.responses) if self.reads_responses else []
        return set(features).difference(self.select(table, self.ignored)).union(responses)


class Side(Struct, frozen=True, omit_defaults=True):
    """Something that says how to read the results in the column ``of``, or those of that analyte."""

    role: Literal["codes", "qualifier", "limit", "sd", "unit", "unused"]
    of: str
    column: str = ""
    number: str = ""
    """A limit that is the same in every row, in place of a column."""
    sign: str = ""
    """``-`` for a qualifier whose sides are reversed, and ``>`` for an upper limit."""
    label: str = ""
    """For a limit that was found and not named: the heading that says which kind it is."""
