"""The steps for a fit's tables, in their order: qualifiers, long tables, batches, joins."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from ssel_dask.errors import InputError, some
from ssel_dask.options import TableOptions
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.columns.names import Names, entries
from ssel_dask.tables.columns.roles import all_names, named_key, set_column_of
from ssel_dask.tables.exports.batches import find_batches, pooled
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.exports.long import Long, long_columns, long_ones_pooled
from ssel_dask.tables.exports.lookups import Lookup, join_columns, nothing_to_join_on, on_for_each
from ssel_dask.tables.exports.qualifiers import (
    evident_qualifiers,
    named_qualifiers,
    qualifier_entries,
    unclear_qualifier,
)
from ssel_dask.tables.exports.sample_columns import cell_codes, count
from ssel_dask.tables.exports.side_columns import names_a_side_column, with_side_columns
from ssel_dask.tables.exports.units import (
    unit_columns,
    with_one_unit_column,
)
from ssel_dask.tables.exports.yes_or_no import refuse_unclear_side
from ssel_dask.tables.formats.frames import DEFAULT_KEYS
from ssel_dask.tables.formats.table import Table

Named = tuple[str, Table]


class Exports:
    """Makes the datasets. ``options`` then suit their columns, and ``form`` says what was done."""

    def __init__(self, options: TableOptions, fold_columns: Sequence[str]) -> None:
        self.options, self.fold_columns = options, fold_columns
        self.form = ExportForm(negative_limits=options.negative_limits)
        self.joined_on: list[str] = []
        self._unmet = qualifier_entries(options.qualifier)

    def datasets(self, given: list[Named], seconds: list[Table]) -> dict[str, Table]:
        tables = [*(table for _, table in given), *seconds]
        written, where = all_names(tables), some(table.source for table in tables)
        self._check_long(tables, where)
        ons = on_for_each(self.options.on, len(seconds))
        given = [(name, self._qualified(table)) for name, table in given]
        seconds = [self._qualified(second) for second in seconds]
        for entry in self._unmet[:1]:
            absent = next((piece for piece in entry.split("=") if not written.like(piece.strip())), entry)
            raise written.unknown(absent, f"{where}, --qualifier")

        given = self._pooled(self._widened(given, ons))
        for second, on in long_ones_pooled(
            list(zip(seconds, ons, strict=True)), self.options.long, self._pool
        ):
            given = self._joined(given, second, on)

        datasets: dict[str, Table] = {}
        for name, table in given:
            if datasets.setdefault(name, table) is not table:
                raise InputError(
                    f"Two tables would both be the dataset {name!r}. "
                    "Rename one file, or in Python give a dict of dataset name to table."
                )
        # Ignoring a column that a step has used up is no mistake.
        left = all_names(list(datasets.values()))
        ignore = written.split(self.options.ignore)
        ignore = [each for each in ignore if left.matching([each]) or not written.matching([each])]
        self.options = replace(self.options, ignore=ignore)
        return datasets

    def _named(self, names: Names) -> list[str]:
        """The columns that have been given a role, which no step may take for something else."""
        options = self.options
        lists = (options.key, options.features, options.smiles, options.formula)
        asked = [options.group, options.set_column, *self.fold_columns]
        asked += [piece for each in lists for piece in names.split(each)]
        return [name for each in asked if each is not None for name in names.like(str(each))]

    def _qualified(self, table: Table) -> Table:
        options, names = self.options, table.index
        long = long_columns(table, options.long)
        values, responses = long[-1] if long else None, [] if long else names.matching(options.responses)
        found = []
        for entry in qualifier_entries(options.qualifier):
            if named := named_qualifiers(table, entry, values, responses):
                self._unmet = [other for other in self._unmet if other != entry]
            found += named
        taken = {*self._named(names), *long, *(each.column for each in found)}
        taken.update(name for piece in names.split(options.responses) for name in names.like(piece))
        missing = Missing(entries(options.missing))
        evident, unclear = evident_qualifiers(table, taken, values, responses, missing)
        ignored = set(names.matching(options.ignore))
        self._remember_ignored(
            {
                *filter(names_a_side_column, ignored),
                *ignored.intersection([*unclear, *(each.column for each in evident)]),
            }
        )
        unclear = [column for column in unclear if column not in ignored]
        told = {each.qualified for each in found}
        found += [each for each in evident if each.qualified not in told and each.column not in ignored]
        if unclear and responses:
            raise unclear_qualifier(table, unclear[0], [name for name in responses if name not in unclear])
        # A blank column of remarks may hold anything in new rows.
        kept = [
            (qualified, column)
            for qualified, column in found
            if count(cell_codes(table, column)) or qualified in told
        ]
        self.form = changed(self.form, qualifiers=list(dict.fromkeys([*self.form.qualifiers, *kept])))
        for qualified, column in found:
            refuse_unclear_side(table, column, qualified, long[:-1])
        return with_side_columns(table, found, values, responses, taken | ignored, missing)

    def _remember_ignored(self, columns: Iterable[str]) -> None:
        self.form = changed(self.form, ignored=sorted({*self.form.ignored, *columns}))

    def _widened(self, given: list[Named], ons: list[list[str]]) -> list[Named]:
        """Long tables are always pooled, since one sample's analytes may come in several files."""
        long = [each for each, (_, table) in enumerate(given) if long_columns(table, self.options.long)]
        if not long:
            return given
        table = self._pool([given[each][1] for each in long])
        on = [piece.split("=")[0] for each in ons for piece in table.index.split(each)]
        rest = [named for each, named in enumerate(given) if each not in long]
        rest.insert(long[0], (given[long[0]][0], self._wide(table, None, on)))
        return rest

    def _wide(self, table: Table, key: list[str] | None, on: Sequence[str] = ()) -> Table:
        options, names = self.options, table.index
        *analytes, values = columns = long_columns(table, options.long)
        needed, ignored = [*self._named(names), *names.find(on).values()], names.matching(options.ignore)
        named = list(names.select(entries(options.unit_column), f"{table.source}, --unit-column"))
        units = unit_columns(table, columns, [*needed, *ignored], *named[:1])
        unit_column = next(iter(units), None)
        long = Long(with_one_unit_column(table, values, units), analytes, values, unit_column)
        key = key or list(names.select(named_key(names, options), f"{table.source}, --key"))
        if not key:
            key, is_name = long.find_key()
            if options.key is None:
                self.options = replace(options, key=key if is_name else None)
        chosen = table.names if options.features is None else names.matching(options.features)
        optional = set(chosen).difference(ignored)
        wide = long.widened(key, set_column_of(table, options.set_column), needed, optional)
        table.findings.note("Unit column", *units)
        known = [*self.form.analytes, *filter(None, long.analytes)]
        self.form = changed(self.form, long=columns, unit_column=unit_column, analytes=known)
        return wide

    def _check_long(self, tables: list[Table], where: str) -> None:
        options = self.options
        if options.long is None and options.unit_column is not None:
            raise InputError("--unit-column is for a long table. Add --long NAMES,VALUES.")
        if options.long is not None and not any(long_columns(table, options.long) for table in tables):
            all_names(tables).select(options.long, f"{where}, --long")
            raise InputError(
                f"{where}: --long takes two columns of one table, the analyte's and the value's."
            )

    def _pooled(self, given: list[Named]) -> list[Named]:
        batches = find_batches([table for _, table in given], self.options)
        return [(given[each[0]][0], self._pool([given[batch][1] for batch in each])) for each in batches]

    def _pool(self, batches: list[Table]) -> Table:
        if len(batches) == 1:
            return batches[0]
        batches[0].findings.note(
            "Pooled as batches", *(f"{each.source} ({len(each):,} rows)" for each in batches)
        )
        names = all_names(batches)
        return pooled(batches, names.matching([*DEFAULT_KEYS, *entries(self.options.key)]))

    def _joined(self, given: list[Named], second: Table, asked: list[str]) -> list[Named]:
        """Every dataset that has the columns to match gains the second table's."""
        options, joined = self.options, dict[int, Table]()
        for position, (_, table) in enumerate(given):
            if not (on := join_columns(table, second, asked)):
                continue
            if long_columns(second, options.long):
                second = self._wide(second, [each.other for each in on])
            exact = table.index.matching([*entries(options.smiles), *entries(options.formula)])
            lookup = Lookup(second, on, exact)
            joined[position] = lookup.added_to(table, set(table.index.matching(options.responses)))
            lookup.refuse_doubt(table, is_default=not asked)
            lookup.report(table.findings)
            self.joined_on += [each.own for each in on]
            if len(joined) == 1:
                self.form = changed(self.form, joins=[*self.form.joins, list(map(str, on))])
        if not joined:
            raise nothing_to_join_on(given[0][1], second, asked)
        return [(name, joined.get(position, table)) for position, (name, table) in enumerate(given)]
