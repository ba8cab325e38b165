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
# With less of the labels' variance unexplained, it is the tuning that limits a fit, so it goes further.
_LITTLE_NOISE = 0.1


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
    slope = root @ root.T
    slope -= cross
    slope -= cross.T
    return slope


@dataclass(frozen=True)
class Search:
    steps: int = 6
    loss: Callable[[Floats, Floats], Floats] = marginal_likelihood
    freedom: float = 1.0
    """The prior's standard deviation for a coordinate's log scale. At 0 all coordinates share one."""
    rate: float = 0.9
    batch: int = 192
    """A step costs the cube of its rows, so each reads a fresh sample of at most this many."""

    def run(self, start: Covariance, rows: Rows, random: np.random.Generator, final: bool) -> Covariance:
        """A final model starts from what the folds found, so its search is short and gentle."""
        rows = _distinct(rows)
        first = replace(self, steps=2, rate=0.3, batch=self.batch * 5 // 2) if final else self
        further = replace(first, steps=6, batch=first.batch if final else self.batch * 4 // 3)
        found, unexplained = first._descend(start, rows, random)
        return further._descend(found, rows, random)[0] if unexplained < _LITTLE_NOISE else found

    def _descend(
        self, start: Covariance, rows: Rows, random: np.random.Generator
    ) -> tuple[Covariance, float]:
        """Also the share of the labels' variance that leaving each out missed, at the last step."""
        prior = Covariance.expected(start.shapes, start.coordinates).logs
        firmness = start.filled((3, 3, 3), (2, 2), self.freedom or 1) ** -2.0
        stride = start.filled((1.5, 1, 1), (1, 0.7), self.freedom)
        current, mean, square = start, np.zeros(len(prior)), np.zeros(len(prior))
        # A batch is a noisy picture of a long table, and steps are cheap beside its final solve.
        steps = self.steps * (3 if len(rows.y) > _LONG_ROWS else 1)
        for step in range(1, steps + 1):
            batch = rows
            if len(rows.y) > self.batch:
                batch = rows.take(random.choice(len(rows.y), self.batch, replace=False))
            matrix, pull_back = current.matrix(batch, current.precision(batch))
            inverse, y = invert(matrix), batch.y.astype(matrix.dtype)
            gradient = pull_back(self.loss(inverse, y), by_coordinate=self.freedom > 0)
            gradient = (gradient * (len(rows.y) / len(y)) + (current.logs - prior) * firmness) * stride
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            direction = mean / (np.sqrt(square / (1 - _MEMORY**step)) + _FAINT)
            rate = self.rate * (1 - 0.7 * (step - 1) / steps) / (1 - _MOMENTUM**step)
            logs = np.minimum(np.maximum(current.logs - rate * stride * direction, _LOWEST), _HIGHEST)
            current = Covariance(start.shapes, start.coordinates, logs)
        misses = inverse @ y / inverse.diagonal()
        return current, float(misses @ misses) / len(y)


def _distinct(rows: Rows) -> Rows:
    """A row and its copy predict each other perfectly, which would pass for a response without noise."""
    keys = np.vecdot(rows.points, np.sin(np.arange(1, rows.points.shape[1] + 1))) + rows.y
    first = np.unique(keys, return_index=True)[1]
    return rows if len(first) == len(keys) else rows.take(np.sort(first))
