"""The one label transform: learn a logarithm, and still predict the mean in the response's units."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats

_MOST_ABOVE_LABELS = np.log(2.5)
"""Far from its training rows, a straight line in logarithms would otherwise explode."""
_ROWS_A_KNOT = 40
_MOST_KNOTS = 6
_PRIOR_ROWS = 10
"""A knot's smearing factor is drawn toward the overall one, as by this many rows."""


class LogScale(Struct, frozen=True):
    """A label is ``factor * exp(logarithm) + offset``."""

    ceiling: float
    factor: float
    offset: float
    knots: Floats | None = None
    smearing: Floats | None = None
    """A further factor at each of the logarithms in ``knots``."""

    @classmethod
    def of(cls, labels: Floats) -> "LogScale":
        """Zeros are lifted by half of the smallest positive label."""
        positive = labels[labels > 0]
        lift = 0.0 if len(positive) == len(labels) else float(positive.min()) / 2 if len(positive) else 1.0
        return cls(float(np.log(labels.max() + lift) + _MOST_ABOVE_LABELS), 1.0, -lift)

    def forward(self, labels: Floats) -> Floats:
        return np.log(np.maximum(labels - self.offset, np.finfo(float).tiny))

    def back(self, logs: Floats) -> Floats:
        logs = np.minimum(logs, self.ceiling)
        smearing = (
            1 if self.knots is None or self.smearing is None else np.interp(logs, self.knots, self.smearing)
        )
        return self.factor * smearing * np.exp(logs) + self.offset

    def smeared(self, labels: Floats, medians: Floats) -> "LogScale":
        """Estimate the mean rather than the median, from out-of-fold ``medians``.

        The factor follows the prediction: a background that is known well must not be raised by the errors
        on the peaks. Rows count by their size, so wild ratios among tiny values inflate nothing.
        """
        logs = self.forward(np.maximum(medians, labels.min()))
        count = int(np.clip(len(logs) // _ROWS_A_KNOT, 1, _MOST_KNOTS))
        knots = np.unique(np.quantile(logs, (np.arange(count) + 0.5) / count))
        shares = knot_shares(logs, knots)
        observed, predicted = (labels - self.offset) @ shares, np.exp(logs) @ shares
        rows = shares.sum(axis=0)
        local = np.log(np.maximum(observed, 1e-300) / np.maximum(predicted, 1e-300))
        typical = rows @ local / rows.sum()
        smearing = np.exp((rows * local + _PRIOR_ROWS * typical) / (rows + _PRIOR_ROWS))
        # The peaks hold most of the total, so their factor makes it come out right.
        others = predicted[:-1] @ smearing[:-1]
        smearing[-1] = np.clip(
            (observed.sum() - others) / max(predicted[-1], 1e-300), smearing[-1] / 2, smearing[-1] * 2
        )
        return replace(self, knots=knots, smearing=smearing)


def knot_shares(positions: Floats, knots: Floats) -> Floats:
    """(rows, knots): each row is shared between the two knots nearest to it."""
    return np.column_stack([np.interp(positions, knots, corner) for corner in np.eye(len(knots))])
