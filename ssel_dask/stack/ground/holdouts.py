"""A cheap kernel model's errors when ever larger clusters of rows are held out.

One inverse gives them all: with precision P and weights w = P y, a held-out block B has residuals
inv(P[B, B]) w[B] and covariance inv(P[B, B]) (Ginsbourger and Schärer, 2021).
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import lapack
from scipy.spatial.distance import squareform

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.ground.space import distance_to_other_blocks

_CLUSTER_COUNTS = (3, 6, 12, 30, 80)
_NOISES = (0.01, 0.1, 1.0)
_LENGTH = 2.0
_LINEAR = 0.1


@dataclass(frozen=True)
class Holdouts:
    """Each array is (partitions, rows). The first partition is the run's own folds."""

    distances: Floats
    errors: Floats
    """Squared."""
    expected: Floats
    """The squared errors that the model itself expects."""


def hold_out(squared: Floats, folds: Ints, groups: Ints | None, labels: Floats) -> list[Holdouts]:
    """``labels`` is (responses, rows), standardised, and ``squared`` holds those rows' squared distances."""
    apart = np.sqrt(squared, dtype=float)
    partitions = [folds, *_clusters(apart, groups)]
    distances = np.array([distance_to_other_blocks(squared, blocks, blocks) for blocks in partitions])
    kernel = _kernel(apart)
    precisions = [_inverse(kernel + noise * np.eye(len(kernel))) for noise in _NOISES]
    losses = [(_block_errors(precision, folds, labels)[0]).mean(axis=1) for precision in precisions]
    best = np.argmin(losses, axis=0)
    found = {}
    for choice in np.unique(best):
        responses = np.flatnonzero(best == choice)
        results = [_block_errors(precisions[choice], blocks, labels[responses]) for blocks in partitions]
        errors, variances = (np.array(each) for each in zip(*results, strict=True))
        for response, own in zip(responses, errors.swapaxes(0, 1), strict=True):
            found[response] = Holdouts(distances, own, variances * own[0].mean() / variances[0].mean())
    return [found[response] for response in range(len(labels))]


def _clusters(apart: Floats, groups: Ints | None) -> list[Ints]:
    """Ward's clusters, from few to many. A group goes where its first row does."""
    tree = linkage(squareform(apart, checks=False), "ward")
    partitions = [fcluster(tree, count, "maxclust") for count in _CLUSTER_COUNTS if count < len(apart)]
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        partitions = [blocks[first][group] for blocks in partitions]
    return [blocks for blocks in partitions if np.ptp(blocks)]


def _kernel(apart: Floats) -> Floats:
    """A level, a linear trend and a rough surface."""
    squared = apart**2
    typical = max(float(squared.mean()), 1e-12)
    means = squared.mean(axis=0)
    linear = (means[:, None] + means - squared - typical) / typical
    return 1 + _LINEAR * linear + np.exp(apart / (-_LENGTH * np.sqrt(typical)))


def _inverse(matrix: Floats) -> Floats:
    lower = lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True, overwrite_c=True)[0]
    return lower + np.tril(lower, -1).T


def _block_errors(precision: Floats, blocks: Ints, labels: Floats) -> tuple[Floats, Floats]:
    weights = labels @ precision
    residuals, variances = np.empty_like(labels), np.empty(len(blocks))
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        covariance = np.linalg.inv(precision[rows[:, None], rows])
        residuals[:, rows], variances[rows] = weights[:, rows] @ covariance, covariance.diagonal()
    return residuals**2, variances
