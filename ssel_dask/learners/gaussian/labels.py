"""Learn a skewed response on a log scale, and still predict its mean."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import Standardised
from ssel_dask.learners.gaussian.coordinates import logged
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.scaling import standardise_labels


@dataclass(frozen=True)
class LabelScores:
    """Standard scores to learn. ``centre + spread * y`` is a label, or its logarithm."""

    y: Floats
    centre: float
    spread: float
    unit: float | None = None
    offset: float = 0.0
    """With a ``unit``, a label is ``unit * exp(logarithm) + offset``."""

    @classmethod
    def plain(cls, data: Standardised) -> "LabelScores":
        return cls(data.y, data.centre, data.spread)

    @classmethod
    def unskewed(cls, data: Standardised) -> "LabelScores":
        column = data.y[:, None]
        log = logged(column, sharpest=0.3)
        origin, width = log.origin.item(), log.width.item()
        if width > 100 * np.ptp(column):
            return cls.plain(data)
        offset = data.centre + data.spread * (origin - width)
        return cls(*standardise_labels(log.apply(column).ravel()), data.spread * width, offset)

    def link(self, estimates: Floats) -> LogScale | None:
        """The way back, scaled so that estimates of the first labels have those labels' mean."""
        if self.unit is None:
            return None
        logs = self.centre + self.spread * self.y
        ceiling = float(logs.max() + 0.4)
        estimated = np.exp(np.minimum(self.centre + self.spread * estimates, ceiling))
        correction = np.exp(logs[: len(estimates)]).sum() / estimated.sum()
        return LogScale(ceiling, float(self.unit * correction), self.offset)
