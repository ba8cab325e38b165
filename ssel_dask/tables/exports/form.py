"""The steps that make exports one row for each sample. A fit records them, and new rows replay them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import Struct, field

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.columns.roles import find_key
from ssel_dask.tables.exports.joining import Joining
from ssel_dask.tables.exports.lookups import join_columns
from ssel_dask.tables.exports.retests import set_aside, with_results
from ssel_dask.tables.exports.rounds import Named, datasets_of
from ssel_dask.tables.exports.sample_columns import analytes_of
from ssel_dask.tables.exports.scope import Flow, Scope
from ssel_dask.tables.exports.side_columns import SideColumns
from ssel_dask.tables.exports.widening import Widening, pool
from ssel_dask.tables.formats.table import Table


class ExportForm(Struct, omit_defaults=True):
    """Each step starts from the options, and adds to its record what it finds in the fit's tables."""

    side_columns: SideColumns = field(default_factory=SideColumns)
    widening: Widening = field(default_factory=Widening)
    joining: Joining = field(default_factory=Joining)
    transposed: bool = False
    negative_limits: bool | None = None
    levels: list[str] = field(default_factory=list)

    @property
    def long(self) -> list[str]:
        return self.widening.columns

    @property
    def joins(self) -> list[list[str]]:
        return self.joining.on

    def apply(
        self, flow: Flow, scope: Scope, options: TableOptions | None = None
    ) -> Iterable[tuple[str, Table]]:
        """Only a fit has ``options``, and only its tables are sorted into batches and datasets."""
        flow = self.side_columns.apply(flow, scope, self.widening)
        flow = self.widening.apply(flow, scope)
        if options is None:
            return self.joining.apply(flow, scope, self.widening).tables
        tables, later = self._before_and_after_join(flow, scope, options)
        joined = Names(name for second, _ in flow.seconds for name in self._names(second))
        # Later tables may add to the responses that the first gets by a join. They are not matched by those.
        gained = [name for name in joined.matching(scope.responses) if not tables[0][1].index.like(name)]
        flow = _batches_pooled(flow._replace(tables=tables), scope, options, gained)
        parts = [(name, *set_aside(table, gained)) for name, table in flow.tables]
        flow = flow._replace(tables=[(name, table) for name, table, _ in parts])
        flow = self.joining.apply(flow, scope, self.widening)
        flow = flow._replace(
            tables=[
                (name, with_results(table, results, options))
                for (name, table), (_, _, results) in zip(flow.tables, parts, strict=True)
            ]
        )
        if later:
            flow = _batches_pooled(flow._replace(tables=[*flow.tables, *later]), scope, options)
        return flow.tables

    def _before_and_after_join(
        self, flow: Flow, scope: Scope, options: TableOptions
    ) -> tuple[list[Named], list[Named]]:
        """Recipes that ``suggest`` drew have the joined columns already, and later results may cite them."""
        tables = list(flow.tables)
        first = tables[0][1]
        is_joined = [self._is_joined(table, first, flow, scope) for _, table in tables]
        if not any(is_joined):
            return tables, []
        split = is_joined.index(True)
        key = find_key([table for _, table in tables], replace(options, key=scope.key))
        features = Names(scope.read(first).difference(first.index.find(key).values()))
        before, after = tables[:split], []
        for (name, table), has_columns in zip(tables[split:], is_joined[split:], strict=True):
            if has_columns or not features.find(_but_responses(table, scope)):
                after.append((name, table))
            elif key:
                before.append((name, table))
            else:
                # Moving it would renumber the rows.
                raise InputError(
                    f"{table.source} needs --join, but follows {tables[split][1].source}, which has the "
                    "joined columns already. Add those columns to it, or give every table a key."
                )
        return before, after

    def _is_joined(self, table: Table, first: Table, flow: Flow, scope: Scope) -> bool:
        """Whether it has a feature that the first table gets only from a join."""
        for second, on in flow.seconds:
            long = self.widening.columns_in(second)
            names = Names(self._names(second))
            own = _but_responses(table, scope).difference(long)
            gained = [name for name in own if names.like(name) and not first.index.like(name)]
            if gained and join_columns(first, second, on):
                return True
        return False

    def _names(self, second: Table) -> list[str]:
        long = self.widening.columns_in(second)
        return [*second.names, *(analytes_of(second, long[:-1])[0] if long else ())]

    def flags(self) -> Iterator[str]:
        """The words of a command that reads them again. Those in capitals stand for files."""
        for step in (self.widening, self.side_columns, self.joining):
            yield from step.flags()
        for entry in self.levels:
            yield from ("--levels", entry)
        if self.transposed:
            yield "--transpose"
        if self.negative_limits is not None:
            yield "--negative-limits" if self.negative_limits else "--no-negative-limits"


def replay_exports(
    form: ExportForm, blocks: Iterable[Table], seconds: list[tuple[Table, list[str]]], scope: Scope
) -> Iterator[Table]:
    """New rows, which may come in the training tables' form or with a row for each sample."""

    def gathered(table: Table) -> Table:
        scope.findings.add(table.findings)
        return replace(table, findings=scope.findings)

    flow = Flow((("", block) for block in blocks), seconds).each(gathered, lambda: None)
    return (table for _, table in form.apply(flow, scope))


def _but_responses(table: Table, scope: Scope) -> set[str]:
    return scope.read(table).difference(scope.select(table, scope.responses))


def _batches_pooled(flow: Flow, scope: Scope, options: TableOptions, gained: Sequence[str] = ()) -> Flow:
    options = replace(options, key=scope.key)
    datasets = datasets_of(list(flow.tables), options, lambda each: pool(each, scope), scope.named, gained)
    return flow._replace(tables=datasets)
