"""The step that adds the columns of each ``--join`` table."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from ssel_dask.tables.exports.lookups import Lookup, On, join_columns, nothing_to_join_on
from ssel_dask.tables.exports.scope import Flow, Scope
from ssel_dask.tables.exports.widening import Widening
from ssel_dask.tables.formats.table import Table


class Joining(Struct, omit_defaults=True):
    on: list[list[str]] = field(default_factory=list)
    """For each joined table, the columns that matched it."""
    added: list[list[str]] = field(default_factory=list)
    """For each, the columns that it added. Formats 1 and 2 did not record them."""

    def columns(self) -> Iterator[tuple[list[str], list[str]]]:
        """For each recorded join, those that matched and those that it added, as the samples name them."""
        for on, added in zip(self.on, self.added, strict=False):
            yield [each.split("=")[0] for each in on], added

    def flags(self) -> Iterator[str]:
        for number, on in enumerate(self.on, 1):
            yield from ("--join", f"JOINED{number}", "--on", ",".join(on))

    def apply(self, flow: Flow, scope: Scope, widening: Widening) -> Flow:
        tables = flow.tables
        for second, asked in flow.seconds:
            tables = self._joined(tables, second, asked, scope, widening)
            tables = tables if scope.is_new else list(tables)
        return Flow(tables, [])

    def _joined(
        self,
        tables: Iterable[tuple[str, Table]],
        second: Table,
        asked: list[str],
        scope: Scope,
        widening: Widening,
    ) -> Iterator[tuple[str, Table]]:
        """Every table that has the columns to match gains the second table's."""
        lookups: dict[tuple[str, tuple[On, ...]], Lookup] = {}
        added: dict[str, None] = {}
        for name, table in tables:
            on = join_columns(table, second, asked or (self._recorded(table, second) if scope.is_new else []))
            if not on:
                if scope.must_join:
                    raise nothing_to_join_on(table, second, asked)
                yield name, table
                continue
            if (key := (name, tuple(on))) not in lookups:
                is_long = widening.columns_in(second)
                wide = widening.wide(second, scope, [each.other for each in on]) if is_long else second
                lookups[key] = Lookup(wide, on, scope.select(table, scope.notations))
            joined = lookups[key].added_to(
                table, () if scope.is_new else set(scope.select(table, scope.responses))
            )
            if not scope.is_new:
                lookups[key].refuse_doubt(table, is_default=not asked)
                scope.joined_on += [each.own for each in on]
                added |= dict.fromkeys(joined.names[len(table.names) :])
            yield name, joined
        for lookup in lookups.values():
            lookup.report(scope.findings)
        if not scope.is_new:
            if not lookups:
                raise nothing_to_join_on(table, second, asked)
            self.on.append(list(map(str, next(iter(lookups))[1])))
            self.added.append(list(added))

    def _recorded(self, table: Table, second: Table) -> list[str]:
        """The most columns of any of the fit's joins that these two tables can be matched by."""
        possible = [
            on
            for on in self.on
            if all(
                table.index.like(each.split("=")[0]) and second.index.like(each.split("=")[-1]) for each in on
            )
        ]
        return max(possible, key=len, default=[])
