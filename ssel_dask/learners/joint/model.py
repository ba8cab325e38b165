"""A fitted joint model as plain data. Its fields are part of the stored format."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features, take_rows
from ssel_dask.learners.models.batches import blocks, product
from ssel_dask.learners.models.kernels import Kernel, between
from ssel_dask.learners.models.points import Centres, Embedding, Points, SparseRows

_CENTRES_AT_ONCE = 800


def by_response(responses: Ints) -> Iterator[tuple[int, Ints]]:
    """Each response that has cells, with their positions in order."""
    order = np.argsort(responses, kind="stable")
    present, starts = np.unique(responses[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)


class LabelScale(Struct, frozen=True):
    """For each response. One that does not vary has spread 0."""

    centre: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    """The limits of a predicted score."""

    def restore(self, scores: Floats, responses: Ints) -> Floats:
        scores = scores.clip(self.lowest[responses], self.highest[responses])
        return self.centre[responses] + self.spread[responses] * scores


class JointModel(Struct, frozen=True):
    """A response's standard score is a weighted sum of a row's covariances with the centres.

    Every response weighs the inducing points, which come first. It weighs others only where measured.
    """

    scale: LabelScale
    embedding: Embedding
    kernel: Kernel
    centres: Centres
    shared: Floats
    """(inducing points, responses)."""
    own: SparseRows
    """(responses, centres)."""
    intercepts: Floats

    def predict(self, x: Features, responses: Ints | None = None) -> Floats:
        """(rows, responses), in the responses' units."""
        responses = np.arange(len(self.intercepts)) if responses is None else np.asarray(responses, int)
        centres, own, points = (
            self.centres.points(),
            self.own.matrix()[responses].tocsc(),
            self.embedding.points(x),
        )
        scores = np.zeros((len(points), len(responses))) + self.intercepts[responses]
        shared = self.shared[:, responses].astype(float)
        for rows, covariances in self._covariances(points, centres[: len(shared)]):
            scores[rows] += product(covariances, shared)
        for start in range(len(shared), len(centres), _CENTRES_AT_ONCE):
            used = start + np.flatnonzero(np.diff(own.indptr[start : start + _CENTRES_AT_ONCE + 1]))
            weights = own[:, used]
            for rows, covariances in self._covariances(points, centres[used]):
                scores[rows] += (weights @ covariances.T).T
        return self.scale.restore(scores, responses)

    def predict_cells(self, x: Features, rows: Ints, responses: Ints) -> Floats:
        """One value for each cell, in time that follows the cells."""
        distinct, places = np.unique(rows, return_inverse=True)
        centres, own = self.centres.points(), self.own.matrix()
        points, scores = self.embedding.points(take_rows(x, distinct)), self.intercepts[responses]
        order, shared = np.argsort(places), np.ascontiguousarray(self.shared.T, float)
        for some, covariances in self._covariances(points, centres[: len(self.shared)]):
            cells = order[slice(*np.searchsorted(places, [some.start, some.stop], sorter=order))]
            scores[cells] += np.vecdot(covariances[places[cells] - some.start], shared[responses[cells]])
        for response, cells in by_response(responses):
            span = slice(*own.indptr[response : response + 2])
            for some, covariances in self._covariances(points[places[cells]], centres[own.indices[span]]):
                scores[cells[some]] += np.vecdot(covariances, own.data[span])
        return self.scale.restore(scores, responses)

    def _covariances(self, points: Points, centres: Points) -> Iterator[tuple[slice, Floats]]:
        for rows in blocks(len(points), len(centres)) if len(centres) else ():
            yield rows, between(self.kernel, points[rows], centres)
