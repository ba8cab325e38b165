"""Radial kernels."""

from typing import Literal, TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats

Shape: TypeAlias = Literal["gaussian", "matern", "laplace"]

# Added to squared distances. It rounds off the Laplace kernel's cusp, where a root magnifies rounding error.
_CUSP = 1e-6
# Beyond this, exp() gives subnormal products, which are slow.
_FAINTEST = -60.0


def as_queries(points: Floats) -> Floats:
    """``as_queries(a) @ as_centres(b)`` holds the squared distances between rows of ``a`` and ``b``."""
    return np.column_stack([points, np.square(points).sum(axis=1), np.ones(len(points))])


def as_centres(points: Floats) -> Floats:
    return np.vstack([-2 * points.T, np.ones(len(points)), np.square(points).sum(axis=1) + _CUSP])


def similarity(shape: Shape, squares: Floats) -> tuple[Floats, Floats]:
    """The kernel at these squared distances, which are overwritten, and its exponential factor."""
    if shape == "gaussian":
        squares *= -0.5
    else:
        np.negative(np.sqrt(np.abs(squares, out=squares), out=squares), out=squares)
    decay = np.exp(np.maximum(squares, _FAINTEST, out=squares))
    return (decay * (1 - squares) if shape == "matern" else decay), decay


class Term(msgspec.Struct, frozen=True):
    """One kernel, with an inverse length for each coordinate."""

    shape: Shape
    amplitude: float
    scales: Floats


class Similarities:
    """The summed kernels between any points and fixed centres."""

    def __init__(self, terms: tuple[Term, ...], centres: Floats) -> None:
        self._terms = [(term, as_centres(centres * term.scales)) for term in terms]

    def __call__(self, points: Floats) -> Floats:
        first, *others = (
            term.amplitude * similarity(term.shape, as_queries(points * term.scales) @ centres)[0]
            for term, centres in self._terms
        )
        return sum(others, first)
