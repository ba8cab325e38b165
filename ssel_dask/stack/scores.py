"""How well predictions match labels."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels


class Score(Struct, frozen=True):
    rmse: float
    mae: float
    r2: float


class Overfit(Struct, frozen=True):
    """A learner's error on its own training rows, beside its error on each held-out fold."""

    in_sample: Score
    fold_rmse: Floats
    fold_r2: Floats


def rmse(observed: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return float(np.sqrt(_mean(np.square(observed - predicted), weights)))


def correlation(observed: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """NaN when either side is constant."""
    if observed.min() == observed.max() or predicted.min() == predicted.max():
        return np.nan
    left, right = observed - _mean(observed, weights), predicted - _mean(predicted, weights)
    if weights is not None:
        left, right = left * np.sqrt(weights), right * np.sqrt(weights)
    left, right = left / np.abs(left).max(), right / np.abs(right).max()
    return min(float(left @ right / np.sqrt((left @ left) * (right @ right))), 1.0)


def score(labels: Labels, predicted: Floats, weights: Floats | None = None) -> Score:
    """R² is the squared correlation, and 0 where that is negative or undefined."""
    observed = labels.nearest(predicted)
    stated = labels.stated
    # Not with ``observed``, which on the right side of a limit is the prediction itself.
    beyond = np.isinf(labels.upper).astype(float) - np.isinf(labels.lower)
    fixed = stated + beyond * (stated.std() or 1) / 2 if beyond.any() else stated
    linear = correlation(fixed, predicted, weights)
    return Score(
        rmse(observed, predicted, weights),
        _mean(np.abs(observed - predicted), weights),
        linear**2 if linear > 0 else 0.0,
    )


def _mean(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() / len(values) if weights is None else values @ weights / weights.sum())


def overfit(in_sample: Score, observed: Floats, oof: Floats, folds: Ints) -> Overfit:
    held_out = [(observed[folds == fold], oof[folds == fold]) for fold in np.unique(folds)]
    return Overfit(
        in_sample,
        fold_rmse=np.array([rmse(*pair) for pair in held_out]),
        fold_r2=np.array([correlation(*pair) ** 2 for pair in held_out]),
    )


def out_of_fold_mean(labels: Floats, folds: Ints, weights: Floats | None = None) -> Floats:
    """The simplest honest prediction: the mean label of the other folds, or of all on prediction rows."""
    measured = ~np.isnan(labels)
    weights = np.ones(measured.sum()) if weights is None else weights[measured]
    sums = np.bincount(folds[measured], weights * labels[measured], minlength=folds.max() + 2)
    counts = np.bincount(folds[measured], weights, minlength=folds.max() + 2)
    return ((sums.sum() - sums) / (counts.sum() - counts))[folds]
