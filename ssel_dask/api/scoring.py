"""Metrics that skip the gaps in ``y``. scikit-learn's own refuse them."""

from collections.abc import Callable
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

from ssel_dask.errors import InputError, nearest


def _where_measured(y: Any, predicted: Any, metric: Callable[..., float], sample_weight: Any = None) -> float:
    """The mean over responses. One with no model is scored as a guess of its mean."""
    y, predicted = (np.asarray(each, dtype=float).reshape(len(each), -1) for each in (y, predicted))
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
    scores = []
    for labels, values in zip(y.T, predicted.T, strict=True):
        if (rows := ~np.isnan(labels)).sum() > 1:
            guessed = np.where(np.isnan(values), np.average(labels[rows], weights=weights[rows]), values)
            scores.append(metric(labels[rows], guessed[rows], sample_weight=weights[rows]))
    return float(np.mean(scores)) if scores else np.nan


def measured_r2(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    return _where_measured(y, predicted, r2_score, sample_weight)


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
