"""Groups that the user did not name: sets of replicates, and a column whose rows err together."""

from dataclasses import replace
from shlex import quote

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.tables.folds.candidates import Candidate, candidates
from ssel_dask.tables.folds.replicates import replicate_sets
from ssel_dask.tables.folds.shared_errors import FOLDS, shared_errors
from ssel_dask.tables.samples import Samples, Summary

_MOSTLY = 0.95


def with_found_groups(samples: Samples) -> Samples:
    """For folds that are a count. Samples that have groups already come back as they are."""
    if samples.groups is not None or samples.searched or samples.training.sum() < 2:
        return samples
    lines, warnings = list(samples.summary.lines), list(samples.summary.warnings)
    groups = replicate_sets(samples)
    sizes = np.bincount(groups)
    repeated = int(sizes[sizes > 1].sum())

    found = [
        (list(shared_errors(samples, each.codes, each.name, each.is_number)), each)
        for each in candidates(samples)
    ]
    found.sort(key=lambda pair: -max((error.correlation for error in pair[0]), default=0))
    erring = [each for errors, each in found if errors]
    if column := _widest([each for each in erring if each.brings_new_levels], samples):
        own = _groups(column, samples)
        joined = _joined(groups, own)
        if joined.max() + 1 >= FOLDS:
            groups = joined
        # Keeping both whole leaves too few groups. The column wins, unless most rows are replicates.
        elif 2 * repeated < len(groups):
            groups, repeated = own, 0
        else:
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
    known_levels: dict[str, list[str]] = {}
    for each in (each for each in erring if not _is_whole(_groups(each, samples), groups)):
        said = f"Rows of one {each.name} err together, and the scores are for a known {each.name}"
        remedy = f"For the error on a new one, add --group {quote(each.name)}."
        if each.recurs:
            lines.append(f"{said}, as the rows to predict have. {remedy}")
            continue
        errors = shared_errors(samples, each.codes, each.name, each.is_number, every_response=True)
        names = [samples.responses[error.response] for error in errors if error.is_most_of_the_skill]
        if names or each.brings_new_levels:
            warnings.append(f"{said}. {remedy}")
        elif not each.is_number:
            lines.append(f"{said}. {remedy}")
        for name in names:
            known_levels.setdefault(name, []).append(each.name)
    # Rows to predict are in no fold, so each is a group of its own.
    everyone = np.arange(len(samples.keys)) + len(groups)
    everyone[samples.training] = groups
    return replace(
        samples,
        groups=np.unique(everyone, return_inverse=True)[1] if repeated or column else None,
        group_column=column.name if column else None,
        known_levels=known_levels,
        searched=True,
        summary=Summary(lines, warnings),
    )


def _is_whole(inner: Ints, outer: Ints) -> bool:
    """Whether the inner groups each lie in one outer group, but for a few rows."""
    return bool(np.mean(outer == outer[np.unique(inner, return_index=True)[1][inner]]) >= _MOSTLY)


def _widest(strongest_first: list[Candidate], samples: Samples) -> Candidate | None:
    """The first, or the column with the fewest levels that holds its groups whole, as holes hold samples."""
    if not strongest_first:
        return None
    inner = _groups(strongest_first[0], samples)
    holding = [each for each in strongest_first if _is_whole(inner, _groups(each, samples))]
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
