"""Tune a covariance with a few steps of Adam (Kingma and Ba 2015). Stopping early regularises."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, TrainingPoints
from ssel_dask.learners.gaussian.solving import invert

_LOWEST, _HIGHEST = -16.0, 7.0
_MOMENTUM, _MEMORY = 0.5, 0.8
# Gradients below this, in nats a stride, take proportionally shorter steps.
_FAINT = 0.5
_LONG_ROWS = 1_200
# With less of the labels' variance unexplained, it is the tuning that limits a fit, so it goes further.
_LITTLE_NOISE = 0.1


def marginal_likelihood(inverse: Floats, y: Floats) -> Floats:
    """The negative log likelihood's gradient in the covariance, whose overall size is profiled out.

    With a column of labels for each of several responses, it is the mean of theirs.
    """
    y = y.reshape(len(y), -1)
    weights = inverse @ y
    slope = np.dot(weights * (-len(y) / y.shape[1] / (np.vecdot(y.T, weights.T) + 1e-30)), weights.T)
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
    rate: float = 0.9
    batch: int = 192
    """A step costs the cube of its rows, so each reads a fresh sample of at most this many."""

    def run(
        self, start: Covariance, rows: TrainingPoints, random: np.random.Generator, final: bool
    ) -> Covariance:
        """A final model starts from what the folds found, so its search is short and gentle."""
        rows = rows.distinct()
        count = len(rows.y)

        def draw(size: int) -> list[TrainingPoints]:
            return [rows if count <= size else rows.take(random.choice(count, size, replace=False))]

        # A batch is a noisy picture of a long table, and steps are cheap beside its final solve.
        times = 3 if count > _LONG_ROWS else 1
        first = replace(self, steps=2, rate=0.3, batch=self.batch * 5 // 2) if final else self
        found, unexplained = replace(first, steps=first.steps * times).descend(start, draw, count)
        if unexplained >= _LITTLE_NOISE:
            return found
        further = replace(first, steps=6 * times, batch=first.batch if final else self.batch * 4 // 3)
        return further.descend(found, draw, count)[0]

    def descend(
        self, start: Covariance, draw: Callable[[int], list[TrainingPoints]], labels: int
    ) -> tuple[Covariance, float]:
        """``draw`` gives independent batches of at most so many rows, which stand for so many ``labels``.

        Also gives the share of the labels' variance that leaving each out missed, in the last batch.
        """
        prior, stride = np.log(start.per_entry("value")), start.per_entry("stride")
        firmness = start.per_entry("deviation") ** -2.0
        current, mean, square = start, np.zeros(len(prior)), np.zeros(len(prior))
        for step in range(1, self.steps + 1):
            batches, gradient = draw(self.batch), np.zeros(len(prior))
            for batch in batches:
                matrix, pull_back = current.matrix(batch, current.precision(batch))
                inverse, y = invert(matrix), batch.y.astype(matrix.dtype)
                gradient += pull_back(self.loss(inverse, y))
            gradient *= labels / sum(len(batch.y) for batch in batches)
            gradient = (gradient + (current.logs - prior) * firmness) * stride
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            direction = mean / (np.sqrt(square / (1 - _MEMORY**step)) + _FAINT)
            rate = self.rate * (1 - 0.7 * (step - 1) / self.steps) / (1 - _MOMENTUM**step)
            current = start.at(
                np.minimum(np.maximum(current.logs - rate * stride * direction, _LOWEST), _HIGHEST)
            )
        misses = (inverse @ y).T / inverse.diagonal()
        return current, float(np.mean(np.square(misses) * (1 if batch.weights is None else batch.weights)))
