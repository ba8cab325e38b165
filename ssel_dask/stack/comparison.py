"""Whether one prediction beats another by more than the noise of the comparison."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from ssel_dask.arrays import Floats, Ints

_CONFIDENCE = 0.975
_SMALLEST_GAIN = 0.01


@dataclass(frozen=True)
class Comparison:
    ratio: float
    """The challenger's RMSE over the reference's."""
    margin: float
    """How far from 1 chance alone could put the ratio."""

    @property
    def verdict(self) -> Literal["better", "worse", "no clear difference"]:
        if not abs(self.ratio - 1) > max(self.margin, _SMALLEST_GAIN):
            return "no clear difference"
        return "better" if self.ratio < 1 else "worse"


def compare(challenger: Floats, reference: Floats, groups: Ints | None, tuned: int = 0) -> Comparison:
    """Compare two predictions' errors, on the rows that have both. A group counts as one observation.

    ``tuned`` is how many numbers the challenger fitted to these same rows. They widen the margin.
    """
    usable = ~np.isnan(challenger + reference)
    losses = [errors[usable] ** 2 for errors in (challenger, reference)]
    if groups is not None:
        codes = np.unique(groups[usable], return_inverse=True)[1]
        losses = [np.bincount(codes, loss) for loss in losses]
    ours, theirs = losses
    if not theirs.any():
        return Comparison(np.nan, np.inf)
    squared = float(ours.sum() / theirs.sum())
    if len(ours) < 2 + tuned:
        return Comparison(squared**0.5, np.inf)
    # The standard error of a ratio of sums, by the delta method.
    error = np.std((ours - squared * theirs) / theirs.mean(), ddof=1) / np.sqrt(len(ours))
    reach = float(stdtrit(len(ours) - 1, _CONFIDENCE) * error)
    optimism = (len(ours) + tuned) / (len(ours) - tuned)
    nearest_to_one = (squared + reach) * optimism if squared < 1 else max(squared - reach, 0)
    return Comparison(squared**0.5, abs(nearest_to_one**0.5 - squared**0.5))
