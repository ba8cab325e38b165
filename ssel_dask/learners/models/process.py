"""A Gaussian process's mean: a linear trend plus a weighted sum of similarities to stored rows."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models.batches import in_equal_batches
from ssel_dask.learners.models.similarity import Similarities, Term
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

_CHUNK = 2_400


class ProcessModel(msgspec.Struct, frozen=True, tag="process"):
    scaler: Scaler
    views: tuple[View, ...]
    terms: tuple[Term, ...]
    centres: Floats
    """float32, (coordinates, rows): a coordinate's repeated values then compress well."""
    weights: Floats
    slopes: Floats
    intercept: float
    link: LogScale | None

    def predict(self, x: Floats) -> Floats:
        similarities = Similarities(self.terms, self.centres.T.astype(float))

        def weigh(points: Floats) -> Floats:
            return np.einsum("ij,j", similarities(points), self.weights) + (points * self.slopes).sum(axis=1)

        values = np.empty(len(x))
        for start in range(0, len(x), _CHUNK):
            points = self.scaler.filled(x[start : start + _CHUNK])
            for view in self.views:
                points = view.apply(points)
            values[start : start + _CHUNK] = in_equal_batches(weigh, points) + self.intercept
        return self.link.back(values) if self.link else values
