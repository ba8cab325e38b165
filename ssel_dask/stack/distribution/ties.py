"""Values that many labels share, such as zero, a count or a grade, and the quantiles that become them."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.quantiles import SHARES

# Rounding alone repeats a value less than this, and a rarer one would seldom span two levels.
_FEWEST_GROUPS, _LEAST_SHARE = 5, 0.02


class Ties(Struct, frozen=True):
    """Each of ``values`` takes the quantiles from its start to its end. These ranges do not overlap."""

    values: Floats
    starts: Floats
    ends: Floats
    extremes: tuple[float, float]
    """The lowest and the highest label."""

    def snapped(self, quantiles: Floats) -> Floats:
        tie = np.maximum(self.starts.searchsorted(quantiles, "right") - 1, 0)
        inside = (quantiles >= self.starts[0]) & (quantiles <= self.ends[tie])
        snapped = np.where(inside, self.values[tie], quantiles)
        # Labels have been seen past the outer ties, so a tail that ends in one is no proof of a wall.
        low, high = snapped[:, 1] == self.values[0], snapped[:, -2] == self.values[-1]
        snapped[low, :2] = np.minimum(snapped[low, :2], self.extremes[0])
        snapped[high, -2:] = np.maximum(snapped[high, -2:], self.extremes[1])
        return snapped


def fit_ties(y: Floats, labels: Labels, groups: Ints | None, quantiles: Callable[[], Floats]) -> Ties | None:
    """Each tie takes as much of all the rows' probability as it has of their labels."""
    distinct, which, counts = np.unique(y, return_inverse=True, return_counts=True)
    sighted = which[~labels.censored]
    if groups is not None:
        sighted = np.unique((groups.astype(np.int64) * len(distinct) + which)[~labels.censored]) % len(
            distinct
        )
    tied = (np.bincount(sighted, minlength=len(distinct)) >= _FEWEST_GROUPS) & (
        counts >= _LEAST_SHARE * len(y)
    )
    if not len(values := distinct[tied]):
        return None
    pooled = quantiles().ravel()
    order = np.argsort(pooled)
    mass = SHARES[order % len(SHARES)]
    through = counts.cumsum()[tied]
    wanted = (np.array([through - counts[tied], through]) + 0.5) * len(y) / (len(y) + 1)
    starts, ends = np.interp(wanted, mass.cumsum() - mass / 2, pooled[order])
    ends = ends.clip(values, np.append(np.nextafter(values[1:], -np.inf), np.inf))
    return Ties(
        values, starts.clip(np.append(-np.inf, ends[:-1]), values), ends, (float(y.min()), float(y.max()))
    )
