"""From a stack's out-of-fold estimates to a calibrated distribution."""

import numpy as np
from msgspec import Struct
from scipy.special import logit

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.quantiles import LEVELS, MEDIAN, Bounds, Distribution
from ssel_dask.stack.estimates import Estimates


class Calibration(Struct, frozen=True):
    residuals: Floats

    def distribution(self, estimates: Estimates, bounds: Bounds) -> Distribution:
        return Distribution((estimates.values[:, None] + self.residuals).clip(*bounds))


def calibrate(estimates: Estimates, labels: Labels, groups: Ints | None, bounds: Bounds) -> Calibration:
    count = len(labels) if groups is None else max(len(np.unique(groups)), 2)
    seen = LEVELS.clip(1 / (count + 1), count / (count + 1))
    residuals = np.quantile(labels.nearest(estimates.values) - estimates.values, seen, method="weibull")
    beyond = np.maximum(np.abs(logit(LEVELS)) / np.log(count), 1)
    return Calibration(residuals[MEDIAN] + (residuals - residuals[MEDIAN]) * beyond)
