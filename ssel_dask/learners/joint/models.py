"""Fitted joint models as plain data. Tags and field names are part of the stored format."""

from collections.abc import Iterator
from typing import TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.joint.kernel import Coordinates, Kernel, chunks
from ssel_dask.learners.joint.labels import LabelScale
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.models.batches import in_equal_batches


class _Joint(msgspec.Struct, frozen=True):
    scale: LabelScale

    def predict_cells(self, x: Floats, rows: Ints, responses: Ints) -> Floats:
        kept, places = np.unique(rows, return_inverse=True)
        return self.predict(x[kept])[places, responses]

    def predict(self, x: Floats, responses: Ints | None = None) -> Floats:
        """(rows, responses), in the responses' units."""
        x = x[:]
        values, done = np.empty((len(x), len(self.scale.centre))), 0
        for scores in self.scores(x):
            values[done : done + len(scores)] = self.scale.restore(scores)
            done += len(scores)
        return values if responses is None else values[:, responses]

    def scores(self, x: Floats) -> Iterator[Floats]:
        """Standard scores of the responses that vary, some rows at a time."""
        raise NotImplementedError


class JointMeanModel(_Joint, frozen=True, tag="joint_mean"):
    """The answer when there is nothing to learn."""

    def scores(self, x: Floats) -> Iterator[Floats]:
        yield np.zeros((len(x), np.count_nonzero(self.scale.spread)))


class JointProcessModel(_Joint, frozen=True, tag="joint_process"):
    """For each response, a weighted sum of a row's covariances with the training rows."""

    kernel: Kernel
    weights: Floats
    """(rows, responses). With little noise they nearly cancel, so they need float64."""

    def scores(self, x: Floats) -> Iterator[Floats]:
        for covariances in self.kernel.covariances(x):
            yield in_equal_batches(lambda batch: batch @ self.weights, covariances)


class JointForestModel(_Joint, frozen=True, tag="joint_forest"):
    """A weighted mean of the training rows that share a row's leaves.

    Holding the labels once is far smaller than holding every response's mean in every leaf.
    """

    trees: TreeModel
    """A leaf's value is its number."""
    leaves: Ints
    """(rows, trees): the leaves of each training row."""
    labels: Floats
    weights: Floats
    """Both float32, (rows, responses). A gap holds an estimate, of low weight."""

    def scores(self, x: Floats) -> Iterator[Floats]:
        return self.means(self.trees.leaves(x).astype(np.int32))

    def means(self, reached: Ints) -> Iterator[Floats]:
        """The estimates for rows that reach these leaves. NaN if no training row is in any of them."""
        from scipy.sparse import csr_array

        def incidence(leaves: Ints, width: int) -> csr_array:
            starts = np.arange(0, leaves.size + 1, leaves.shape[1])
            return csr_array((np.ones(leaves.size, np.float32), leaves.ravel(), starts), (len(leaves), width))

        is_reached = np.bincount(reached.ravel(), minlength=self.leaves.max() + 1) > 0
        members = incidence(self.leaves, len(is_reached)).T.tocsr()[np.flatnonzero(is_reached)]
        sums = members @ np.hstack([self.labels * self.weights, self.weights])
        sums /= np.maximum(members.sum(axis=1), 1)[:, None]
        place = np.cumsum(is_reached) - 1
        for leaves in chunks(reached):
            totals, weights = np.hsplit(incidence(place[leaves], len(sums)) @ sums, 2)
            yield totals / np.where(weights > 0, weights, np.nan)


class Layer(msgspec.Struct, frozen=True):
    weights: Floats
    biases: Floats


def forward(layers: tuple[Layer, ...], values: Floats) -> Floats:
    for layer in layers[:-1]:
        values = np.maximum(values @ layer.weights + layer.biases, 0)
    return values @ layers[-1].weights + layers[-1].biases


class JointNetworkModel(_Joint, frozen=True, tag="joint_network"):
    """The sum of a few perceptrons with rectified hidden layers."""

    coordinates: Coordinates
    networks: tuple[tuple[Layer, ...], ...]

    def scores(self, x: Floats) -> Iterator[Floats]:
        # In float32, rounding would depend on a row's place in its batch.
        networks = [
            tuple(Layer(layer.weights.astype(float), layer.biases) for layer in layers)
            for layers in self.networks
        ]

        def total(points: Floats) -> Floats:
            return np.sum([forward(layers, points) for layers in networks], axis=0)

        for rows in chunks(x):
            yield in_equal_batches(total, self.coordinates.apply(rows))


JointModel: TypeAlias = JointForestModel | JointMeanModel | JointNetworkModel | JointProcessModel
