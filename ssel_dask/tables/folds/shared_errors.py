"""Whether the rows of a group err together: the intraclass correlation of a ridge's held-out residuals."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.tables.samples import Samples

_MOST_ROWS = 4_000
_MOST_COLUMNS = 100
_MOST_RESPONSES = 8
_MOST_LEVELS = 12
_FOLDS = 5
_BY_CHANCE = 0.001


def shared_error(samples: Samples, column: str, codes: Ints) -> float:
    """The largest correlation among a few responses, or 0 if chance explains them all.

    ``codes`` holds the column's level on each row, and -1 for none. The ridge reads the other features.
    """
    random = np.random.default_rng(0)
    rows = np.flatnonzero(samples.training & (codes >= 0))
    groups = random.permutation(codes.max() + 1)[codes[rows]]
    # A large table gives some rows of many groups.
    if len(rows) > _MOST_ROWS:
        chosen = np.flatnonzero(groups <= np.unique(groups)[: _MOST_ROWS // 10][-1])
        chosen = random.permutation(chosen)[:_MOST_ROWS]
        rows, groups = rows[chosen], groups[chosen]
    x, records = _predictors(samples, column, rows), samples.records.take(rows)
    counts = records.counts
    well_measured = np.flatnonzero(2 * counts >= counts.max())
    found = [0.0]
    for y in _scores(
        records.dense(None, well_measured[:: -(-len(well_measured) // _MOST_RESPONSES)]).stated
    ).T:
        known = ~np.isnan(y)
        distinct, members = np.unique(groups[known], return_inverse=True)
        if _FOLDS <= len(distinct) < len(members):
            found.append(_intraclass(_residuals(x[known], y[known], members % _FOLDS), members))
    return max(found)


def _predictors(samples: Samples, column: str, rows: Ints) -> Floats:
    blocks = [np.ones((len(rows), 1))]
    for dataset in samples.datasets:
        others = dataset.features.drop(columns=column, errors="ignore")
        others = others.iloc[:, :: others.shape[1] // _MOST_COLUMNS + 1].set_axis(dataset.rows).reindex(rows)
        blocks.append(np.nan_to_num(_scores(others.select_dtypes(float).to_numpy(float))))
        for _, values in others.select_dtypes("category").items():
            if len(values.cat.categories) <= _MOST_LEVELS:
                blocks.append(pd.get_dummies(values).to_numpy(float))
    return np.hstack(blocks)


def _scores(values: Floats) -> Floats:
    """Ranks, on which no outlier decides, with about unit variance."""
    return (pd.DataFrame(values).rank(pct=True).to_numpy() - 0.5) * np.sqrt(12)


def _residuals(x: Floats, y: Floats, folds: Ints) -> Floats:
    """Whole groups are held out, or a ridge with many columns would learn each group's error away."""
    residuals = np.empty(len(y))
    for fold in range(_FOLDS):
        held = folds == fold
        seen = x[~held]
        slopes = np.linalg.solve(seen.T @ seen + np.eye(x.shape[1]), y[~held] @ seen)
        residuals[held] = y[held] - x[held] @ slopes
    return residuals


def _intraclass(residuals: Floats, members: Ints) -> float:
    """By one-way analysis of variance."""
    from scipy.special import fdtrc

    sizes, rows = np.bincount(members), len(members)
    means = np.bincount(members, residuals) / sizes
    between = sizes @ np.square(means - residuals.mean()) / (len(sizes) - 1)
    within = np.square(residuals - means[members]).sum() / (rows - len(sizes)) + 1e-12
    if fdtrc(len(sizes) - 1, rows - len(sizes), between / within) > _BY_CHANCE:
        return 0.0
    size = (rows - sizes @ sizes / rows) / (len(sizes) - 1)
    return float((between - within) / (between + (size - 1) * within))
