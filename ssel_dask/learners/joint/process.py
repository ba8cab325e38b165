"""A multi-task Gaussian process: one kernel for all responses, whose signals and noises are correlated."""

import numpy as np

from ssel_dask.learners.gaussian.coordinates import rescaled
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.joint import coregion
from ssel_dask.learners.joint.labels import completed
from ssel_dask.learners.joint.learner import JointLearner, JointProblem
from ssel_dask.learners.joint.length_scales import tuned
from ssel_dask.learners.joint.models import JointProcessModel, Fingerprints
from ssel_dask.learners.models.min_max import *
from ssel_dask.learners.scaling import Scaler
from dataclasses import replace

VIEWS, SHAPES, SHR = (rescaled,), ("matern", "laplace"), 0.2
W = 0.9


class JointProcess(JointLearner):
    def most_rows(self, columns: int) -> int:
        return min(2_500, 12_000_000 // max(columns, 1))

    def solve(self, problem: JointProblem) -> JointProcessModel:
        is_count, fingerprints, overlap = count_columns(problem.x), None, None
        if is_count.any() and W:
            fingerprints = Fingerprints(np.flatnonzero(is_count), as_counts(problem.x[:, is_count]), W)
            overlap = fingerprints.overlap()(problem.x)
            dense = ~is_count | ((problem.x > 0).mean(axis=0) > 0.5)
            problem = replace(problem, scaler=Scaler.of(np.where(dense, problem.x, 0)))
        coordinates, points = problem.coordinates(VIEWS)
        table = Rows(points.astype(float), problem.scores, problem.groups)
        covariance = tuned(Covariance.expected(SHAPES, points.shape[1]), table, overlap, problem.random)
        kernel = covariance.matrix(table)[0]
        if overlap is not None:
            kernel *= overlap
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
            fingerprints,
        )
