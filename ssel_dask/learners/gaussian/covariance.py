"""The covariance of labels, as a vector of logarithms with its prior and its gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.models.kernels import Kernel, Linear, Parameter
from ssel_dask.learners.models.points import Pairs, Points

# The vector starts with three variances, and the declared kernel's parameters follow.
NOISE, GROUP, TREND = range(3)
_EXPECTED = Parameter(0.135, deviation=3.0), Parameter(0.05, deviation=3.0), *Linear(0.135).parameters()
# As a share of the signal, so that a factorisation cannot fail.
_LEAST_NOISE = 1e-7
# Noise above this share of a covariance's trace keeps float32's rounding under 1% of every eigenvalue.
_NOISE_FOR_SINGLE = 2e-6


@dataclass(frozen=True)
class TrainingPoints:
    """Training rows as a Gaussian process sees them."""

    pairs: Pairs
    y: Floats
    """For tuning, it may have a column for each of several responses."""
    groups: Ints | None = None
    weights: Floats | None = None
    """Of mean 1. They divide the noise."""

    @property
    def points(self) -> Points:
        return self.pairs.points

    def take(self, rows: Ints) -> "TrainingPoints":
        groups, weights = (None if each is None else each[rows] for each in (self.groups, self.weights))
        return TrainingPoints(self.pairs.among(rows), self.y[rows], groups, weights)

    def distinct(self) -> "TrainingPoints":
        """A row and its copy predict each other perfectly, which would pass for a response without noise."""
        keys = self.points.keys() + self.y.reshape(len(self.y), -1).sum(axis=1)
        first = np.unique(keys, return_index=True)[1]
        return self if len(first) == len(keys) else self.take(np.sort(first))


@dataclass(frozen=True)
class Covariance:
    """Noise, an effect shared within each group, a constant, a linear trend, and a declared kernel."""

    declared: Kernel
    width: int
    """The number of coordinates."""
    logs: Floats

    @classmethod
    def expected(cls, declared: Kernel, width: int) -> "Covariance":
        """The prior's centre."""
        return cls(declared, width, np.log(cls(declared, width, np.empty(0)).per_entry("value")))

    def per_entry(self, field: str) -> np.ndarray:
        """A field of `Parameter`, for each of the logarithms."""
        parameters = [*_EXPECTED, *(each for leaf in self.declared.leaves() for each in leaf.parameters())]
        repeats = [self.width if each.by_coordinate else 1 for each in parameters]
        return np.array([getattr(each, field) for each in parameters]).repeat(repeats)

    def entries(self, coordinates: Ints) -> Ints:
        """The logarithms that remain when only these coordinates are kept."""
        kept = ~self.per_entry("by_coordinate")
        kept[np.flatnonzero(~kept).reshape(-1, self.width or 1)[:, coordinates]] = True
        return np.flatnonzero(kept)

    def at(self, logs: Floats) -> "Covariance":
        return replace(self, logs=logs)

    @cached_property
    def signal(self) -> Kernel:
        """The declared kernel, at these parameters."""
        rest = np.exp(self.logs[TREND + 1 :])

        def take(count: int) -> Floats:
            nonlocal rest
            taken, rest = rest[:count], rest[count:]
            return taken

        return self.declared.at(take, self.width)

    @property
    def noise(self) -> float:
        return math.exp(self.logs[NOISE])

    @property
    def group(self) -> float:
        return math.exp(self.logs[GROUP])

    @property
    def trend(self) -> Linear:
        return Linear(math.exp(self.logs[TREND]))

    @property
    def kernel(self) -> Kernel:
        return self.trend + self.signal

    def noises(self, rows: TrainingPoints) -> Floats:
        least = _LEAST_NOISE * (1 + self.signal.variance(rows.points) + self.trend.amplitude)
        return self.noise / (np.ones(len(rows.y)) if rows.weights is None else rows.weights) + least

    def precision(self, rows: TrainingPoints) -> type:
        """The narrowest floats in which it can be solved."""
        variance = 1 + self.group + self.kernel.variance(rows.points)
        noise = self.noise / (1 if rows.weights is None else rows.weights.max())
        return np.float32 if noise > _NOISE_FOR_SINGLE * variance * len(rows.y) else np.float64

    def add_effects(self, kernel: Floats, rows: TrainingPoints) -> Mask | None:
        """Add the constant, noise and group effect to the kernel's matrix. Says which pairs share a group."""
        kernel += 1
        kernel.flat[:: len(kernel) + 1] += self.noises(rows)
        if rows.groups is None:
            return None
        together = rows.groups[:, None] == rows.groups
        np.add(kernel, self.group, out=kernel, where=together)
        return together

    def matrix(
        self, rows: TrainingPoints, dtype: type = np.float64
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The labels' covariance, and a function from a loss's gradient in it to its gradient in ``logs``."""
        total, by_kernel = self.kernel.evaluate(rows.pairs, dtype)
        together = self.add_effects(total, rows)

        def pull_back(slope: Floats) -> Floats:
            by_noise = slope.trace() if rows.weights is None else np.sum(slope.diagonal() / rows.weights)
            by_group = 0.0 if together is None else slope.sum(where=together)
            parts = [self.noise * by_noise, self.group * by_group, *by_kernel(slope)]
            return np.concatenate(parts, axis=None, dtype=float)

        return total, pull_back
