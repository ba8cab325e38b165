"""A multi-task Gaussian process: one kernel for all responses, whose signals and noises are correlated."""

import numpy as np

from ssel_dask.learners.gaussian.coordinates import rescaled
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.joint import coregion
from ssel_dask.learners.joint.labels import completed
from ssel_dask.learners.joint.learner import JointLearner, JointProblem
from ssel_dask.learners.joint.length_scales import tuned
from ssel_dask.learners.joint.models import JointProcessModel

VIEWS, SHAPES, SHR = (rescaled,), ("laplace",), 0.2


class JointProcess(JointLearner):
    def most_rows(self, columns: int) -> int:
        return min(2_500, 12_000_000 // max(columns, 1))

    def solve(self, problem: JointProblem) -> JointProcessModel:
        coordinates, points = problem.coordinates(VIEWS)
        table = Rows(points.astype(float), problem.scores, problem.groups)
        covariance = tuned(Covariance.expected(SHAPES, points.shape[1]), table, problem.random)
        kernel = covariance.matrix(table)[0]
        kernel.flat[:: len(kernel) + 1] -= covariance.noise
        full = completed(problem.scores, problem.random)
        start = full.T @ full / len(full)
        np.fill_diagonal(start, 1.0)
        start = coregion.power(start, 1) * (1 - SHR) + SHR * np.eye(len(start))
        size = 1 / (kernel.diagonal().mean() - kernel.mean() + covariance.noise)
        weights = coregion.weights(kernel, covariance.noise, problem.scores, start * size, problem.random)
        return JointProcessModel(
            problem.scale,
            coordinates,
            covariance.terms,
            float(covariance.trend),
            np.ascontiguousarray(points.T),
            weights,
        )
