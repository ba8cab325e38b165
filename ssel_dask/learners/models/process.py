"""A Gaussian process's mean: a linear trend plus a weighted sum of covariances with stored rows."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.features import Features
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models.batches import blocks
from ssel_dask.learners.models.kernels import Kernel
from ssel_dask.learners.models.points import Centres, Embedding, Pairs


class ProcessModel(msgspec.Struct, frozen=True, tag="process"):
    embedding: Embedding
    kernel: Kernel
    centres: Centres
    weights: Floats
    slopes: Floats
    intercept: float
    link: LogScale | None
    single: bool
    """Whether covariances are taken in float32, which is quicker."""

    def predict(self, x: Features) -> Floats:
        centres, values = self.centres.points(), np.empty(len(x))
        # A power of two brings labels of any size within float32's range, and rounds nothing.
        unit = np.ldexp(1.0, np.frexp(np.abs(self.weights).max())[1] - 1)
        weights = (self.weights / unit).astype(np.float32 if self.single else float)
        for rows, points in self.embedding.in_blocks(x):
            sums = np.empty(len(points))
            for some in blocks(len(points), len(centres)):
                sums[some] = self.kernel.times(Pairs(points[some], centres), weights)
            values[rows] = sums * unit + np.vecdot(points.coordinates, self.slopes) + self.intercept
        return self.link.back(values) if self.link else values
