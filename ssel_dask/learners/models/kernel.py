"""A weighted sum of similarities to stored rows."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.scaling import Scaler


def matern(a: Floats, b: Floats) -> Floats:
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    distance = np.sqrt(np.maximum(squares, 0))
    return (1 + distance) * np.exp(-distance)


class KernelModel(msgspec.Struct, frozen=True, tag="kernel"):
    scaler: Scaler
    scale: float
    centres: Floats
    weights: Floats
    intercept: float

    def predict(self, x: Floats) -> Floats:
        return matern(self.scaler.filled(x) * self.scale, self.centres) @ self.weights + self.intercept
