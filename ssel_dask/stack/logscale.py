"""Fitting on a log scale while results stay in the response's units."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats

_MOST_ABOVE_LABELS = np.log(20)


class LogScale(Struct, frozen=True):
    shift: float
    ceiling: float
    """A linear learner far from its training rows would otherwise overflow."""
    smearing: float = 1.0

    @classmethod
    def of(cls, labels: Floats) -> "LogScale":
        """Zeros are lifted by half of the smallest positive label."""
        shift = 0.0 if labels.min() > 0 else float(labels[labels > 0].min()) / 2
        return cls(shift, float(np.log(labels.max() + shift) + _MOST_ABOVE_LABELS))

    def forward(self, labels: Floats) -> Floats:
        return np.log(labels + self.shift)

    def back(self, logs: Floats) -> Floats:
        return np.exp(np.minimum(logs, self.ceiling)) * self.smearing - self.shift

    def smeared(self, labels: Floats, oof_logs: Floats) -> "LogScale":
        """Estimate the mean rather than the median.

        Residuals count by the size of their prediction, so wild ratios among tiny values inflate nothing.
        """
        factor = (labels + self.shift).sum() / (self.back(oof_logs) + self.shift).sum()
        return replace(self, smearing=self.smearing * float(factor))
