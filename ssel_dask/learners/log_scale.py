"""The way back from a logarithm of the labels."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats


class LogScale(msgspec.Struct, frozen=True):
    ceiling: float
    factor: float
    offset: float

    def back(self, logs: Floats) -> Floats:
        return self.factor * np.exp(np.minimum(logs, self.ceiling)) + self.offset
