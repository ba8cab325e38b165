"""A fit's tables through the steps, which start from its options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ssel_dask.errors import InputError, some
from ssel_dask.options import TableOptions
from ssel_dask.options.table import assignments
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.columns.roles import all_names
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.exports.lookups import on_for_each
from ssel_dask.tables.exports.scope import Flow, Scope
from ssel_dask.tables.exports.side_options import asked_side_columns, with_list_marked
from ssel_dask.tables.exports.widening import asked_widening
from ssel_dask.tables.formats.table import Table


@dataclass
class Exported:
    """A fit's tables, with a row for each sample."""

    datasets: dict[str, Table]
    options: TableOptions
    """As they suit these tables' columns."""
    form: ExportForm
    joined_on: list[str]


def fit_exports(
    given: list[tuple[str, Table]], seconds: list[Table], options: TableOptions, fold_columns: Sequence[str]
) -> Exported:
    given = [given[0], *((name, with_list_marked(table, given[0][1], options)) for name, table in given[1:])]
    tables = [*(table for _, table in given), *seconds]
    for table in (table for table in tables if not len(table)):
        raise InputError(f"{table.source} has a header but no rows. Export it again.")
    written, where = all_names(tables), some(table.source for table in tables)
    options = _with_structures(options, tables)
    widening = asked_widening(options, tables, where)
    levels = assignments(options.levels, "--levels", "grade=poor,fair,fine")
    form = ExportForm(
        asked_side_columns(options, tables, widening, where),
        widening,
        transposed=bool(options.transpose),
        negative_limits=options.negative_limits,
        levels=[f"{name}={','.join(entries(listed))}" for name, listed in levels],
    )
    singles = (options.group, options.set_column, options.weight, *fold_columns)
    scope = Scope(
        is_new=False,
        missing=Missing(entries(options.missing)),
        key=options.key,
        responses=options.responses,
        features=options.features,
        ignored=options.ignore,
        notations=[*entries(options.smiles), *entries(options.formula)],
        others=[str(name) for name in singles if name is not None],
        set_column=options.set_column,
        weight=None if options.weight is None else str(options.weight),
        findings=tables[0].findings,
    )
    flow = Flow(given, list(zip(seconds, on_for_each(options.on, len(seconds)), strict=True)))
    datasets: dict[str, Table] = {}
    for name, table in form.apply(flow, scope, options):
        if datasets.setdefault(name, table) is not table:
            raise InputError(
                f"Two tables would both be the dataset {name!r}. "
                "Rename one file, or in Python give a dict of dataset name to table. "
                "If the later one only adds results, --ignore the columns that the first lacks."
            )
    # Ignoring a column that a step has used up is no mistake.
    left = all_names(list(datasets.values()))
    ignore = [
        each
        for each in written.split(options.ignore)
        if left.matching([each]) or not written.matching([each])
    ]
    return Exported(datasets, replace(options, key=scope.key, ignore=ignore), form, scope.joined_on)


def _with_structures(options: TableOptions, tables: list[Table]) -> TableOptions:
    """An SD file's structures are molecules, unless other columns were chosen."""
    structures = [
        table.smiles
        for table in tables
        if table.smiles
        and table.smiles not in table.index.matching(options.ignore)
        and (options.features is None or table.smiles in table.index.matching(options.features))
    ]
    return replace(options, smiles=structures[:1]) if structures and options.smiles is None else options
