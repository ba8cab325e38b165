"""Training rows that repeat one sample: exactly, or within the noise of measuring it again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.exports.sample_columns import first_rows
from ssel_dask.tables.folds.shared_errors import shared_errors
from ssel_dask.tables.folds.spacing import (
    Probed,
    nearest_of_some,
    replicate_spacing,
    tight_columns,
    to_unit_range,
)
from ssel_dask.tables.samples import Samples

_FEWEST_DISTINCT = 10
_MOST_REPEATS = 6
_COLUMNS_INSPECTED, _ROWS_INSPECTED = 200, 2_000
_RARELY = 0.01
"""When most rows have an equal, and independent columns would give so few one, they are replicates."""
_COLUMNS_COMPARED = 1_000
_SEARCHED_AXES = 10
"""A tree is fast in this many dimensions. Dropping the others only shortens distances."""
_CLOSE = 0.15
"""Where replicates differ, it is by this share of a column's spread at most. A dose or a flag moves more."""
_PAIRS_AT_ONCE = 5_000


def replicate_sets(samples: Samples) -> Ints:
    """A code from 0 for each training row, shared by the rows of one sample.

    Rows that are equal are replicates. Those that are nearly so, or differ only in a column such as the
    replicate's number, are replicates if they also err together.
    """
    features, substances = _training_features(samples)
    equal = _equal_sets(features)
    candidates = [_near_sets(features, substances)]
    is_fine = features.iloc[:_ROWS_INSPECTED].nunique().to_numpy() > _MOST_REPEATS
    if is_fine.sum() >= max(2, (~is_fine).sum()) and not is_fine.all():
        fine = features.loc[:, is_fine]
        near = _near_sets(fine, substances)
        sets = _equal_sets(fine) if near is None else near
        candidates += [sets] if len(sets) <= _MOST_REPEATS * (sets.max() + 1) else []
    codes = np.full(len(samples.keys), -1)
    # The coarser sets come first, since they hold the others.
    for sets in (each for each in reversed(candidates) if each is not None and each.max() < equal.max()):
        codes[samples.training] = sets
        if any(shared_errors(samples, codes)):
            return sets
    return equal


def _codes(features: pd.DataFrame) -> Ints:
    return pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]


def _equal_sets(features: pd.DataFrame) -> Ints:
    equal = _codes(features)
    firsts = first_rows(equal)
    if _FEWEST_DISTINCT <= len(firsts) < len(equal) and _is_beyond_chance(
        equal, features.iloc[firsts, :_COLUMNS_INSPECTED]
    ):
        return equal
    return np.arange(len(equal))


def _is_beyond_chance(equal: Ints, distinct: pd.DataFrame) -> bool:
    """On a few categories or levels, different samples are equal in every feature."""
    shares = [values.value_counts(normalize=True, dropna=False) for _, values in distinct.items()]
    naming = sum(
        2 * len(each) >= len(distinct) and dtype.kind == "f"
        for each, dtype in zip(shares, distinct.dtypes, strict=True)
    )
    # One column whose values each recur very often is a setting, such as a dose.
    if naming > 1 or (naming and len(equal) <= _MOST_REPEATS * len(distinct)):
        return True
    chance = len(equal) * np.prod([np.square(each).sum() for each in shares])
    return bool(chance < _RARELY and np.mean(np.bincount(equal)[equal] > 1) > 0.5)


def _training_features(samples: Samples) -> tuple[pd.DataFrame, Mask]:
    """All datasets side by side, and which columns number molecules or formulas."""
    frames, substances = [], []
    for dataset in samples.datasets:
        frame = dataset.features.set_axis(dataset.rows).reindex(np.flatnonzero(samples.training))
        for name, described in dataset.descriptions.items():
            frame[name] = np.append(described.compositions(), np.nan)[described.lines(frame[name])]
        frames.append(frame)
        substances += [name in dataset.descriptions for name in frame]
    return pd.concat(frames, axis=1, ignore_index=True), np.array(substances)


@dataclass(frozen=True)
class _Rows:
    points: Floats
    many_valued: Mask
    substances: Ints
    """A code for each row's molecules and formulas, which replicates share exactly."""

    def are_remeasured(self, first: Ints, second: Ints) -> Mask:
        """Noise moves most of a sample's measured values. The next step of an experiment moves one."""
        one, other = (self.points[rows][:, self.many_valued] for rows in (first, second))
        moved = np.count_nonzero(one != other, axis=1)
        return (moved > 0) & (2 * moved >= np.count_nonzero(one, axis=1)) & self.are_close(first, second)

    def are_close(self, first: Ints, second: Ints) -> Mask:
        close = np.empty(len(first), bool)
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            pairs = slice(start, start + _PAIRS_AT_ONCE)
            squares = np.square(self.points[first[pairs]] - self.points[second[pairs]])
            close[pairs] = squares.sum(axis=1) <= _CLOSE**2 * np.count_nonzero(squares, axis=1)
        return close & (self.substances[first] == self.substances[second])


def _near_sets(features: pd.DataFrame, are_substances: Mask) -> Ints | None:
    """Categories are not compared: a sample is often measured again in another batch, or by someone else."""
    is_substance, equal = are_substances[features.columns], _codes(features)
    distinct = features.iloc[first_rows(equal)]
    numbers = distinct.loc[:, ~is_substance].select_dtypes(float)
    if numbers.empty or len(distinct) < _FEWEST_DISTINCT:
        return None
    numbers = numbers.iloc[:, :: -(-numbers.shape[1] // _COLUMNS_COMPARED)]
    many_valued = numbers.iloc[:_ROWS_INSPECTED].nunique().to_numpy() >= _FEWEST_DISTINCT
    if not many_valued.any():
        return None
    points = to_unit_range(numbers.to_numpy(float))
    substances = _codes(distinct.loc[:, is_substance]) if is_substance.any() else np.zeros(len(points), int)
    probed, found = nearest_of_some(points), None
    if not (tight := tight_columns(points, probed, many_valued)).all():
        found = _sets_among(
            _Rows(points[:, tight], many_valued[tight], substances), nearest_of_some(points[:, tight])
        )
    found = _sets_among(_Rows(points, many_valued, substances), probed) if found is None else found
    return None if found is None else found[equal]


def _sets_among(rows: _Rows, probed: Probed) -> Ints | None:
    points = rows.points
    spacing = replicate_spacing(points, probed, rows.are_remeasured)
    if spacing is None:
        return None
    # Where two samples overlap it is better to join them than to split one.
    largest = 2 * spacing.rows
    first, second = _pairs_within(points, spacing.radius, largest)
    close = rows.are_close(first, second)
    return _linked(len(points), first[close], second[close], largest)


def _pairs_within(points: Floats, radius: float, most: int) -> tuple[Ints, Ints]:
    """Each row with its ``most`` nearest rows inside the radius, the closest pairs first."""
    from scipy.spatial import KDTree

    sample = points[:: -(-len(points) // _COLUMNS_COMPARED)]
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_SEARCHED_AXES]
    projected = points @ axes.T
    neighbours = KDTree(projected).query(projected, most + 1, distance_upper_bound=radius)[1]
    first, rank = np.nonzero((neighbours < len(points)) & (neighbours != np.arange(len(points))[:, None]))
    second = neighbours[first, rank]
    batches = np.array_split(np.arange(len(first)), len(first) // _PAIRS_AT_ONCE + 1)
    distances = np.concatenate(
        [np.linalg.norm(points[first[pairs]] - points[second[pairs]], axis=1) for pairs in batches]
    )
    order = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= radius)]
    return first[order], second[order]


def _linked(count: int, first: Ints, second: Ints, largest: int) -> Ints:
    """Join the pairs in their order, but never into a set of over ``largest`` rows, so that none chains."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(count))
    for one, other in zip(first.tolist(), second.tolist(), strict=True):
        if sets.subset_size(one) + sets.subset_size(other) <= largest:
            sets.merge(one, other)
    return pd.factorize(np.array([sets[row] for row in range(count)]))[0]
