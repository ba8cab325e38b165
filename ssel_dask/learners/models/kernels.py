"""Kernels that add and multiply (Rasmussen and Williams 2006, chapter 4).

A kernel as it is declared is the centre of its own prior. Its parameters are tuned as logarithms.
"""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats
from ssel_dask.learners.models.batches import blocks
from ssel_dask.learners.models.points import Pairs, Points

PullBack: TypeAlias = Callable[[Floats], list[Floats | float]]
"""From a loss's gradient in a kernel's matrix to its gradient in the logarithms of the parameters."""
Take: TypeAlias = Callable[[int], Floats]
"""Gives the values of so many further parameters."""

# Beyond this, exp() gives subnormal products, which are slow.
_FAINTEST = -40.0
_TILE = 480


class Parameter(NamedTuple):
    value: float
    deviation: float = 2.0
    """Of the normal prior on its logarithm."""
    stride: float = 1.0
    """The length of the tuner's steps in it."""
    by_coordinate: bool = False


class _Kernel(Struct, frozen=True):
    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        raise NotImplementedError

    def times(self, pairs: Pairs, weights: Floats) -> Floats:
        """The matrix times a weight for each centre, in the weights' precision."""
        return np.vecdot(self.evaluate(pairs, weights.dtype.type)[0], weights).astype(float)

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other)  # type: ignore[arg-type]

    def __mul__(self, other: "Kernel") -> "Product":
        return Product(self, other)  # type: ignore[arg-type]


class _Leaf(_Kernel, frozen=True):
    amplitude: float = 1.0

    def leaves(self) -> Iterator["_Leaf"]:
        yield self

    def parameters(self) -> list[Parameter]:
        return [Parameter(self.amplitude)]

    def at(self, take: Take, width: int) -> "Kernel":
        """The same kernel, with other values for its parameters."""
        return replace(self, amplitude=take(1).item())  # type: ignore[return-value]

    def variance(self, points: Points) -> float:
        """The mean of the matrix's diagonal."""
        return self.amplitude


def _scaled(matrix: Floats) -> tuple[Floats, PullBack]:
    """For a kernel whose one parameter is its amplitude."""
    return matrix, lambda slope: [np.vdot(slope, matrix)]


class Constant(_Leaf, frozen=True, tag="constant"):
    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        matrix = np.broadcast_to(dtype(self.amplitude), (len(pairs.points), len(pairs.centres)))
        return matrix, lambda slope: [self.amplitude * slope.sum()]


class Linear(_Leaf, frozen=True, tag="dot_product"):
    """The mean product of two points' coordinates."""

    def parameters(self) -> list[Parameter]:
        return [Parameter(self.amplitude, deviation=3.0, stride=1.5)]

    def variance(self, points: Points) -> float:
        return (
            self.amplitude * np.vdot(points.coordinates, points.coordinates) / (points.coordinates.size or 1)
        )

    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        return _scaled(np.multiply(pairs.products, self.amplitude / (pairs.points.width or 1), dtype=dtype))


class Tanimoto(_Leaf, frozen=True, tag="tanimoto"):
    def times(self, pairs: Pairs, weights: Floats) -> Floats:
        return self.amplitude * np.vecdot(pairs.tanimoto, weights).astype(float)

    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        return _scaled(np.multiply(pairs.tanimoto, self.amplitude, dtype=dtype))


class Radial(_Leaf, frozen=True, kw_only=True, tag="radial"):
    """exp(-r²/2), Matérn's (1 + r) exp(-r), or exp(-r). r is the root mean square of scaled differences."""

    shape: Literal["gaussian", "matern", "laplace"]
    scale: float
    """The inverse length-scale."""
    stretch: Floats | None = None
    """A further factor for each coordinate."""
    deviation: float = 0.0
    """Of the prior on those factors' logarithms (automatic relevance determination). At 0 they are fixed."""

    def scales(self, width: int) -> Floats:
        return np.asarray((1 if self.stretch is None else self.stretch) * self.scale / math.sqrt(width or 1))

    def parameters(self) -> list[Parameter]:
        stretch = [Parameter(1.0, self.deviation, self.deviation, by_coordinate=True)] * bool(self.deviation)
        return [Parameter(self.amplitude), Parameter(self.scale, stride=0.7), *stretch]

    def at(self, take: Take, width: int) -> "Kernel":
        amplitude, scale = take(2).tolist()
        stretch = take(width) if self.deviation else self.stretch
        return replace(self, amplitude=amplitude, scale=scale, stretch=stretch)

    def times(self, pairs: Pairs, weights: Floats) -> Floats:
        return self.amplitude * np.vecdot(self._unscaled(pairs, weights.dtype.type)[0], weights).astype(float)

    def _unscaled(self, pairs: Pairs, dtype: type) -> tuple[Floats, Floats, Floats]:
        """The matrix for an amplitude of 1, its exponential factor, and that factor's exponent."""
        # Distances are small differences of large products, so they are narrowed only afterwards.
        exponent: Floats = pairs.squares(self.scales(pairs.points.width)).astype(dtype, copy=False)
        if self.shape == "gaussian":
            exponent *= -0.5
        else:
            np.negative(np.sqrt(np.abs(exponent, out=exponent), out=exponent), out=exponent)
        if exponent.min(initial=0) < _FAINTEST:
            np.maximum(exponent, _FAINTEST, out=exponent)
        matrix = decay = np.exp(exponent)
        if self.shape == "matern":
            matrix = 1 - exponent
            matrix *= decay
        return matrix, decay, exponent

    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        unscaled, decay, exponent = self._unscaled(pairs, dtype)
        matrix = self.amplitude * unscaled

        def pull_back(slope: Floats) -> list[Floats | float]:
            # The loss's slope in each squared distance, times -2. A point's distance to itself is fixed.
            pull = slope * decay
            pull.flat[:: len(pull) + 1] = 0
            if self.shape == "laplace":
                # Between copies of a point, rounding can swallow the least distance.
                pull /= np.maximum(-exponent, 1e-4)
            if not self.deviation:
                squares = -2 * exponent if self.shape == "gaussian" else np.square(exponent)
                return [np.vdot(slope, matrix), -self.amplitude * np.vdot(pull, squares)]
            scaled = (pairs.points.coordinates * self.scales(pairs.points.width)).astype(dtype, copy=False)
            by_coordinate = (
                2
                * self.amplitude
                * np.einsum("ij,ij->j", scaled, pull @ scaled - pull.sum(axis=1)[:, None] * scaled)
            )
            return [np.vdot(slope, matrix), by_coordinate.sum(), by_coordinate]

        return matrix, pull_back


class _Pair(_Kernel, frozen=True):
    left: "Kernel"
    right: "Kernel"

    def leaves(self) -> Iterator[_Leaf]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def at(self, take: Take, width: int) -> "Kernel":
        return type(self)(self.left.at(take, width), self.right.at(take, width))  # type: ignore[return-value]


class Sum(_Pair, frozen=True, tag="sum"):
    def times(self, pairs: Pairs, weights: Floats) -> Floats:
        return self.left.times(pairs, weights) + self.right.times(pairs, weights)

    def variance(self, points: Points) -> float:
        return self.left.variance(points) + self.right.variance(points)

    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        (left, by_left), (right, by_right) = (
            self.left.evaluate(pairs, dtype),
            self.right.evaluate(pairs, dtype),
        )
        return left + right, lambda slope: by_left(slope) + by_right(slope)


class Product(_Pair, frozen=True, tag="product"):
    def variance(self, points: Points) -> float:
        return self.left.variance(points) * self.right.variance(points)

    def evaluate(self, pairs: Pairs, dtype: type) -> tuple[Floats, PullBack]:
        (left, by_left), (right, by_right) = (
            self.left.evaluate(pairs, dtype),
            self.right.evaluate(pairs, dtype),
        )
        return left * right, lambda slope: by_left(slope * right) + by_right(slope * left)


Kernel: TypeAlias = Constant | Linear | Product | Radial | Sum | Tanimoto


def has(kernel: Kernel, kind: type) -> bool:
    return any(isinstance(leaf, kind) for leaf in kernel.leaves())


def between(kernel: Kernel, points: Points, centres: Points) -> Floats:
    """(points, centres). A point's line does not depend on the other points."""
    return kernel.evaluate(Pairs(points, centres), np.float64)[0]


def gram(kernel: Kernel, pairs: Pairs, dtype: type) -> Floats:
    """Of points with each other, in tiles that fit the cache. Only the upper triangle is sure to be set."""
    points = pairs.points
    if len(points) <= _TILE:
        return kernel.evaluate(pairs, dtype)[0]
    matrix: Floats = np.zeros((len(points), len(points)), dtype)
    for start in range(0, len(points), _TILE):
        centres = points[start : start + _TILE]
        for rows in blocks(start + len(centres), len(centres)):
            matrix[rows, start : start + _TILE] = kernel.evaluate(Pairs(points[rows], centres), dtype)[0]
    return matrix
