"""A Gaussian process's mean: a linear trend plus a weighted sum of similarities to stored rows."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models.batches import BATCH_ROWS, product
from ssel_dask.learners.models.similarity import Shape, Term, as_centres, as_queries, similarity
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

# Few enough to stay in the processor's cache.
_CELLS = 40_000
# In standard deviations of the labels: far below any model's error.
_HARMLESS = 1e-4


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
    single: bool = False
    """Whether similarities are taken in float32, which is quicker."""

    def predict(self, x: Floats) -> Floats:
        centres = [as_centres(self.centres.T * term.scales) for term in self.terms]
        values = np.empty(len(x))
        for rows in _blocks(len(x), max(len(self.scaler.columns), 1)):
            points = self.scaler.filled(x[rows])
            for view in self.views:
                points = view.apply(points)
            values[rows] = np.vecdot(points, self.slopes) + self.intercept
            for term, own in zip(self.terms, centres, strict=True):
                values[rows] += term.amplitude * self._weigh(
                    term.shape, as_queries(points * term.scales), own
                )
        return self.link.back(values) if self.link else values

    def _weigh(self, shape: Shape, queries: Floats, centres: Floats) -> Floats:
        # A power of two brings labels of any size within float32's range, and rounds nothing.
        unit = np.ldexp(1.0, np.frexp(np.abs(self.weights).max())[1] - 1)
        weights = (self.weights / unit).astype(np.float32 if self.single else float)
        sums = np.empty(len(queries))
        for rows in _blocks(len(queries), len(weights)):
            squares = product(queries[rows], centres).astype(weights.dtype, copy=False)
            sums[rows] = np.vecdot(similarity(shape, squares)[0], weights)
        return sums * unit


def rounds_harmlessly(terms: tuple[Term, ...], weights: Floats) -> bool:
    """Whether float32 will do, for weights that give standard scores. Without noise they are huge."""
    size = sum(term.amplitude for term in terms) * np.linalg.norm(weights)
    return bool(size * np.finfo(np.float32).eps < _HARMLESS)


def _blocks(rows: int, width: int) -> list[slice]:
    step = max(1, _CELLS // (width * BATCH_ROWS)) * BATCH_ROWS
    return [slice(start, start + step) for start in range(0, rows, step)]
