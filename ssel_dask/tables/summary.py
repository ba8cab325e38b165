"""The short account of what was understood."""

import numpy as np
import pandas as pd

from ssel_dask.errors import some
from ssel_dask.tables.columns.roles import Roles
from ssel_dask.tables.findings import Findings, sentences
from ssel_dask.tables.samples import Dataset, Samples, Summary

MOST_LISTED = 12


def summarise(samples: Samples, roles: Roles, findings: Findings) -> Summary:
    training = int(samples.training.sum())
    gaps = np.count_nonzero(samples.records.row_counts[samples.training] < len(samples.responses))
    lines = [
        f"Rows: {training:,} to train on, {len(samples.keys) - training:,} to predict."
        + (f" {gaps:,} of the training rows have gaps." if gaps else ""),
        _roles(samples, roles),
        *(_features(dataset, len(samples.datasets) > 1) for dataset in samples.datasets),
        *_responses(samples),
        *sentences(findings.notes),
    ]
    return Summary(lines, sentences(findings.warnings))


def _roles(samples: Samples, roles: Roles) -> str:
    said = [f"Key: {', '.join(roles.key) or 'the row number'}."]
    if roles.set_column:
        said.append(f"Set column: {roles.set_column}.")
    if samples.groups is not None:
        said.append(
            f"Group: {roles.group} ({len(np.unique(samples.groups[samples.training])):,} in training)."
        )
    if roles.weight:
        said.append(f"Weights: {roles.weight}.")
    if roles.folds:
        said.append(f"Folds: {some(roles.folds)}.")
    return " ".join(said)


def _features(dataset: Dataset, is_one_of_several: bool) -> str:
    owner = f" of {dataset.name}, on {len(dataset.rows):,} rows" if is_one_of_several else ""
    text = [
        name
        for name, dtype in dataset.features.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and name not in dataset.notations
    ]
    line = (
        f"Features{owner} ({dataset.features.shape[1]:,}): {some(dataset.features.columns, 2 * MOST_LISTED)}."
    )
    kinds = {
        "Categories": text,
        "Molecules": [name for name, kind in dataset.notations.items() if kind == "smiles"],
        "Formulas": [name for name, kind in dataset.notations.items() if kind == "formula"],
    }
    return " ".join([line, *(f"{kind}: {some(names)}." for kind, names in kinds.items() if names)])


def _responses(samples: Samples) -> list[str]:
    rows = int(samples.training.sum())
    records = samples.records.where(samples.training[samples.records.rows])
    measured, labels = records.counts, records.labels
    below, above = (records.where(np.isinf(ends)).counts for ends in (labels.lower, labels.upper))
    names = samples.responses
    heading = f"Responses ({len(names):,})"
    if (measured == rows).all() and not labels.censored.any():
        return [f"{heading}, measured on every training row: {some(names, MOST_LISTED)}."]

    def line(position: int) -> str:
        limits = ((below[position], "below the detection limit"), (above[position], "above the upper limit"))
        said = "".join(f", {count:,} {what}" for count, what in limits if count)
        return f"  {names[position]}: measured on {measured[position]:,} of {rows:,} rows{said}"

    if len(names) <= MOST_LISTED:
        return [f"{heading}:", *map(line, range(len(names)))]
    limited = f", with {below.sum():,} values below a detection limit" if below.any() else ""
    return [
        f"{heading}: measured on {measured.min():,} to {measured.max():,} of {rows:,} rows "
        f"(median {np.median(measured):,.0f}){limited}. The thinnest:",
        *map(line, np.argsort(measured - below, kind="stable")[:5]),
    ]
