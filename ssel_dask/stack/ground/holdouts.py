"""A cheap kernel model's errors when ever larger clusters of rows are held out.

One inverse gives them all. With precision P and weights w = P y, a held-out block B has residuals
inv(P[B, B]) w[B] and covariance inv(P[B, B]).
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import lapack
from scipy.spatial.distance import squareform

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.ground.space import distance_to_other_blocks

SAMPLE_ROWS, _PATCH_ROWS = 600, 400
"""The model's cost grows as the cube of its rows."""
_SAMPLE_CLUSTERS, _PATCH_CLUSTERS = (3, 6, 12, 30, 80), (6, 16, 48)
_THINNED = 1.2
"""If a sample's rows lie this much further apart than all the rows do, patches supply the short distances."""
_NOISES = (0.01, 0.1, 1.0)
"""Each response takes the one that does best on the run's folds."""
_LENGTH = 2.0
"""Times the typical distance: long enough for the surface to have no scale of its own."""
_TREND = 0.1
"""The variance of the linear part, beside the surface's 1."""


@dataclass(frozen=True)
class Holdouts:
    """One response on one set of rows. Arrays are (partitions, rows), and the run's own folds come first."""

    distances: Floats
    errors: Floats
    """Squared."""
    expected: Floats
    """The squared errors that the model itself expects."""


def hold_out(squared: Floats, folds: Ints, groups: Ints | None, labels: Floats) -> list[list[Holdouts]]:
    """For each response: a sample of the rows, then any patches at their full density.

    The rows are in random order. ``labels`` is (responses, rows), standardised.
    """
    rows = np.arange(len(folds))
    parts: list[tuple[Ints, tuple[int, ...]]] = [(rows[:SAMPLE_ROWS], _SAMPLE_CLUSTERS)]
    if len(rows) > SAMPLE_ROWS:
        thinned = distance_to_other_blocks(squared[:SAMPLE_ROWS, :SAMPLE_ROWS], folds[:SAMPLE_ROWS])
        if np.median(thinned) > _THINNED * np.median(distance_to_other_blocks(squared, folds)):
            parts += [(patch, _PATCH_CLUSTERS) for patch in _patches(squared, rows)]
    found: list[list[Holdouts]] = [[] for _ in labels]
    for part, counts in parts:
        if np.ptp(folds[part]):
            among = squared[part][:, part]
            clusters = _clusters(among, None if groups is None else groups[part], counts)
            for own, holdouts in zip(
                found, kernel_errors(among, [folds[part], *clusters], labels[:, part]), strict=True
            ):
                own.append(holdouts)
    return found


def _patches(squared: Floats, rows: Ints) -> list[Ints]:
    """Halve the rows between two that lie far apart, until each part is small."""
    if len(rows) <= _PATCH_ROWS:
        return [rows]
    one = rows[squared[rows[0], rows].argmax()]
    other = rows[squared[one, rows].argmax()]
    order = rows[np.argsort(squared[one, rows] - squared[other, rows], kind="stable")]
    return [patch for half in np.array_split(order, 2) for patch in _patches(squared, half)]


def _clusters(squared: Floats, groups: Ints | None, counts: tuple[int, ...]) -> list[Ints]:
    """Ward's clusters, from few to many. A group goes where its first row does."""
    tree = linkage(np.sqrt(squareform(squared, checks=False)), "ward")
    partitions = [fcluster(tree, count, "maxclust") for count in counts if count < len(squared)]
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        partitions = [blocks[first][group] for blocks in partitions]
    return [blocks for blocks in partitions if np.ptp(blocks)]


def kernel_errors(squared: Floats, partitions: list[Ints], labels: Floats) -> list[Holdouts]:
    """For each response, with each block of each partition held out in turn."""
    distances = np.array([distance_to_other_blocks(squared, blocks) for blocks in partitions])
    kernel = _kernel(squared.astype(float))
    precisions = [_precision(kernel, noise) for noise in _NOISES]
    on_folds = [_block_errors(precision, partitions[0], labels) for precision in precisions]
    best = np.argmin([errors.mean(axis=1) for errors, _ in on_folds], axis=0)
    found = {}
    for choice in np.unique(best):
        results = [
            on_folds[choice],
            *(_block_errors(precisions[choice], each, labels) for each in partitions[1:]),
        ]
        errors, variances = (np.array(each) for each in zip(*results, strict=True))
        for response in np.flatnonzero(best == choice).tolist():
            own = errors[:, response]
            found[response] = Holdouts(distances, own, variances * own[0].mean() / variances[0].mean())
    return [found[response] for response in range(len(labels))]


def _kernel(squared: Floats) -> Floats:
    """A level, a linear trend and a rough surface."""
    squared = squared / (squared.mean() or 1)
    means = squared.mean(axis=0)
    trend = means[:, None] + means - squared - squared.mean()
    return 1 + _TREND * trend + np.exp(np.sqrt(squared) / -_LENGTH)


def _precision(kernel: Floats, noise: float) -> Floats:
    covariance = kernel.copy()
    covariance.flat[:: len(kernel) + 1] += noise
    return _inverse(covariance)


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, which it overwrites."""
    half = lapack.dpotri(lapack.dpotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    whole = half + half.T
    whole.flat[:: len(whole) + 1] /= 2
    return whole


def _block_errors(precision: Floats, blocks: Ints, labels: Floats) -> tuple[Floats, Floats]:
    """Squared residuals (responses, rows), and their expected values (rows,)."""
    weights, variances = labels @ precision, 1 / precision.diagonal()
    residuals = weights * variances
    for block in np.flatnonzero(np.bincount(blocks) > 1):
        rows = np.flatnonzero(blocks == block)
        covariance = _inverse(precision[rows[:, None], rows])
        residuals[:, rows], variances[rows] = weights[:, rows] @ covariance, covariance.diagonal()
    return residuals**2, variances
