"""From the user's tables to samples."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.errors import InputError, some
from ssel_dask.options import TableOptions
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.columns.copies import copies
from ssel_dask.tables.columns.groupings import fold_codes, group_codes, repeating_codes
from ssel_dask.tables.columns.keys import read_keys
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.columns.notations import likely_notation
from ssel_dask.tables.columns.roles import (
    ROW_NUMBER,
    Roles,
    check_product_names,
    find_roles,
    is_fold_name,
    training_rows,
    wanted_columns,
)
from ssel_dask.tables.columns.unusable_columns import identifiers, remarks, unusable
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.sources import Tables, named_sources, read_table
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.join import Joined, join
from ssel_dask.tables.parts import ColumnReader, Part
from ssel_dask.tables.samples import Dataset, Samples, Summary
from ssel_dask.tables.summary import summarise


def load_samples(
    tables: Tables, options: TableOptions, fold_columns: Sequence[str] = (), *, as_given: bool = False
) -> Samples:
    """Read, check and join the tables of a fit.

    ``fold_columns`` are kept apart from the features. With ``as_given``, nothing is guessed about a
    DataFrame's rows and roles, no feature is left out, and every row is a training row.
    """
    sources = named_sources(tables)
    wanted = wanted_columns(options, fold_columns)
    read = [read_table(name, source, wanted, as_given) for name, source in sources.items()]
    findings = Findings.merged(table.findings for table in read)
    read = [replace(table, findings=findings) for table in read]
    roles = find_roles(read, options, fold_columns, as_given)
    spellings = entries(options.missing)
    readers = [
        ColumnReader(Missing(spellings), as_given, roles.notations, options.negative_limits) for _ in read
    ]
    parts = [_part(table, roles, reader) for table, reader in zip(read, readers, strict=True)]
    joined = join(parts, roles.key, roles.responses)
    if as_given:
        joined.training[:] = True
    _check_rows(parts, joined, roles, findings)
    datasets = [
        _dataset(name, part.table, rows, joined, roles, reader)
        for name, part, rows, reader in zip(sources, parts, joined.positions, readers, strict=True)
    ]

    features = [name for dataset in datasets for name in dataset.features.columns]
    key_name = ",".join(roles.key) or _unused(ROW_NUMBER, {*features, *roles.responses})
    check_product_names(roles.key or [key_name], roles.responses, features)
    samples = Samples(
        key_name=key_name,
        keys=joined.keys,
        training=joined.training,
        responses=roles.responses,
        labels=joined.labels,
        datasets=datasets,
        groups=None if roles.group is None else group_codes(parts, joined, roles.group, findings, as_given),
        summary=Summary([], []),
        missing=spellings,
        fold_columns={name: fold_codes(parts, joined, name) for name in roles.folds},
        numbered=not roles.key,
        key_columns=roles.key,
        lines=_lines(parts, joined),
        left_out=repeating_codes(parts, joined, _possible_groups(parts, datasets, roles)),
    )
    return replace(samples, summary=summarise(samples, roles, findings))


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _lines(parts: list[Part], joined: Joined) -> Ints:
    lines = np.zeros(len(joined.keys), int)
    for part, rows in reversed(list(zip(parts, joined.positions, strict=True))):
        lines[rows] = part.table.lines
    return lines


def _possible_groups(parts: list[Part], datasets: list[Dataset], roles: Roles) -> list[str]:
    """The columns that were passed over. One of them may be a group that the user forgot."""
    names = [*roles.key, *roles.ignored]
    for part in parts:
        names += _feature_names(part.table, roles)
    used = {name for dataset in datasets for name in dataset.features.columns}
    used |= {*roles.responses, roles.group, roles.set_column, *roles.folds}
    return [name for name in dict.fromkeys(names) if name not in used]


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
    return Part(table, keys, training, reader.labels(table, roles.responses, own))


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


def _dataset(
    name: str, table: Table, rows: Ints, joined: Joined, roles: Roles, reader: ColumnReader
) -> Dataset:
    findings, readings, as_given = table.findings, reader.readings, reader.as_given
    names = _feature_names(table, roles)
    features = reader.features(table, names)
    text = [names[each] for each, values in features.items() if isinstance(values, pd.Categorical)]
    left_out = []
    if not as_given:
        left_out = identifiers(features, roles.named_features)
        findings.warn("Left out as identifiers or row counters (--features keeps one)", *left_out)
        constant = remarks(features, roles.named_features)
        findings.note("Left out as the same text in every row", *constant)
        left_out += constant
        rest = {each: values for each, values in features.items() if each not in left_out}
        left_out += unusable(rest, joined.training[rows], findings)
    for each in left_out:
        del features[each], readings[each]
    if not features:
        cause = f" {some(left_out)} were left out as identifiers, constant or empty." if left_out else ""
        flags = _notation_flags(table, [name for name in table.names if name not in roles.notations])
        remedy = (
            f"To predict from its molecules or formulas, add {' '.join(flags)}."
            if flags
            else "Add columns to predict from, or check --features."
        )
        raise InputError(f"{table.source} has no features.{cause} {remedy}")
    if not as_given:
        findings.warn(
            "Molecules or formulas, whose chemistry the models see only with",
            *_notation_flags(table, [name for name in text if name not in roles.notations]),
        )

    frame = pd.DataFrame(features)
    findings.warn(
        "Features that copy a response (--ignore them unless new samples will have them)",
        *copies(frame, joined.labels[rows].stated, roles.responses),
    )
    findings.warn(
        "Used as a feature, though named like a fold column (see --folds and --ignore)",
        *(each for each in features if is_fold_name(each) and each not in roles.named_features),
    )
    order = np.argsort(rows)
    if (np.diff(rows) < 0).any():
        frame = frame.iloc[order].reset_index(drop=True)
    notations = {each: kind for each, kind in roles.notations.items() if each in features}
    return Dataset(name, rows[order], frame, readings, notations)


def _notation_flags(table: Table, names: list[str]) -> list[str]:
    return [f"--{kind} {quote(name)}" for name in names if (kind := likely_notation(table, name))]


def _feature_names(table: Table, roles: Roles) -> dict[str, str]:
    """Each feature, and this table's spelling of it."""
    if roles.features is None:
        taken = set(table.index.find([*roles.special, *roles.responses, *roles.ignored]).values())
        notations = {own: name for name, own in table.index.find(roles.notations).items()}
        names = {notations.get(own, own): own for own in table.names if own not in taken or own in notations}
        table.findings.warn(
            "Repeated column names were numbered", *(twin for twin in table.twins.values() if twin in names)
        )
        return names
    own = table.index.find([*roles.features, *roles.responses])
    names = {name: own[name] for name in roles.features if name in own}
    table.refuse_twins(set(names.values()))
    return names
