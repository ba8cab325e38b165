"""Radial kernels."""

from typing import Literal, TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats

Shape: TypeAlias = Literal["gaussian", "matern", "laplace"]

# Added to squared distances. It rounds off the Laplace kernel's cusp, where a root magnifies rounding error.
_CUSP = 1e-6
# Beyond this, exp() gives subnormal products, which are slow.
_FAINTEST = -40.0


def as_queries(points: Floats) -> Floats:
    """``as_queries(a) @ as_centres(b)`` holds the squared distances between rows of ``a`` and ``b``."""
    queries = np.ones((len(points), points.shape[1] + 2))
    queries[:, :-2], queries[:, -2] = points, np.vecdot(points, points)
    return queries


def as_centres(points: Floats) -> Floats:
    centres = np.ones((points.shape[1] + 2, len(points)))
    centres[:-2], centres[-1] = -2 * points.T, np.vecdot(points, points) + _CUSP
    return centres


def squares_from(products: Floats) -> Floats:
    """The same squared distances among rows, from their inner products, which are overwritten."""
    norms = products.diagonal().copy()
    products *= -2
    products += norms
    products += (norms + _CUSP)[:, None]
    return products


def similarity(shape: Shape, squares: Floats) -> tuple[Floats, Floats]:
    """The kernel at these squared distances, which are overwritten, and its exponential factor."""
    if shape == "gaussian":
        squares *= -0.5
    else:
        np.negative(np.sqrt(np.abs(squares, out=squares), out=squares), out=squares)
    if squares.min(initial=0) < _FAINTEST:
        np.maximum(squares, _FAINTEST, out=squares)
    decay = np.exp(squares)
    if shape != "matern":
        return decay, decay
    value = 1 - squares
    value *= decay
    return value, decay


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
