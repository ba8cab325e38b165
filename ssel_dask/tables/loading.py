"""From the user's tables to samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import InputError, some
from ssel_dask.options import TableOptions
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.levels import are_numbers, asked_levels
from ssel_dask.tables.cells.weights import read_weights
from ssel_dask.tables.columns.groupings import fold_codes, group_codes, repeating_codes
from ssel_dask.tables.columns.keys import read_keys
from ssel_dask.tables.columns.names import Names, entries
from ssel_dask.tables.columns.roles import (
    ROW_NUMBER,
    Roles,
    check_product_names,
    find_roles,
    training_rows,
    wanted_columns,
)
from ssel_dask.tables.datasets import feature_names, read_dataset
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.exports.hints import better_message
from ssel_dask.tables.exports.result_tables import refuse_predictions, without_advice
from ssel_dask.tables.exports.retests import AGREEMENT
from ssel_dask.tables.exports.training import Exported, fit_exports
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.sources import LONE_FRAME, Tables, read_table
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.given import given_tables, joined_tables
from ssel_dask.tables.join import Joined, join
from ssel_dask.tables.parts import ColumnReader, Part
from ssel_dask.tables.samples import Dataset, Samples, Summary
from ssel_dask.tables.summary import summarise

_KNOWN_NAMES = 200
"""A key is among a table's first columns."""


def load_samples(tables: Tables, options: TableOptions, fold_columns: Sequence[str] = ()) -> Samples:
    """Read, check and join the tables of a fit. ``fold_columns`` are kept apart from the features."""
    given, wanted = given_tables(tables), wanted_columns(options, fold_columns)
    every = [*given, *joined_tables(options.join)]
    transposed = bool(options.transpose)
    read = [read_table(given[0].label, given[0].source, wanted, False, transposed)]

    responses = set(read[0].index.matching(options.responses))
    names_of_samples = [ROW_NUMBER, *(name for name in read[0].names[:_KNOWN_NAMES] if name not in responses)]

    def or_known(names: Names) -> list[str]:
        # A list of results has a response's name in every row, and its header must score as well.
        return [*wanted(names), *names_of_samples]

    read += [read_table(each.label, each.source, or_known, False, transposed) for each in given[1:]]
    read += [read_table(each.label, each.source, wanted, False) for each in every[len(given) :]]
    findings = Findings.merged(table.findings for table in read)
    read = [replace(table, findings=findings) for table in read]
    named = [
        (each.name, without_advice(table, read[0].index, options.responses))
        for each, table in zip(given, read, strict=False)
    ]
    for _, table in named[1:]:
        refuse_predictions(table, read[0].index, options.responses)
    try:
        exports = fit_exports(named, read[len(given) :], options, fold_columns)
        return _samples(exports, fold_columns, as_given=False)
    except InputError as error:
        # A later table may list results in another layout than the first's.
        is_wide = any(table.index.matching(options.responses) for table in (read[0], *read[len(given) :]))
        laid_out = [every[0], *every[len(given) :]] if is_wide else every
        if message := better_message(error, laid_out, read[: len(given)], options):
            raise InputError(message) from None
        raise


def table_samples(table: Table, options: TableOptions, fold_columns: Sequence[str]) -> Samples:
    """Nothing is guessed about the table's rows and roles, and every row is a training row."""
    return _samples(Exported({LONE_FRAME: table}, options, ExportForm(), []), fold_columns, as_given=True)


def _samples(exports: Exported, fold_columns: Sequence[str], as_given: bool) -> Samples:
    tables = exports.datasets
    options, read = exports.options, list(tables.values())
    findings = read[0].findings
    roles = find_roles(read, options, fold_columns, as_given)
    spellings = entries(options.missing)
    missing = Missing(spellings, exports.form.side_columns.codes)
    levels = asked_levels(options.levels, roles.responses)
    readers = [
        ColumnReader(missing, as_given, roles.notations, options.negative_limits, levels=levels) for _ in read
    ]
    parts = [_part(table, roles, reader) for table, reader in zip(read, readers, strict=True)]
    joined = join(parts, roles.key, roles.responses)
    _settle_levels(parts, readers, roles.responses)
    if as_given:
        joined.training[:] = True
    weights = None if roles.weight is None else _weights(parts, joined, roles.weight, missing)
    if weights is not None:
        weightless = np.array(joined.keys, object)[joined.training & (weights == 0)]
        findings.note("Rows whose weight is 0, which are predicted and not trained on", *weightless)
        joined.training &= weights > 0
    _check_rows(parts, joined, roles, findings)
    datasets = [
        read_dataset(name, part.table, rows, joined, roles, reader)
        for name, part, rows, reader in zip(tables, parts, joined.positions, readers, strict=True)
    ]

    features = [name for dataset in datasets for name in dataset.features.columns]
    key_name = ",".join(roles.key) or _unused(ROW_NUMBER, {*features, *roles.responses})
    check_product_names(roles.key or [key_name], roles.responses, features)
    samples = Samples(
        key_name=key_name,
        keys=joined.keys,
        training=joined.training,
        responses=roles.responses,
        records=joined.records,
        datasets=datasets,
        groups=None if roles.group is None else group_codes(parts, joined, roles.group, findings, as_given),
        summary=Summary([], []),
        missing=spellings,
        fold_columns={name: fold_codes(parts, joined, name) for name in roles.folds},
        key_columns=roles.key,
        lines=_lines(parts, joined),
        left_out=repeating_codes(parts, joined, _possible_groups(parts, datasets, roles, exports.joined_on)),
        form=exports.form,
        weights=weights,
        aliases=_aliases(parts, joined, datasets, roles),
        join_texts=_join_texts(parts, joined, datasets, exports.form),
        group_column=roles.group,
    )
    return replace(samples, summary=summarise(samples, roles, findings))


def _settle_levels(parts: list[Part], readers: list[ColumnReader], responses: list[str]) -> None:
    """Each dataset is read alone. Two numbers in one are no levels if another has a third."""
    for position, name in enumerate(responses if len(parts) > 1 else ()):
        found = {
            reader.readings[name].levels
            for part, reader in zip(parts, readers, strict=True)
            if part.records.counts[position]
        }
        if len(found) > 1 and not all(map(are_numbers, found)):
            raise InputError(f"The datasets differ in the levels of {name!r}. List them all with --levels.")
        levels = found.pop() if len(found) == 1 else ()
        for readings in (reader.readings for reader in readers if name in reader.readings):
            readings[name] = changed(readings[name], levels=levels)


def _weights(parts: list[Part], joined: Joined, name: str, missing: Missing) -> Floats:
    """Each row's. Datasets that have the column must agree on it."""
    weights = np.full(len(joined.keys), np.nan)
    for part, rows in zip(parts, joined.positions, strict=True):
        for own in part.table.index.find([name]).values():
            read = read_weights(part.table, own, missing, joined.training[rows])
            for row in np.flatnonzero(np.abs(read - weights[rows]) > AGREEMENT * read)[:1]:
                raise part.table.fault(
                    own,
                    row,
                    f"an earlier dataset gives it the weight {weights[rows][row]:g}. Correct one.",
                )
            weights[rows] = np.fmax(weights[rows], read)
    for row in np.flatnonzero(joined.training & np.isnan(weights))[:1]:
        raise InputError(
            f"Column {name!r}: the training row {joined.keys[row]!r} has no weight. Give it one."
        )
    return weights


def _aliases(
    parts: list[Part], joined: Joined, datasets: list[Dataset], roles: Roles
) -> dict[str, list[str]]:
    names = [
        [name for name in (*each.identifiers, *each.notations) if name not in roles.key] for each in datasets
    ]
    return _texts(parts, joined, names)


def _join_texts(
    parts: list[Part], joined: Joined, datasets: list[Dataset], form: ExportForm
) -> dict[str, list[str]]:
    kinds = {name: kind for each in datasets for name, kind in each.features.dtypes.items()}
    features, names = Names(kinds), []
    for matched, added in form.joining.columns():
        names += [features.find([name]).get(name, name) for name in matched]
        names += [name for name in features.find(added).values() if kinds[name] == "category"]
    return _texts(parts, joined, [names] * len(parts))


def _texts(parts: list[Part], joined: Joined, names: list[list[str]]) -> dict[str, list[str]]:
    """Each row's text in the columns that are named for each part."""
    found: dict[str, np.ndarray] = {}
    for part, rows, wanted in zip(parts, joined.positions, names, strict=True):
        for name, own in part.table.index.find(wanted).items():
            texts = found.setdefault(name, np.full(len(joined.keys), "", object))
            texts[rows] = part.table.text(own).fill_null("").to_pylist()
    return {name: texts.tolist() for name, texts in found.items()}


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _lines(parts: list[Part], joined: Joined) -> Ints:
    lines = np.zeros(len(joined.keys), int)
    for part, rows in reversed(list(zip(parts, joined.positions, strict=True))):
        lines[rows] = part.table.lines
    return lines


def _possible_groups(
    parts: list[Part], datasets: list[Dataset], roles: Roles, joined_on: list[str]
) -> list[str]:
    """The columns that were passed over. One of them may be a group that the user forgot."""
    names = [*roles.key, *roles.ignored]
    for part in parts:
        names += feature_names(part.table, roles)
    features = {name for dataset in datasets for name in dataset.features.columns}
    taken = {*roles.responses, roles.group, roles.set_column, roles.weight, *roles.folds}
    passed_over = [name for name in names if name not in features]
    return [name for name in dict.fromkeys([*passed_over, *joined_on]) if name not in taken]


def _part(table: Table, roles: Roles, reader: ColumnReader) -> Part:
    own = table.index.find([*roles.special, *roles.responses, *(roles.features or ())])
    table.refuse_twins({own[name] for name in (*roles.special, *roles.responses) if name in own})
    for name in roles.key:
        if name not in own:
            raise table.index.unknown(name, f"{table.source}, the key")
    if roles.key and not reader.as_given:
        table = without_empty_rows(table, own[roles.key[0]])
    if not len(table):
        raise InputError(f"{table.source} has a header but no rows. Export it again.")
    training = training_rows(table, own[roles.set_column]) if roles.set_column in own else None
    keys = read_keys(table, [own[name] for name in roles.key])
    return Part(table, keys, training, reader.records(table, roles.responses, own))


def _check_rows(parts: list[Part], joined: Joined, roles: Roles, findings: Findings) -> None:
    if not joined.training.any():
        cause = (
            f"no row is marked 'train' in {roles.set_column!r}"
            if roles.set_column
            else f"no row has a measured value of {some(roles.responses)}"
        )
        raise InputError(
            f"{some(part.table.source for part in parts)}: there are no training rows, since {cause}."
        )
    if len(parts) > 1 and not roles.key:
        findings.warn("Joined by row number, since they have no key", *(part.table.source for part in parts))
    for part, rows in zip(parts, joined.positions, strict=True):
        if not joined.training[rows].any():
            raise InputError(
                f"{part.table.source} has no training rows. Each table is a set of features for the same "
                "samples. Put new samples in the training table, or give them to predict."
            )
    shared = sum(map(len, joined.positions)) - len(joined.keys)
    if len(parts) > 1 and 2 * shared < min(map(len, joined.positions)):
        findings.warn(
            "Modelled apart, since they share few keys and differ in their columns (batches are pooled once "
            "--ignore or --features leaves them the same features)",
            *(part.table.source for part in parts),
        )
