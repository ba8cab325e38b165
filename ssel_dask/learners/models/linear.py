"""A weighted sum of standardised columns."""

import msgspec

from ssel_dask.arrays import Floats
from ssel_dask.features import Features
from ssel_dask.learners.scaling import Scaler


class LinearModel(msgspec.Struct, frozen=True, tag="linear"):
    scaler: Scaler
    slopes: Floats
    intercept: float

    def predict(self, x: Features) -> Floats:
        return self.scaler.filled(x) @ self.slopes + self.intercept
