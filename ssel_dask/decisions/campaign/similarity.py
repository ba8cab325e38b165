"""How far two candidates are the same bet."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.decisions.recipes import own_features
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store import Store

_MOST_MEASURED_ROWS = 4_000
_MOST_CORRELATION = 0.99
"""Even two samples of one recipe have errors of their own."""


class Geometry:
    """Standardised features, each weighted by its importance to some responses."""

    def __init__(self, store: Store, responses: Ints) -> None:
        rows = np.unique(np.concatenate([store.inputs.training_records.column(r)[0] for r in responses]))
        rows = evenly_spaced(rows, _MOST_MEASURED_ROWS)
        measured = list(own_features(store, rows))
        self._centres, self._scales = [], []
        for dataset, (_, features) in enumerate(measured):
            known = np.ma.masked_invalid(features)
            deviations = known.std(axis=0).filled(0)
            weights = _importances(store, responses, dataset, features.shape[1])
            self._centres.append(known.mean(axis=0).filled(0))
            self._scales.append(weights / np.where(deviations > 0, deviations, np.inf))
        self._measured = self.points(measured, len(rows))

    def points(self, features: list[tuple[Ints, Floats]], count: int) -> Floats:
        """From each dataset's rows and features. A gap lies at its column's centre."""
        blocks = [np.zeros((count, len(scale))) for scale in self._scales]
        for block, (rows, x), centre, scale in zip(
            blocks, features, self._centres, self._scales, strict=True
        ):
            block[rows] = np.nan_to_num((x - centre) * scale)
        return np.hstack(blocks)

    def distances_to_measured(self, points: Floats) -> Floats:
        return pairwise_distances_argmin_min(points, self._measured)[1]


def error_correlations(points: Floats, reaches: Floats, one: int) -> Floats:
    """Of each sample with one of them. ``reaches`` are their distances to the nearest measured sample.

    A model errs alike at two points that are close beside their distance from what it was fitted to. So this
    is a squared exponential kernel with that distance as its length scale. A reach of 0 gives none.
    """
    squares, lengths = np.square(points - points[one]).sum(axis=1), reaches * reaches[one]
    return np.where(lengths > 0, _MOST_CORRELATION * np.exp(-squares / np.maximum(lengths, 1e-100)), 0)


def _importances(store: Store, responses: Ints, dataset: int, columns: int) -> Floats:
    """Even ones, if the responses' learners report none."""
    total = np.zeros(columns)
    for response in np.intersect1d(responses, store.fitted).tolist():
        for fit in store.iteration(0).result(response, Result).datasets:
            if fit.dataset == dataset and fit.feature_importances is not None:
                total += np.fmax(fit.feature_importances, 0)
    return total / total.sum() if total.any() else np.ones(columns) / max(columns, 1)
