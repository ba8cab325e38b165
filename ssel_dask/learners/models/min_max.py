"""The min-max (count Tanimoto) similarity of fingerprints, and a model that is built on it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.models.batches import in_equal_batches
from ssel_dask.learners.models.similarity import as_centres, as_queries, similarity
from ssel_dask.learners.scaling import Scaler

# With fewer columns, counts are ordinary features: rings, donors, a few flags.
_FEWEST_COLUMNS = 100
# A fingerprint's row holds many substructures. One-hot columns give it one for each category.
_FEWEST_PRESENT = 10
# The largest share of cells that are not 0. A Morgan fingerprint folded to 128 columns has about 0.3.
_DENSEST = 0.4
# Higher counts are taken as this one, which bounds the work for each cell.
_HIGHEST_COUNT = 64
# A unit that this share of the centres have is cheaper in a dense product than in a sparse one.
_COMMON = 0.04
_CHUNK = 960


def count_columns(x: Floats) -> Mask:
    """The columns that make a fingerprint: many sparse counts or bits. All False if there is none."""
    counts = (np.isnan(x) | ((x >= 0) & (x == np.floor(x)))).all(axis=0)
    present = (x > 0).sum(axis=0)
    counts &= (x > _HIGHEST_COUNT).sum(axis=0) <= 0.01 * present
    rows = max(np.count_nonzero(~np.isnan(x[:, counts]).all(axis=1)), 1)
    width, per_row = np.count_nonzero(present[counts]), present[counts].sum() / rows
    return counts & (width >= _FEWEST_COLUMNS and _FEWEST_PRESENT <= per_row <= _DENSEST * width)


def as_counts(values: Floats) -> np.ndarray:
    """Whole numbers from 0 to the highest count, as bytes. A gap counts as 0."""
    if values.dtype == np.uint8:
        return np.minimum(values, _HIGHEST_COUNT)
    return np.rint(np.fmin(np.fmax(values, 0), _HIGHEST_COUNT)).astype(np.uint8)


class MinMax:
    """Σ min ÷ Σ max between any rows of counts and fixed centres. Two empty rows are alike.

    A count of n is n units, so Σ min is the number of shared units: a product of whole numbers, which is
    exact in any batch.
    """

    def __init__(self, centres: Floats) -> None:
        centres = as_counts(centres)
        highest = centres.max(axis=0, initial=0).astype(int)
        self._columns = np.repeat(np.arange(len(highest)), highest)
        self._before = (np.arange(highest.sum()) - np.repeat(highest.cumsum() - highest, highest)).astype(
            np.uint8
        )
        units = self._units(centres)
        self._common = np.count_nonzero(units, axis=1) > _COMMON * len(centres)
        self._dense, self._sparse = self._split(units)
        self._sizes = centres.sum(axis=1, dtype=float)

    def __call__(self, counts: Floats) -> Floats:
        """(rows, centres)."""
        counts = as_counts(counts)
        dense, sparse = self._split(self._units(counts))
        shared = dense.T @ self._dense
        shared += (sparse.T @ self._sparse).toarray()
        either = np.add.outer(counts.sum(axis=1, dtype=float), self._sizes)
        either -= shared
        return np.divide(shared, either, out=np.ones(shared.shape), where=either > 0)

    def _units(self, counts: np.ndarray) -> Mask:
        """(units, rows): the first, second, ... occurrence of each substructure that a centre has."""
        return np.ascontiguousarray(counts.T)[self._columns] > self._before[:, None]

    def _split(self, units: Mask) -> tuple[Floats, Any]:
        from scipy.sparse import csr_array

        rare = units[~self._common]
        places = np.divmod(np.flatnonzero(rare), rare.shape[1])
        sparse = csr_array((np.ones(len(places[0]), np.float32), places), shape=rare.shape)
        return units[self._common].astype(np.float32), sparse


class MinMaxModel(msgspec.Struct, frozen=True, tag="min_max"):
    """A Gaussian process's mean: a weighted sum of similarities to stored rows."""

    columns: Ints
    """The fingerprint's, among the inputs."""
    scaler: Scaler
    """Of the inputs that the Matérn kernel reads."""
    counts: np.ndarray
    points: Floats
    """The stored rows' fingerprints, as bytes, and their standard scores, as float32."""
    inverse_length: float
    amplitudes: tuple[float, float, float]
    """Of the min-max similarity, the Matérn kernel and their product."""
    weights: Floats
    intercept: float

    def similarities(self, x: Floats) -> Iterator[Floats]:
        """To the stored rows, for each chunk of ``x`` in turn."""
        min_max, centres = MinMax(self.counts), as_centres(self.points.astype(float) * self.inverse_length)
        for start in range(0, len(x), _CHUNK):
            chunk = x[start : start + _CHUNK]
            queries = as_queries(self.scaler.filled(chunk) * self.inverse_length)
            radial = similarity("matern", in_equal_batches(lambda batch: batch @ centres, queries))[0]
            yield combined(self.amplitudes, min_max(chunk[:, self.columns]), radial)

    def predict(self, x: Floats) -> Floats:
        sums = [np.einsum("ij,j", chunk, self.weights) for chunk in self.similarities(x)]
        return np.concatenate([np.empty(0), *sums]) + self.intercept


def combined(amplitudes: Sequence[float], min_max: Floats, radial: Floats) -> Floats:
    return (amplitudes[0] + amplitudes[2] * radial) * min_max + amplitudes[1] * radial
