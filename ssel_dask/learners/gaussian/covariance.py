"""A covariance as a vector of logarithms, with its prior and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.models.similarity import Shape, Term, as_centres, as_queries, similarity

# The vector starts with three variances. Each kernel then has an amplitude, a common scale,
# and for each coordinate an offset from that scale.
TREND, NOISE, GROUP = range(3)
_SHARED = 3
_OFFSETS = 2
_LEAST_NOISE = 1e-7


@dataclass(frozen=True)
class Rows:
    """Training rows as a Gaussian process sees them."""

    points: Floats
    y: Floats
    groups: Ints | None

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.points[rows], self.y[rows], None if self.groups is None else self.groups[rows])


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

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(
            Term(shape, float(np.exp(logs[0])), np.exp(logs[1] + logs[_OFFSETS:]) / np.sqrt(self.coordinates))
            for shape, logs in zip(self.shapes, self._per_kernel(self.logs), strict=True)
        )

    @property
    def trend(self) -> float:
        return np.exp(self.logs[TREND]) / self.coordinates

    @property
    def group(self) -> float:
        return np.exp(self.logs[GROUP])

    @property
    def noise(self) -> float:
        """Never so small beside the signal that a factorisation could fail."""
        signal = np.exp(self._per_kernel(self.logs)[:, 0]).sum() + np.exp(self.logs[TREND])
        return np.exp(self.logs[NOISE]) + _LEAST_NOISE * (1 + signal)

    def matrix(self, rows: Rows) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The labels' covariance, and a function from a loss's gradient in it to its gradient in ``logs``."""
        points, diagonal = rows.points, slice(None, None, len(rows.y) + 1)
        total = (points * self.trend) @ points.T
        total += 1
        total.flat[diagonal] += self.noise
        together = None if rows.groups is None else rows.groups[:, None] == rows.groups
        if together is not None:
            total += self.group * together
        kernels = []
        for term in self.terms:
            scaled = points * term.scales
            exponent = as_queries(scaled) @ as_centres(scaled)
            value, decay = similarity(term.shape, exponent)
            total += term.amplitude * value
            kernels.append((term, scaled, exponent, value, decay))

        def pull_back(slope: Floats) -> Floats:
            gradient = np.zeros(len(self.logs))
            gradient[TREND] = self.trend * np.vdot(points, slope @ points)
            gradient[NOISE] = np.exp(self.logs[NOISE]) * slope.trace()
            if together is not None:
                gradient[GROUP] = self.group * slope[together].sum()
            for own, (term, scaled, exponent, value, decay) in zip(
                self._per_kernel(gradient), kernels, strict=True
            ):
                pull = slope * decay
                if term.shape == "laplace":
                    pull /= -exponent
                offsets = 2 * ((scaled * (pull @ scaled)).sum(axis=0) - pull.sum(axis=1) @ np.square(scaled))
                own[:] = term.amplitude * np.append([np.vdot(slope, value), offsets.sum()], offsets)
            return gradient

        return total, pull_back

    def _per_kernel(self, vector: Floats) -> Floats:
        return vector[_SHARED:].reshape(len(self.shapes), -1)
