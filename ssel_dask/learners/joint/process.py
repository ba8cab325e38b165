"""A multi-task Gaussian process: one kernel for all responses, whose signals and noises are correlated."""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.coordinates import rescaled
from ssel_dask.learners.gaussian.covariance import Rows
from ssel_dask.learners.joint.coregion import row_weights
from ssel_dask.learners.joint.kernel import Coordinates, Fingerprints, Kernel
from ssel_dask.learners.joint.labels import without_copies
from ssel_dask.learners.joint.learner import JointLearner, JointTable
from ssel_dask.learners.joint.length_scales import tuned
from ssel_dask.learners.joint.models import JointProcessModel
from ssel_dask.learners.models.min_max import as_counts, count_columns
from ssel_dask.learners.models.similarity import Shape
from ssel_dask.learners.scaling import Scaler

# A smooth term for the broad shape, and a rough one for the detail.
_SHAPES: tuple[Shape, ...] = ("matern", "laplace")
# The rest lets descriptors relate molecules that have no substructure in common.
_FINGERPRINT_SHARE = 0.9
# A count that this share of the rows have, such as of rings, measures size, so it is a coordinate too.
_USUAL = 0.5


class JointProcess(JointLearner):
    most_rows = 3_000

    def solve(self, table: JointTable) -> JointProcessModel:
        x, groups = table.x, table.groups
        fingerprints, scaler = _split_columns(x, table.scaler)
        coordinates = Coordinates.of(x, scaler, (rescaled,))
        points = coordinates.apply(x)
        distinct = without_copies(table.scores, points, table.random)
        covariance = tuned(
            _SHAPES,
            Rows(points.astype(float), distinct, groups),
            np.vstack(list(fingerprints.factors(x))) if fingerprints else None,
            table.random,
        )
        kernel = Kernel(coordinates, covariance.terms, float(covariance.trend), points.T.copy(), fingerprints)
        matrix = np.vstack(list(kernel.covariances(x)))
        if groups is not None:
            matrix[groups[:, None] == groups] += covariance.group
        weights = row_weights(matrix, covariance.noise, table.scores, distinct, table.random)
        return JointProcessModel(table.scale, kernel, weights)


def _split_columns(x: Floats, scaler: Scaler) -> tuple[Fingerprints | None, Scaler]:
    """The fingerprint, if the table has one, and a scaler for the columns that get length-scales."""
    is_count = count_columns(x)
    if not is_count.any():
        return None, scaler
    presence = np.where(is_count, (x > 0).mean(axis=0), 1.0)
    # A table of nothing but rare counts keeps its commonest, since a covariance needs a coordinate.
    is_coordinate = presence >= min(_USUAL, presence[scaler.columns].max())
    fingerprints = Fingerprints(np.flatnonzero(is_count), as_counts(x[:, is_count]), _FINGERPRINT_SHARE)
    return fingerprints, Scaler.of(np.where(is_coordinate, x, 0.0))
