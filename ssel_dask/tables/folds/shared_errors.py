"""Whether the rows of a group err together: the intraclass correlation of a ridge's held-out residuals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.tables.samples import Samples

FOLDS = 5
_MOST_ROWS = 4_000
_MOST_COLUMNS = 100
_MOST_RESPONSES = 8
_MOST_LEVELS = 12
_BY_CHANCE = 0.001
_LEAST_SHARED = 0.1
"""When groups share less of the error's variance, splitting them flatters it by 5% at most."""


class SharedError(NamedTuple):
    response: int
    correlation: float
    new_skill: float
    """R² in groups that the ridge has not seen."""

    @property
    def is_most_of_the_skill(self) -> bool:
        """Whether knowing a row's group explains over twice what the other features do."""
        return self.correlation * (1 - self.new_skill) > 2 * self.new_skill


def shared_errors(
    samples: Samples,
    codes: Ints,
    column: str | None = None,
    is_number: bool = False,
    every_response: bool = False,
) -> Iterator[SharedError]:
    """Of the responses whose rows err together, among a few well measured ones unless ``every_response``.

    ``codes`` holds each row's group, and -1 for none. The ridge reads the features, but not the levels of the
    ``column`` that the groups come from. If that ``is_number``, the codes are in their order.
    """
    random = np.random.default_rng(0)
    rows = np.flatnonzero(samples.training & (codes >= 0) & (samples.records.row_counts > 0))
    groups = random.permutation(codes.max() + 1)[codes[rows]]
    if len(rows) > _MOST_ROWS:  # A large table gives some rows of many groups that have several.
        repeated = np.flatnonzero(np.bincount(groups) > 1)[: _MOST_ROWS // 10]
        chosen = random.permutation(np.flatnonzero(np.isin(groups, repeated)))[:_MOST_ROWS]
        rows, groups = rows[chosen], groups[chosen]
    x, records = _predictors(samples, column, rows), samples.records.take(rows)
    well_measured = evenly_spaced(np.flatnonzero(2 * records.counts >= records.counts.max()), _MOST_RESPONSES)
    for response in range(records.shape[1]) if every_response else well_measured.tolist():
        known, labels = records.column(response)
        distinct, members = np.unique(groups[known], return_inverse=True)
        if FOLDS <= len(distinct) < len(members) and np.ptp(labels.stated):
            y = _scores(labels.stated[:, None])[:, 0]
            residuals = _residuals(x[known], y, members % FOLDS)
            correlation = _intraclass(residuals, members)
            if correlation >= _LEAST_SHARED and not (is_number and _is_smooth(residuals, codes[rows[known]])):
                yield SharedError(response, correlation, 1 - np.square(residuals).mean() / y.var())


def _predictors(samples: Samples, column: str | None, rows: Ints) -> Floats:
    blocks = [np.ones((len(rows), 1))]
    for dataset in samples.datasets:
        names = evenly_spaced(dataset.features.columns.to_numpy(), _MOST_COLUMNS)
        features = dataset.features[names].set_axis(dataset.rows).reindex(rows)
        blocks.append(_scores(features.select_dtypes(float).to_numpy(float)))
        for name, values in features.select_dtypes("category").items():
            if name != column and len(values.cat.categories) <= _MOST_LEVELS:
                blocks.append(pd.get_dummies(values).to_numpy(float))
    return np.nan_to_num(np.hstack(blocks))


def _is_smooth(residuals: Floats, numbers: Floats) -> bool:
    """Neighbouring doses miss a line alike, and neighbouring batch numbers do not (Durbin and Watson)."""
    means = pd.Series(residuals).groupby(numbers).mean().to_numpy()
    return bool(np.square(np.diff(means)).mean() < means.var())


def _scores(values: Floats) -> Floats:
    """Ranks, on which no outlier decides, with about unit variance."""
    return (pd.DataFrame(values).rank(pct=True).to_numpy() - 0.5) * np.sqrt(12)


def _residuals(x: Floats, y: Floats, folds: Ints) -> Floats:
    """Whole groups are held out, or a ridge with many columns would learn each group's error away."""
    residuals = np.empty(len(y))
    for fold in range(FOLDS):
        held = folds == fold
        seen = x[~held]
        slopes = np.linalg.solve(seen.T @ seen + np.eye(x.shape[1]), y[~held] @ seen)
        residuals[held] = y[held] - x[held] @ slopes
    return residuals


def _intraclass(residuals: Floats, members: Ints) -> float:
    """By one-way analysis of variance, and 0 if chance explains it."""
    from scipy.special import fdtrc

    sizes, rows = np.bincount(members), len(members)
    means = np.bincount(members, residuals) / sizes
    between = sizes @ np.square(means - residuals.mean()) / (len(sizes) - 1)
    within = np.square(residuals - means[members]).sum() / (rows - len(sizes)) + 1e-12
    if fdtrc(len(sizes) - 1, rows - len(sizes), between / within) > _BY_CHANCE:
        return 0.0
    size = (rows - sizes @ sizes / rows) / (len(sizes) - 1)
    return float((between - within) / (between + (size - 1) * within))
