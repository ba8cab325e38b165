"""What a run remembers of how its tables were exported."""

from collections.abc import Iterator

from msgspec import Struct, field


class ExportForm(Struct, frozen=True, omit_defaults=True):
    long: list[str] = field(default_factory=list)
    """A long table's columns of names, and then of values."""
    unit_column: str | None = None
    analytes: list[str] = field(default_factory=list)
    qualifiers: list[tuple[str, str]] = field(default_factory=list)
    """Each qualified column, and its qualifier."""
    ignored: list[str] = field(default_factory=list)
    """Columns of qualifiers, limits or units that would have been used, but for ``--ignore``."""
    joins: list[list[str]] = field(default_factory=list)
    """For each joined table, the columns that matched it."""
    negative_limits: bool | None = None

    def flags(self) -> Iterator[str]:
        """The words of a command that reads them again. Those in capitals stand for files."""
        if self.long:
            yield from ("--long", ",".join(self.long))
        if self.unit_column:
            yield from ("--unit-column", self.unit_column)
        for qualified, column in self.qualifiers:
            yield from ("--qualifier", f"{qualified}={column}")
        for column in self.ignored:
            yield from ("--ignore", column)
        for number, on in enumerate(self.joins, 1):
            yield from ("--join", f"JOINED{number}", "--on", ",".join(on))
        if self.negative_limits is not None:
            yield "--negative-limits" if self.negative_limits else "--no-negative-limits"
