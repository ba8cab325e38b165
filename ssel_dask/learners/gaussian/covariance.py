"""A covariance as a vector of logarithms, with its prior and its gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.models.similarity import Shape, Term, similarity, squares_from

# The vector starts with three variances. Each kernel then has an amplitude, a common scale,
# and for each coordinate an offset from that scale.
TREND, NOISE, GROUP = range(3)
_SHARED = 3
_OFFSETS = 2
_LEAST_NOISE = 1e-7
# Noise above this share of a covariance's trace keeps float32's rounding under 1% of every eigenvalue.
_NOISE_FOR_SINGLE = 2e-6


def narrowest_floats(noise: float, trace: float) -> type:
    """In which a covariance can be solved."""
    return np.float32 if noise > _NOISE_FOR_SINGLE * trace else np.float64


@dataclass(frozen=True)
class Rows:
    """Training rows as a Gaussian process sees them."""

    points: Floats
    y: Floats
    groups: Ints | None
    known_products: Floats | None = None

    @property
    def products(self) -> Floats:
        """The inner products of all pairs of points."""
        return self.points @ self.points.T if self.known_products is None else self.known_products

    def take(self, rows: Ints) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        products = None if self.known_products is None else self.known_products[rows].take(rows, axis=1)
        return Rows(self.points[rows], self.y[rows], groups, products)


@dataclass(frozen=True)
class Covariance:
    """A constant, a linear trend, radial kernels, an effect shared within each group, and noise."""

    shapes: tuple[Shape, ...]
    coordinates: int
    logs: Floats

    @classmethod
    def expected(cls, shapes: tuple[Shape, ...], coordinates: int) -> "Covariance":
        """The prior's centre. Each later kernel starts fainter and finer, to take the detail."""
        kernels = np.zeros((len(shapes), _OFFSETS + coordinates))
        for index, shape in enumerate(shapes):
            kernels[index, :_OFFSETS] = -2.0 * index, (-1.5 if shape == "laplace" else -0.5) + 0.7 * index
        return cls(shapes, coordinates, np.append([-2.0, -2.0, -3.0], kernels))

    def filled(
        self, shared: tuple[float, float, float], kernel: tuple[float, float], offset: float
    ) -> Floats:
        """A vector with one given value for each kind of entry."""
        return np.concatenate([shared, *[kernel, np.full(self.coordinates, offset)] * len(self.shapes)])

    def entries(self, coordinates: Ints) -> Ints:
        """The positions that remain in the vector when only these coordinates are kept."""
        kernels = self._per_kernel(np.arange(len(self.logs)))
        return np.append(
            np.arange(_SHARED), kernels[:, np.append(np.arange(_OFFSETS), _OFFSETS + coordinates)]
        )

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(
            Term(shape, math.exp(logs[0]), np.exp(logs[1] + logs[_OFFSETS:]) / math.sqrt(self.coordinates))
            for shape, logs in zip(self.shapes, self._per_kernel(self.logs), strict=True)
        )

    @property
    def trend(self) -> float:
        return math.exp(self.logs[TREND]) / self.coordinates

    @property
    def group(self) -> float:
        return math.exp(self.logs[GROUP])

    @property
    def noise(self) -> float:
        """Never so small beside the signal that a factorisation could fail."""
        signal = self._amplitude + math.exp(self.logs[TREND])
        return math.exp(self.logs[NOISE]) + _LEAST_NOISE * (1 + signal)

    def precision(self, rows: Rows) -> type:
        trace = len(rows.y) * (1 + self._amplitude + self.group) + self.trend * np.vdot(
            rows.points, rows.points
        )
        return narrowest_floats(self.noise, trace)

    def matrix(self, rows: Rows, precision: type = np.float64) -> tuple[Floats, Callable[..., Floats]]:
        """The labels' covariance, and a function from a loss's gradient in it to its gradient in ``logs``."""
        products = rows.products
        linear = np.multiply(products, self.trend, dtype=precision)
        total = linear + 1
        total.flat[:: len(total) + 1] += self.noise
        together = None if rows.groups is None else (rows.groups[:, None] == rows.groups).astype(precision)
        if together is not None:
            total += self.group * together
        kernels = []
        for term in self.terms:
            if (term.scales == term.scales[0]).all():
                scaled_products = products * term.scales[0] ** 2
            else:
                scaled = rows.points * term.scales
                scaled_products = scaled @ scaled.T
            # Distances are small differences of large products, so they are narrowed only afterwards.
            exponent: Floats = squares_from(scaled_products).astype(precision, copy=False)
            value, decay = similarity(term.shape, exponent)
            total += term.amplitude * value
            kernels.append((term, exponent, value, decay))

        def pull_back(slope: Floats, by_coordinate: bool = True) -> Floats:
            gradient = np.zeros(len(self.logs))
            gradient[TREND] = np.vdot(slope, linear)
            gradient[NOISE] = math.exp(self.logs[NOISE]) * slope.trace()
            if together is not None:
                gradient[GROUP] = self.group * np.vdot(slope, together)
            for own, (term, exponent, value, decay) in zip(self._per_kernel(gradient), kernels, strict=True):
                # The loss's slope in each squared distance, times -2. A row's own distance is fixed.
                pull = slope * decay
                pull.flat[:: len(pull) + 1] = 0
                if term.shape == "laplace":
                    pull /= -exponent
                own[0] = np.vdot(slope, value)
                if by_coordinate:
                    scaled = (rows.points * term.scales).astype(precision, copy=False)
                    moved = pull @ scaled - pull.sum(axis=1)[:, None] * scaled
                    own[_OFFSETS:] = 2 * np.einsum("ij,ij->j", scaled, moved)
                    own[1] = own[_OFFSETS:].sum()
                else:
                    own[1] = np.vdot(pull, 2 * exponent if term.shape == "gaussian" else -np.square(exponent))
                own *= term.amplitude
            return gradient

        return total, pull_back

    @property
    def _amplitude(self) -> float:
        return sum(term.amplitude for term in self.terms)

    def _per_kernel(self, vector: Floats) -> Floats:
        return vector[_SHARED:].reshape(len(self.shapes), -1)
