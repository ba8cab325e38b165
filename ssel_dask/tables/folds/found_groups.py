"""Groups that the user did not name: sets of replicates, and a column whose rows err together."""

from dataclasses import replace
from itertools import islice
from shlex import quote

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.tables.folds.candidates import FEWEST_GROUPS, Candidate, candidates
from ssel_dask.tables.folds.replicates import replicate_sets
from ssel_dask.tables.folds.shared_errors import shared_error
from ssel_dask.tables.samples import Samples, Summary

_MOST_TESTED = 10
_LEAST_SHARED = 0.1
"""When groups share less of the error's variance, splitting them flatters it by 5% at most."""
_MOSTLY = 0.95


def with_found_groups(samples: Samples) -> Samples:
    """For folds that are a count. Samples that have groups already come back as they are."""
    if samples.groups is not None or samples.training.sum() < 2:
        return samples
    lines, warnings = list(samples.summary.lines), list(samples.summary.warnings)
    groups = replicate_sets(samples)
    sizes = np.bincount(groups)
    repeated = int(sizes[sizes > 1].sum())

    erring = [
        (share, each)
        for each in islice(candidates(samples), _MOST_TESTED)
        if (share := shared_error(samples, each.name, each.codes)) >= _LEAST_SHARED
    ]
    erring.sort(key=lambda pair: -pair[0])
    lines += [
        f"Rows of one {each.name} err together, and the rows to predict come from the same ones, so the "
        f"scores are for those. For the error on a new {each.name}, add --group {quote(each.name)}."
        for _, each in erring[:1]
        if each.recurs
    ]
    if column := _widest([each for _, each in erring if not each.recurs], samples):
        own = _groups(column, samples)
        joined = _joined(groups, own)
        if joined.max() + 1 >= FEWEST_GROUPS:
            groups = joined
        # Replicates that cross the column tie its groups into too few. The wider leak is then stopped.
        elif 2 * repeated < len(groups):
            groups, repeated = own, 0
        else:
            warnings.append(
                f"Rows of one {column.name} err together, but replicates lie across them, so the scores are "
                f"not for a new {column.name}. For that error, add --group {quote(column.name)}."
            )
            column = None
    if repeated:
        sets = int(np.count_nonzero(sizes > 1))
        lines.append(
            f"Replicates: {repeated:,} training rows form {sets:,} set{'s' * (sets > 1)} with equal or "
            "nearly equal features. Each set shares a fold, and counts as one sample."
        )
    if column:
        warnings.append(
            f"{column.name} is taken as the group ({column.levels:,} in training), since its rows err "
            f"together. Folds keep each whole, so the scores are for a new {column.name}. To choose "
            "otherwise, give --group or a fold column."
        )
    # Rows to predict are in no fold, so each is a group of its own.
    everyone = np.arange(len(samples.keys)) + len(groups)
    everyone[samples.training] = groups
    found = np.unique(everyone, return_inverse=True)[1] if repeated or column else None
    return replace(
        samples, groups=found, group_column=column.name if column else None, summary=Summary(lines, warnings)
    )


def _widest(strongest_first: list[Candidate], samples: Samples) -> Candidate | None:
    """The first, or the column with the fewest levels that holds its groups whole, as holes hold samples."""
    if not strongest_first:
        return None
    inner = _groups(strongest_first[0], samples)
    first_rows = np.unique(inner, return_index=True)[1][inner]
    holding = [
        each
        for each in strongest_first
        if np.mean((outer := _groups(each, samples)) == outer[first_rows]) >= _MOSTLY
    ]
    return min(holding, key=lambda each: each.levels)


def _groups(column: Candidate, samples: Samples) -> Ints:
    """Codes from 0 for the training rows. A row with no level is a group of its own."""
    codes = column.codes[samples.training]
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _joined(first: Ints, second: Ints) -> Ints:
    """The smallest groups that split neither grouping."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = len(first)
    links = coo_array((np.ones(rows), (first, rows + second)), shape=(2 * rows, 2 * rows))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]
