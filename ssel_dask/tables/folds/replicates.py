"""Training rows that repeat one sample: exactly, or within the noise of measuring it again."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.folds.spacing import evenly_spread, replicate_spacing, tight_columns
from ssel_dask.tables.samples import Samples

_FEWEST_DISTINCT = 10
_MOST_REPEATS = 6
_COLUMNS_INSPECTED = 200
_RARELY = 0.01
"""When most rows have an equal, and independent columns would give so few one, they are replicates."""
_COLUMNS_COMPARED = 1_000
_SEARCHED_AXES = 10
"""A tree is fast in this many dimensions. Dropping the others only shortens distances."""
_CLOSE = 0.15
"""Where replicates differ, it is by this share of a column's spread at most. A dose or a flag moves more."""
_PAIRS_AT_ONCE = 5_000
_REPLICATE_NUMBER = re.compile(
    r"(rep(eat|licate|etition)?|dup(licate)?|aliquot)[\W_]*(id|no\.?|nr|num(ber)?)?", re.IGNORECASE
)


def replicate_sets(samples: Samples) -> Ints:
    """A code from 0 for each training row, shared by the rows of one sample. No label is read."""
    features = _training_features(samples)
    if features.empty:
        return np.arange(samples.training.sum())
    equal = pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]
    first_rows = np.unique(equal, return_index=True)[1]
    if len(first_rows) < _FEWEST_DISTINCT:
        return np.arange(len(equal))
    distinct = features.iloc[first_rows]
    near = _near_sets(distinct)
    if near is not None:
        return near[equal]
    if len(distinct) < len(equal) and _is_beyond_chance(equal, distinct.iloc[:, :_COLUMNS_INSPECTED]):
        return equal
    return np.arange(len(equal))


def _is_beyond_chance(equal: Ints, distinct: pd.DataFrame) -> bool:
    """On a few categories or levels, different samples are equal in every feature."""
    shares = [values.value_counts(normalize=True, dropna=False) for _, values in distinct.items()]
    naming = sum(
        2 * len(each) >= len(distinct) and dtype == np.float64
        for each, dtype in zip(shares, distinct.dtypes, strict=True)
    )
    # One column whose values each recur very often is a setting, such as a dose.
    if naming > 1 or (naming and len(equal) <= _MOST_REPEATS * len(distinct)):
        return True
    chance = len(equal) * np.prod([np.square(each).sum() for each in shares])
    return bool(chance < _RARELY and np.mean(np.bincount(equal)[equal] > 1) > 0.5)


def _training_features(samples: Samples) -> pd.DataFrame:
    """All datasets side by side, without a column that only numbers the replicates."""
    frames = []
    for dataset in samples.datasets:
        frame = dataset.features.set_axis(dataset.rows).reindex(np.flatnonzero(samples.training))
        for name, described in dataset.descriptions.items():
            frame[name] = np.append(described.compositions(), np.nan)[described.lines(frame[name])]
        frames.append(frame.drop(columns=list(filter(_REPLICATE_NUMBER.fullmatch, frame.columns))))
    return pd.concat(frames, axis=1, ignore_index=True)


@dataclass(frozen=True)
class _Rows:
    points: Floats
    many_valued: Mask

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
        return close


def _near_sets(distinct: pd.DataFrame) -> Ints | None:
    """By the numbers alone: a sample is often measured again in another batch, or by another analyst."""
    numbers = distinct.select_dtypes(float)
    if numbers.empty:
        return None
    numbers = numbers.iloc[:, :: -(-numbers.shape[1] // _COLUMNS_COMPARED)]
    points = evenly_spread(numbers.to_numpy())
    many_valued = numbers.nunique().to_numpy() >= _FEWEST_DISTINCT
    tight = tight_columns(points, many_valued)
    found = None if tight.all() else _sets_among(points[:, tight], many_valued[tight])
    return _sets_among(points, many_valued) if found is None else found


def _sets_among(points: Floats, many_valued: Mask) -> Ints | None:
    rows = _Rows(points, many_valued)
    spacing = replicate_spacing(points, rows.are_remeasured)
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
