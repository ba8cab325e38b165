"""The coordinates in which a kernel model measures distance. Each view maps standard scores."""

from typing import TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.models.batches import in_equal_batches


class Ranked(msgspec.Struct, frozen=True, tag="ranked"):
    """Adds a column's rank to its score, which spreads crowded values and still extrapolates."""

    knots: Floats
    ranks: Floats
    """Both (columns, knots)."""

    def apply(self, z: Floats) -> Floats:
        ranks = [np.interp(*column) for column in zip(z.T, self.knots, self.ranks, strict=True)]
        return z + np.column_stack(ranks)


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
        return in_equal_batches(lambda batch: batch @ self.axes, z)


View: TypeAlias = Logged | Ranked | Rescaled | Rotated
