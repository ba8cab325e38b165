"""Metrics that skip the gaps in ``y``. scikit-learn's own refuse them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.metrics import (
    make_scorer,
    mean_absolute_error,
    mean_squared_error,
    median_absolute_error,
    r2_score,
    root_mean_squared_error,
)

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest


def mean_score(metric: Callable[..., float], responses: Iterable[tuple[Floats, Floats, Floats]]) -> float:
    """From each response's labels, predictions and weights. One with no model is scored as its mean."""
    scores = []
    for labels, values, weights in responses:
        if np.count_nonzero(weights) > 1:
            guessed = np.where(np.isnan(values), np.average(labels, weights=weights), values)
            scores.append(metric(labels, guessed, sample_weight=weights))
    return float(np.mean(scores)) if scores else np.nan


def _where_measured(y: Any, predicted: Any, metric: Callable[..., float], sample_weight: Any = None) -> float:
    y, predicted = (np.asarray(each, dtype=float).reshape(len(each), -1) for each in (y, predicted))
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
    columns = zip(y.T, predicted.T, ~np.isnan(y.T), strict=True)
    return mean_score(
        metric, ((labels[rows], values[rows], weights[rows]) for labels, values, rows in columns)
    )


_METRICS = {
    "r2": r2_score,
    "neg_root_mean_squared_error": root_mean_squared_error,
    "neg_mean_squared_error": mean_squared_error,
    "neg_mean_absolute_error": mean_absolute_error,
    "neg_median_absolute_error": median_absolute_error,
}


def measured_scorer(name: str = "neg_root_mean_squared_error") -> Any:
    """A scikit-learn scorer that scores each response where it is measured, and averages over responses.

    Parameters
    ----------
    name : str
        ``r2``, ``neg_root_mean_squared_error``, ``neg_mean_squared_error``, ``neg_mean_absolute_error`` or
        ``neg_median_absolute_error``.
    """
    if name not in _METRICS:
        raise InputError(f"There is no scorer {name!r}.{nearest(name, _METRICS)}")
    return make_scorer(_where_measured, greater_is_better=not name.startswith("neg_"), metric=_METRICS[name])
