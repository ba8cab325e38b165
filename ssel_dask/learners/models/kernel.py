"""One Matérn kernel on scaled columns, for callers that choose the scales themselves."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.models.process import ProcessModel
from ssel_dask.learners.models.similarity import Similarities, Term
from ssel_dask.learners.scaling import Scaler


def matern(a: Floats, b: Floats) -> Floats:
    return Similarities((Term("matern", 1.0, np.ones(a.shape[1])),), b)(a)


class KernelModel(msgspec.Struct, frozen=True, tag="kernel"):
    scaler: Scaler
    scale: float
    centres: Floats
    """(rows, columns), already multiplied by ``scale``."""
    weights: Floats
    intercept: float

    def predict(self, x: Floats) -> Floats:
        ones = np.ones(self.centres.shape[1])
        terms = (Term("matern", 1.0, self.scale * ones),)
        centres = self.centres.T / self.scale
        return ProcessModel(
            self.scaler, (), terms, centres, self.weights, 0 * ones, self.intercept, None
        ).predict(x)
