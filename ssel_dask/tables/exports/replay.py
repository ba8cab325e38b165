"""The same steps for new rows, which may come in the training tables' form or with a row for each sample."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import pyarrow.compute as pc

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.columns.roles import set_column_of
from ssel_dask.tables.exports.assembled import with_empty_columns
from ssel_dask.tables.exports.batches import pooled
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.exports.long import Long, long_columns, long_ones_pooled
from ssel_dask.tables.exports.lookups import Lookup, On, join_columns, nothing_to_join_on
from ssel_dask.tables.exports.qualifiers import Qualifier, evident_qualifiers
from ssel_dask.tables.exports.side_columns import with_side_columns
from ssel_dask.tables.exports.units import (
    unit_columns,
    with_one_unit_column,
)
from ssel_dask.tables.exports.yes_or_no import refuse_unclear_side
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import Table


class NewExports:
    def __init__(
        self,
        form: ExportForm,
        key: list[str],
        features: list[str],
        responses: list[str],
        notations: Collection[str],
        missing: Missing,
        measured: bool,
    ) -> None:
        self.form, self.key, self.features, self.responses = form, key, features, responses
        self.notations, self.missing = notations, missing
        self._measured = measured
        self._read = [*features, *(responses if measured else ())]
        self._unqualified: dict[str, bool] = {}
        """Each qualifier column that a file lacks, and whether its cells show limits themselves."""
        self.findings = Findings()
        self._of_files: list[Findings] = []
        self._joins: list[tuple[Table, list[str]]] = []
        self._lookups: dict[tuple[int, tuple[On, ...]], Lookup] = {}

    def join(self, second: Table, on: list[str]) -> None:
        joins = [*self._joins, (self._qualified(second), on)]
        self._joins = long_ones_pooled(joins, self.form.long, lambda tables: pooled(tables, self.key))

    def tables(self, blocks: Iterable[Table], must_join: bool) -> Iterator[Table]:
        """Blocks of a long table are held until its end, since a sample's rows may be anywhere."""
        for is_long, alike in groupby(map(self._qualified, blocks), self._is_long):
            for table in [self._wide(pooled(list(alike), self.key), self.key)] if is_long else alike:
                yield self._joined(table, must_join)

    def all_findings(self) -> Findings:
        findings = Findings.merged([*self._of_files, self.findings])
        findings.warn(
            "Limits are read as values, since a qualifier column of the training table is absent "
            "(add it, or write limits as <5)",
            *(absent for absent, shows_limits in self._unqualified.items() if not shows_limits),
        )
        for lookup in self._lookups.values():
            lookup.report(findings)
        return findings

    def _is_long(self, table: Table) -> bool:
        return bool(long_columns(table, self.form.long))

    def _qualified(self, table: Table) -> Table:
        self._of_files.append(table.findings)
        own = table.index.find(name for pair in self.form.qualifiers for name in pair)
        found = [
            Qualifier(own[one], own[other])
            for one, other in self.form.qualifiers
            if {one, other} <= own.keys()
        ]
        long = long_columns(table, self.form.long)
        named = table.index.find([*self.key, *self.features, *self.responses, *self.form.ignored])
        taken = {*named.values(), *long, *own.values()}
        table = replace(table, findings=self.findings)
        values = long[-1] if long else None
        evident, unclear = evident_qualifiers(table, taken, values, self.responses, self.missing)
        self.findings.warn(
            "Not used, though they mark limits (name one after its column, as in Cu_qualifier)", *unclear
        )
        told = {each.qualified for each in found}
        found += [each for each in evident if each.qualified not in told]
        self._note_unqualified(table, {each.qualified for each in found}, long)
        for qualified, column in set(found).intersection(evident):
            refuse_unclear_side(table, column, qualified, long[:-1])
        read = list(table.index.find(self.responses).values()) if self._measured else []
        return with_side_columns(table, found, values, read, taken, self.missing)

    def _note_unqualified(self, table: Table, qualified: set[str], long: list[str]) -> None:
        if not self.form.qualifiers:
            return
        read = set(table.index.find(self._read).values())
        if long and Names(self.form.analytes).find(self._read):
            read.add(long[-1])
        for name, column in self.form.qualifiers:
            for own in read.intersection(table.index.like(name)) - qualified:
                if len(text := table.text(own).drop_null()):
                    absent = f"{column} (of {own} in {table.source})"
                    shows_limits = pc.any(pc.match_substring_regex(text, "^[<>≤≥]")).as_py()
                    self._unqualified[absent] = self._unqualified.get(absent) or shows_limits

    def _wide(self, table: Table, key: Sequence[str]) -> Table:
        names, form = table.index, self.form
        *analytes, values = columns = long_columns(table, form.long)
        needed = set(names.find(self.features).values())
        stated = names.like(form.unit_column) if form.unit_column else []
        units = unit_columns(table, columns, [*needed, *form.ignored], *stated[:1])
        long = Long(with_one_unit_column(table, values, units), analytes, values, next(iter(units), None))
        own_key = list(names.find(key).values())
        if not key or len(own_key) < len(key):
            own_key = long.find_key()[0]
        wide = long.widened(own_key, set_column_of(table, None), needed, optional=())
        # An analyte that was not measured has no row, just as it would have an empty cell.
        features, present = set(self.features), wide.index.find(form.analytes)
        absent = [name for name in form.analytes if name in features and name not in present]
        self.findings.warn("Features that the long table has no row for, taken as empty", *absent)
        return with_empty_columns(wide, absent)

    def _joined(self, table: Table, must_join: bool) -> Table:
        for position, (second, asked) in enumerate(self._joins):
            on = join_columns(table, second, asked or self._as_in_training(table, second))
            if not on and must_join:
                raise nothing_to_join_on(table, second, asked)
            if on:
                if (key := (position, tuple(on))) not in self._lookups:
                    wide = (
                        self._wide(second, [each.other for each in on]) if self._is_long(second) else second
                    )
                    self._lookups[key] = Lookup(wide, on, self.notations)
                table = self._lookups[key].added_to(table)
        return table

    def _as_in_training(self, table: Table, second: Table) -> list[str]:
        """The most columns of any of training's joins that these two tables can be matched by."""
        possible = [
            on
            for on in self.form.joins
            if all(
                table.index.like(each.split("=")[0]) and second.index.like(each.split("=")[-1]) for each in on
            )
        ]
        return max(possible, key=len, default=[])
