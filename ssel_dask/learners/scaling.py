"""Bring features and labels of any units to the scale that the learners work on."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features
from ssel_dask.learners.columns import dense_columns

# A spread this small beside the values themselves is rounding error.
_CONSTANT = 1e-13
# In multiples of the training value that lies farthest from the mean.
REACH = 2.5
# This keeps an infinite training value from overflowing a square.
_FARTHEST = 1e6


def centre_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Mean and standard deviation down the rows, over finite values. A constant has spread 0."""
    known = np.isfinite(values)
    count = np.maximum(known.sum(axis=0), 1)
    unit = np.where(known, values, 0.0)
    size = np.maximum(np.abs(unit).max(axis=0), np.finfo(float).tiny)
    unit /= size
    mean = unit.sum(axis=0) / count
    unit -= mean
    unit *= known
    spread = np.sqrt(np.square(unit, out=unit).sum(axis=0) / count)
    return mean * size, np.where(spread > _CONSTANT, spread * size, 0.0)


def centre_within(values: Floats, sets: Ints, weights: Floats | None = None) -> Floats:
    """Less the mean of each row's set, such as its fold or group. Gaps stay gaps."""
    codes, known = np.unique(sets, return_inverse=True)[1], ~np.isnan(values)
    sums, counts = np.zeros((2, codes.max(initial=-1) + 1, *values.shape[1:]))
    mass = known.astype(float) if weights is None else (known.T * weights).T
    np.add.at(sums, codes, np.where(known, values, 0) * mass)
    np.add.at(counts, codes, mass)
    return values - (sums / np.where(counts > 0, counts, 1))[codes]


def standardise_labels(y: Floats, weights: Floats | None = None) -> tuple[Floats, float, float]:
    """Standard scores, then the centre and spread that undo them."""
    centre, spread = map(float, centre_and_spread(y))
    if not spread:
        return np.zeros(len(y)), centre, spread
    scores = (y - centre) / spread
    if weights is None:
        return scores, centre, spread
    mean = float(np.average(scores, weights=weights))
    deviation = float(np.sqrt(np.average(np.square(scores - mean), weights=weights)))
    return (scores - mean) / deviation, centre + spread * mean, spread * deviation


class Scaler(msgspec.Struct, frozen=True):
    """Standard scores of the columns that vary."""

    columns: Ints
    centre: Floats
    spread: Floats
    reach: Floats
    """The largest score that a new value gets, so that one wild input cannot give a wild prediction."""

    @classmethod
    def of(cls, x: Floats, among: Ints | None = None) -> "Scaler":
        """``among`` limits it to some columns, in ascending order."""
        x = x if among is None or len(among) == x.shape[1] else x.take(among, axis=1)
        centre, spread = centre_and_spread(x)
        kept = np.flatnonzero(spread)
        scaler = cls(kept.astype(np.int32), centre[kept], spread[kept], np.full(len(kept), _FARTHEST))
        farthest = np.abs(scaler.with_gaps(np.stack([np.fmin.reduce(x), np.fmax.reduce(x)]))).max(axis=0)
        columns = scaler.columns if among is None else among[kept].astype(np.int32)
        return cls(columns, scaler.centre, scaler.spread, REACH * farthest)

    def only(self, kept: Ints) -> "Scaler":
        """The same scores for some of its columns."""
        return Scaler(self.columns[kept], self.centre[kept], self.spread[kept], self.reach[kept])

    def with_gaps(self, x: Features) -> Floats:
        """Scores, with NaN where a value is missing."""
        with np.errstate(over="ignore"):
            z = dense_columns(x, self.columns) - self.centre
            z /= self.spread
        return np.minimum(np.maximum(z, -self.reach, out=z), self.reach, out=z)

    def filled(self, x: Features) -> Floats:
        """Scores, with the training mean where a value is missing."""
        z = self.with_gaps(x)
        z[np.isnan(z)] = 0.0
        return z

    def per_input(self, values: Floats, inputs: int) -> Floats:
        """Spread one value a kept column over all the input columns, with 0 for the others."""
        result = np.zeros(inputs)
        result[self.columns] = values
        return result
