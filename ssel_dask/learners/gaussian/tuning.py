"""Tune a covariance with a few steps of Adam. Stopping early is part of the regularisation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.gaussian.solving import invert

_LOWEST, _HIGHEST = -16.0, 7.0
_MOMENTUM, _MEMORY = 0.5, 0.8
# Gradients below this, in nats a stride, take proportionally shorter steps.
_FAINT = 0.5
_LONG_ROWS = 1_200


def marginal_likelihood(inverse: Floats, y: Floats) -> Floats:
    """The negative log likelihood's gradient in the covariance, whose overall size is profiled out."""
    weights = inverse @ y
    slope = np.outer(weights * (-len(y) / (y @ weights + 1e-30)), weights)
    slope += inverse
    slope *= 0.5
    return slope


def leave_one_out(inverse: Floats, y: Floats) -> Floats:
    """The same for each label's density given the others, which suffers less from a wrong kernel."""
    weights, precision = inverse @ y, inverse.diagonal()
    residuals = weights / precision
    sharpness = len(y) / (residuals @ weights + 1e-30)
    root = inverse * np.sqrt((sharpness * residuals**2 + 1 / precision) / 2)
    cross = np.outer(inverse @ residuals * (sharpness / 2), weights)
    return root @ root.T - cross - cross.T


@dataclass(frozen=True)
class Search:
    steps: int = 10
    loss: Callable[[Floats, Floats], Floats] = marginal_likelihood
    freedom: float = 1.0
    """The prior's standard deviation for a coordinate's log scale. At 0 all coordinates share one."""
    rate: float = 0.7
    batch: int = 320
    """A step costs the cube of its rows, so each reads a fresh sample of at most this many."""

    def polishing(self) -> "Search":
        """A short, gentle search, for a start that is already good."""
        return replace(self, steps=3, rate=0.25, batch=self.batch * 3 // 2)

    def run(self, start: Covariance, rows: Rows, random: np.random.Generator) -> Covariance:
        rows = _distinct(rows)
        prior = Covariance.expected(start.shapes, start.coordinates).logs
        firmness = start.filled((3, 3, 3), (2, 2), self.freedom or 1) ** -2.0
        stride = start.filled((1.5, 1, 1), (1, 0.7), self.freedom)
        current, mean, square = start, np.zeros(len(prior)), np.zeros(len(prior))
        # A batch is a noisy picture of a long table, and steps are cheap beside its final solve.
        steps = self.steps * (2 if len(rows.y) > _LONG_ROWS else 1)
        for step in range(1, steps + 1):
            batch = rows
            if len(rows.y) > self.batch:
                batch = rows.take(random.choice(len(rows.y), self.batch, replace=False))
            matrix, pull_back = current.matrix(batch)
            gradient = pull_back(self.loss(invert(matrix), batch.y)) * (len(rows.y) / len(batch.y))
            gradient = (gradient + (current.logs - prior) * firmness) * stride
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            direction = mean / (1 - _MOMENTUM**step) / (np.sqrt(square / (1 - _MEMORY**step)) + _FAINT)
            rate = self.rate * (1 - 0.7 * (step - 1) / steps)
            current = replace(
                current, logs=np.clip(current.logs - rate * stride * direction, _LOWEST, _HIGHEST)
            )
        return current


def _distinct(rows: Rows) -> Rows:
    """A row and its copy predict each other perfectly, which would pass for a response without noise."""
    mixture = np.random.default_rng(0).normal(size=rows.points.shape[1])
    keys = (rows.points * mixture).sum(axis=1) + rows.y
    return rows.take(np.sort(np.unique(keys, return_index=True)[1]))
