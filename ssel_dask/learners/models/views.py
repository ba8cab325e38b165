"""The coordinates in which a kernel model measures distance. Each view maps standard scores."""

from typing import TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.models.batches import product


class Ranked(msgspec.Struct, frozen=True, tag="ranked"):
    """Adds a column's rank to its score, which spreads crowded values and still extrapolates."""

    knots: Floats
    ranks: Floats
    """Both (columns, knots)."""

    def apply(self, z: Floats) -> Floats:
        """``np.interp`` in every column at once."""
        columns, knots = self.knots.shape
        passed = np.zeros(z.shape, np.uint8)
        for knot in np.ascontiguousarray(self.knots.T):
            passed += (z >= knot).view(np.uint8)
        first = np.arange(columns) * knots
        left, right = first + (np.maximum(passed, 1) - 1), first + np.minimum(passed, knots - 1)
        start, rank = self.knots.take(left), self.ranks.take(left)
        width = self.knots.take(right) - start
        return z + rank + (self.ranks.take(right) - rank) * (z - start) / np.where(width > 0, width, 1)


class Logged(msgspec.Struct, frozen=True, tag="logged"):
    """A logarithm above ``origin``, continued as a line below it. A large ``width`` is nearly straight."""

    origin: Floats
    width: Floats

    def apply(self, z: Floats) -> Floats:
        above = (z - self.origin) / self.width
        return np.log1p(np.maximum(above, 0)) + np.minimum(above, 0)


class Rescaled(msgspec.Struct, frozen=True, tag="rescaled"):
    centre: Floats
    spread: Floats

    def apply(self, z: Floats) -> Floats:
        return (z - self.centre) / self.spread


class Rotated(msgspec.Struct, frozen=True, tag="rotated"):
    axes: Floats

    def apply(self, z: Floats) -> Floats:
        return product(z, self.axes)


View: TypeAlias = Logged | Ranked | Rescaled | Rotated
