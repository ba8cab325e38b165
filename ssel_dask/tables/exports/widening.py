"""The step that gives a long table a column for each analyte."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.tables.cells.weights import read_weights
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.columns.roles import ROW_NUMBER, all_names, set_column_of
from ssel_dask.tables.exports.assembled import with_empty_columns
from ssel_dask.tables.exports.batches import pooled
from ssel_dask.tables.exports.long import Long, long_columns, long_ones_pooled
from ssel_dask.tables.exports.scope import Flow, Scope
from ssel_dask.tables.exports.units import unit_columns, with_one_unit_column
from ssel_dask.tables.formats.header import DEFAULT_KEYS
from ssel_dask.tables.formats.table import Table


class Widening(Struct, omit_defaults=True):
    columns: list[str] = field(default_factory=list)
    """A long table's columns of names, and then of values."""
    unit_column: str | None = None
    analytes: list[str] = field(default_factory=list)

    def flags(self) -> Iterator[str]:
        if self.columns:
            yield from ("--long", ",".join(self.columns))
        if self.unit_column:
            yield from ("--unit-column", self.unit_column)

    def columns_in(self, table: Table) -> list[str]:
        """Empty if the table is not long."""
        return long_columns(table, self.columns)

    def results_in(self, table: Table) -> list[str]:
        """The same columns, also of a list of results that needs no ``--long``."""
        return self.columns_in(table) or table.listed

    def apply(self, flow: Flow, scope: Scope) -> Flow:
        """Long tables are pooled, since one sample's analytes may come in several files or blocks."""
        on = [piece.split("=")[0] for _, each in flow.seconds for entry in each for piece in entry.split(",")]

        def tables() -> Iterator[tuple[str, Table]]:
            remaining, key = iter(flow.tables), list[str]()
            for name, table in remaining:
                if not self.columns_in(table):
                    if scope.key is None:
                        key = key or table.index.matching(DEFAULT_KEYS)[:1]
                    yield name, table
                    continue
                # A few later results cannot show which column is their key, but an earlier table does.
                rest = list(remaining)
                long = pool([table, *(each for _, each in rest if self.columns_in(each))], scope)
                yield name, self.wide(long, scope, list(long.index.find(key).values()), on)
                yield from (named for named in rest if not self.columns_in(named[1]))

        return Flow(tables(), long_ones_pooled(flow.seconds, self.columns, lambda each: pool(each, scope)))

    def wide(self, table: Table, scope: Scope, key: Sequence[str] = (), on: Sequence[str] = ()) -> Table:
        *analytes, values = columns = self.columns_in(table)
        needed = [*scope.named(table), *table.index.find(on).values()]
        ignored = scope.select(table, scope.ignored)
        stated = table.index.like(self.unit_column) if self.unit_column else []
        units = unit_columns(table, columns, [*needed, *ignored], *stated[:1])
        long = Long(with_one_unit_column(table, values, units), analytes, values, next(iter(units), None))
        for name in table.index.like(scope.weight)[:1] if scope.weight else ():
            long.weigh(name, read_weights(long.table, name, scope.missing))
        optional = set() if scope.is_new else scope.read(table)
        set_column = set_column_of(table, scope.set_column)
        wide = long.widened(
            key or _key(long, scope), set_column, needed, optional, None if scope.is_new else ignored
        )
        if not scope.is_new:
            table.findings.note("Unit column", *filter(None, [long.unit_column, *units]))
            self.unit_column = self.unit_column or long.unit_column
            self.analytes += filter(None, long.analytes)
            return wide
        # An analyte that was not measured has no row, just as it would have an empty cell.
        features, present = set(scope.features or ()), wide.index.find(self.analytes)
        absent = [name for name in self.analytes if name in features and name not in present]
        table.findings.warn("Features that the long table has no row for, taken as empty", *absent)
        return with_empty_columns(wide, absent)


def _key(long: Long, scope: Scope) -> list[str]:
    """The one that was asked for. New rows may lack it."""
    names = long.table.index
    asked = list(scope.key or ()) if scope.is_new else names.split(scope.key)
    if asked == [ROW_NUMBER] and not names.like(ROW_NUMBER):
        asked = []
    if asked and (not scope.is_new or len(names.find(asked)) == len(asked)):
        return list(names.select(asked, f"{long.table.source}, --key"))
    key, is_name = long.find_key()
    if scope.key is None and is_name:
        scope.key = key
    return key


def asked_widening(options: TableOptions, tables: list[Table], where: str) -> Widening:
    if options.long is None:
        if options.unit_column is not None:
            raise InputError("--unit-column is for a long table. Add --long NAMES,VALUES.")
        return Widening()
    long = [table for table in tables if long_columns(table, options.long)]
    if not long:
        all_names(tables).select(options.long, f"{where}, --long")
        raise InputError(f"{where}: --long takes two columns of one table, the analyte's and the value's.")
    units = all_names(long).select(entries(options.unit_column), f"{where}, --unit-column")
    return Widening(long_columns(long[0], options.long), next(iter(units), None))


def pool(batches: list[Table], scope: Scope) -> Table:
    if len(batches) > 1 and not scope.is_new:
        scope.findings.note("Pooled as batches", *(f"{each.source} ({len(each):,} rows)" for each in batches))
    return pooled(batches, all_names(batches).matching([*DEFAULT_KEYS, *entries(scope.key)]))
