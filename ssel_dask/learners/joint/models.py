"""Fitted joint models as plain data. Tags and field names are part of the stored format."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.joint.labels import LabelScale
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.models.batches import in_equal_batches
from ssel_dask.learners.models.min_max import MinMax
from ssel_dask.learners.models.similarity import Similarities, Term
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CHUNK = 960


class Coordinates(msgspec.Struct, frozen=True):
    """Maps a table's rows to the points that a model reads."""

    scaler: Scaler
    views: tuple[View, ...]

    def apply(self, x: Floats) -> Floats:
        points = self.scaler.filled(x)
        for view in self.views:
            points = view.apply(points)
        return points


class Fingerprints(msgspec.Struct, frozen=True):
    """The training rows' counts of substructures. Rows that share few are less alike."""

    columns: Ints
    counts: Ints
    share: float

    def overlap(self) -> Callable[[Floats], Floats]:
        """A function from rows to the factor on their covariance with each training row."""
        min_max = MinMax(self.counts)
        return lambda x: 1 - self.share + self.share * min_max(x[:, self.columns])


class _Joint(msgspec.Struct, frozen=True):
    scale: LabelScale

    def predict(self, x: Floats) -> Floats:
        """(rows, responses), in the responses' units."""
        scores = self._scorer()
        values = np.empty((len(x), len(self.scale.centre)))
        for start in range(0, len(x), _CHUNK):
            values[start : start + _CHUNK] = self.scale.restore(scores(x[start : start + _CHUNK]))
        return values

    def _scorer(self) -> Callable[[Floats], Floats]:
        """A function from rows to the standard scores of the responses that vary."""
        raise NotImplementedError


class JointMeanModel(_Joint, frozen=True, tag="joint_mean"):
    """The answer when there is nothing to learn."""

    def _scorer(self) -> Callable[[Floats], Floats]:
        return lambda x: np.zeros((len(x), np.count_nonzero(self.scale.spread)))


class JointProcessModel(_Joint, frozen=True, tag="joint_process"):
    """For each response, a linear trend plus a weighted sum of similarities to stored rows."""

    coordinates: Coordinates
    terms: tuple[Term, ...]
    trend: float
    centres: Floats
    """float32, (coordinates, rows): a coordinate's repeated values then compress well."""
    weights: Floats
    """(rows, responses)."""
    fingerprints: Fingerprints | None

    def _scorer(self) -> Callable[[Floats], Floats]:
        centres, weights = self.centres.T.astype(float), self.weights.astype(float)
        similarities = Similarities(self.terms, centres)
        overlap = self.fingerprints.overlap() if self.fingerprints else None

        def covariances(points: Floats) -> Floats:
            return similarities(points) + (self.trend * points) @ centres.T + 1

        def weigh(x: Floats) -> Floats:
            kernel = in_equal_batches(covariances, self.coordinates.apply(x))
            if overlap:
                kernel *= overlap(x)
            return in_equal_batches(lambda batch: batch @ weights, kernel)

        return weigh


class JointForestModel(_Joint, frozen=True, tag="joint_forest"):
    """A weighted mean of the training rows that share a row's leaves. Its size hardly grows with trees."""

    trees: TreeModel
    """A leaf's value is its number."""
    leaves: Ints
    """(rows, trees): the leaf of each training row."""
    scores: Floats
    weights: Floats
    """Both float32, (rows, responses). A gap holds an estimate, of low weight."""

    def _scorer(self) -> Callable[[Floats], Floats]:
        members = membership(self.leaves, len(self.trees.number)).T.tocsr()
        members.data /= np.repeat(np.diff(members.indptr), np.diff(members.indptr))
        sums = np.hstack([self.scores * self.weights, self.weights])

        def average(x: Floats) -> Floats:
            neighbours = membership(self.trees.leaves(x), len(self.trees.number)) @ members
            return np.divide(*np.hsplit(neighbours @ sums, 2))

        return average


def membership(leaves: Floats, nodes: int) -> "csr_array":
    """A sparse (rows, nodes) matrix with 1 at each row's leaves."""
    from scipy.sparse import csr_array

    starts = np.arange(0, leaves.size + 1, leaves.shape[1])
    return csr_array(
        (np.ones(leaves.size, np.float32), leaves.astype(np.int32).ravel(), starts), (len(leaves), nodes)
    )


class Layer(msgspec.Struct, frozen=True):
    weights: Floats
    biases: Floats


class JointNetworkModel(_Joint, frozen=True, tag="joint_network"):
    """The sum of a few perceptrons with rectified hidden layers."""

    coordinates: Coordinates
    networks: tuple[tuple[Layer, ...], ...]

    def _scorer(self) -> Callable[[Floats], Floats]:
        # In float32, rounding would depend on a row's place in its batch.
        networks = [
            tuple(Layer(layer.weights.astype(float), layer.biases) for layer in layers)
            for layers in self.networks
        ]

        def total(points: Floats) -> Floats:
            return np.sum([forward(layers, points) for layers in networks], axis=0)

        return lambda x: in_equal_batches(total, self.coordinates.apply(x))


def forward(layers: tuple[Layer, ...], values: Floats) -> Floats:
    for layer in layers[:-1]:
        values = np.maximum(values @ layer.weights + layer.biases, 0)
    return values @ layers[-1].weights + layers[-1].biases


JointModel: TypeAlias = JointForestModel | JointMeanModel | JointNetworkModel | JointProcessModel
