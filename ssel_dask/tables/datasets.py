"""One table's features: which columns they are, and which of them are left out."""

from collections.abc import Sequence
from shlex import quote

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import InputError
from ssel_dask.tables.chemistry.notation import report_entries
from ssel_dask.tables.chemistry.toolkits import describe_all
from ssel_dask.tables.columns.copies import copies
from ssel_dask.tables.columns.notations import likely_notation
from ssel_dask.tables.columns.roles import Roles, is_fold_name
from ssel_dask.tables.columns.unusable_columns import identifiers, remarks, unpredictable, unusable
from ssel_dask.tables.findings import Findings, sentences
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.join import Joined
from ssel_dask.tables.parts import ColumnReader
from ssel_dask.tables.samples import Dataset


def read_dataset(
    name: str, table: Table, rows: Ints, joined: Joined, roles: Roles, reader: ColumnReader
) -> Dataset:
    findings, readings = table.findings, reader.readings
    features = reader.features(table, feature_names(table, roles))
    naming = [] if reader.as_given else identifiers(features, roles.named_features)
    if reader.as_given:
        left_out = unpredictable(features, joined.records.row_counts[rows] > 0, findings)
    else:
        left_out = _left_out(table, features, naming, joined.training[rows], roles)
    for each in left_out:
        del features[each], readings[each]
    if not features:
        raise _no_features(table, left_out, roles, is_alone=len(joined.positions) == 1)

    frame = pd.DataFrame(features)
    findings.warn(
        "Features that copy a response (--ignore them unless new samples will have them)",
        *copies(
            frame,
            joined.records if len(joined.positions) == 1 else joined.records.take(rows),
            roles.responses,
        ),
    )
    findings.warn(
        "Used as a feature, though named like a fold column (see --folds and --ignore)",
        *(each for each in features if is_fold_name(each) and each not in roles.named_features),
    )
    order = np.argsort(rows)
    if (np.diff(rows) < 0).any():
        frame = frame.iloc[order].reset_index(drop=True)
    notations = {each: kind for each, kind in roles.notations.items() if each in features}
    descriptions = {each: describe_all(kind, frame[each]) for each, kind in notations.items()}
    for each, described in descriptions.items():
        report_entries(each, described, findings)
    return Dataset(name, rows[order], frame, readings, notations, descriptions, naming)


def _left_out(
    table: Table,
    features: dict[str, Floats | pd.Categorical],
    naming: list[str],
    training: Mask,
    roles: Roles,
) -> list[str]:
    findings = table.findings
    text = [name for name, values in features.items() if isinstance(values, pd.Categorical)]
    findings.warn(
        "Molecules or formulas, whose chemistry the models see only with",
        *_notation_flags(table, text, roles),
    )
    if len(roles.key) > 1 and roles.features is None:
        findings.note("Parts of the key, and so no features (--features '*,NAME' adds one)", *roles.key)
    findings.warn("Left out as identifiers or row counters (--features keeps one)", *naming)
    constant = remarks(features, roles.named_features)
    findings.note("Left out as the same text in every row", *constant)
    left_out = dict.fromkeys([*naming, *constant])
    rest = {name: values for name, values in features.items() if name not in left_out}
    chosen = roles.named_features if roles.features is None else set(features)
    return [*left_out, *unusable(rest, training, chosen, findings)]


def _no_features(table: Table, left_out: list[str], roles: Roles, is_alone: bool) -> InputError:
    uses: dict[str, Sequence[str | None]] = {
        "The key (--key)": roles.key,
        "Responses (--responses)": roles.responses,
        "The group (--group)": [roles.group],
        "Weights (--weight)": [roles.weight],
        "The set column": [roles.set_column],
        "Folds": roles.folds,
        "Left out by --ignore": roles.ignored,
        "Left out as identifiers, constant or empty": left_out,
        "Not in --features": table.names,
    }
    causes, seen = Findings(), set[str]()
    for use, names in uses.items():
        own = [name for name in table.index.find(filter(None, names)).values() if name not in seen]
        causes.note(use, *own)
        seen.update(own)
    remedy = "Add columns to predict from, or take one out of those options and name it in --features."
    if flags := _notation_flags(table, [*left_out, *roles.special, *roles.ignored], roles):
        remedy = f"To predict from its molecules or formulas, add {' '.join(flags)}."
    elif not is_alone:
        remedy = "If it holds results for another table's samples, give both a column that names them: --key."
    return InputError(" ".join([f"{table.source} has no features.", *sentences(causes.notes), remedy]))


def _notation_flags(table: Table, names: list[str], roles: Roles) -> list[str]:
    own_names = table.index.find(name for name in names if name not in roles.notations).values()
    return [f"--{kind} {quote(name)}" for name in own_names if (kind := likely_notation(table, name))]


def feature_names(table: Table, roles: Roles) -> dict[str, str]:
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
