"""Rows as a kernel sees them: coordinates, and a fingerprint if there is one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features, take_rows
from ssel_dask.learners.columns import sparse_columns
from ssel_dask.learners.models.batches import blocks, product
from ssel_dask.learners.models.tanimoto import Similarities, as_counts
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

# Added to squared distances. It rounds off the Laplace kernel's cusp, where a root magnifies rounding error.
_CUSP = 1e-6


@dataclass(frozen=True)
class Points:
    coordinates: Floats
    counts: csr_array | None = None
    _expanded: dict[bytes, Floats] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return Points(self.coordinates[rows], None if self.counts is None else self.counts[rows])

    @property
    def width(self) -> int:
        return self.coordinates.shape[1]

    def keys(self) -> Floats:
        """A number for each point, which only its copies share."""
        keys = np.vecdot(self.coordinates, np.sin(np.arange(self.width) + 1))
        return keys if self.counts is None else keys + self.counts @ np.cos(np.arange(self.counts.shape[1]))

    @cached_property
    def tanimoto_to(self) -> Similarities:
        return Similarities(self.counts)

    def squares_to(self, others: Floats, scales: Floats) -> Floats:
        """(others, these): squared distances, as one product, by |a - b|² = |a|² - 2ab + |b|²."""
        if (key := scales.tobytes()) not in self._expanded:
            own = self.coordinates * scales
            self._expanded[key] = np.vstack([-2 * own.T, np.ones(len(own)), np.vecdot(own, own) + _CUSP])
        others = others * scales
        expanded = np.column_stack([others, np.vecdot(others, others), np.ones(len(others))])
        return product(expanded, self._expanded[key])


class Pairs:
    """Each of some points with each of the ``centres``, or by default with each other."""

    def __init__(self, points: Points, centres: Points | None = None) -> None:
        self.points, self.centres = points, points if centres is None else centres
        self._among_themselves = centres is None

    @cached_property
    def products(self) -> Floats:
        left, right = self.points.coordinates, self.centres.coordinates.T
        return left @ right if self._among_themselves else product(left, right)

    @cached_property
    def tanimoto(self) -> Floats:
        if self.points.counts is None:
            return np.ones((len(self.points), len(self.centres)), np.float32)
        return self.centres.tanimoto_to(self.points.counts)

    def squares(self, scales: Floats) -> Floats:
        """A new array of squared distances, with a scale for each coordinate or one for all."""
        if not self._among_themselves:
            return self.centres.squares_to(self.points.coordinates, scales)
        if scales.ndim:
            scaled = self.points.coordinates * scales
            squares = scaled @ scaled.T
        else:
            squares = self.products * scales**2
        norms = squares.diagonal().copy()
        squares *= -2
        squares += norms
        squares += (norms + _CUSP)[:, None]
        return squares

    def among(self, rows: Ints) -> "Pairs":
        """Some of the points with each other. What has been computed is looked up."""
        pairs = Pairs(self.points[rows])
        for name in {"products", "tanimoto"} & vars(self).keys():
            vars(pairs)[name] = vars(self)[name][rows].take(rows, axis=1)
        return pairs


class Embedding(Struct, frozen=True):
    """Maps a table's rows to points."""

    scaler: Scaler
    views: tuple[View, ...]
    fingerprint: Ints
    """Its columns."""

    @classmethod
    def of(
        cls, scaler: Scaler, scores: Floats, views: Sequence[Callable[[Floats], View]], fingerprint: Ints
    ) -> "Embedding":
        """Fits the views, in turn, to these standard scores."""
        fitted: list[View] = []
        for fit_view in views if scores.size else ():
            scores = fitted[-1].apply(scores) if fitted else scores
            fitted.append(fit_view(scores))
        return cls(scaler, tuple(fitted), fingerprint.astype(np.int32))

    def points(self, x: Features) -> Points:
        coordinates = self.scaler.filled(x)
        for view in self.views:
            coordinates = view.apply(coordinates)
        counts = as_counts(sparse_columns(x, self.fingerprint)) if len(self.fingerprint) else None
        return Points(coordinates, counts)

    def training_points(self, x: Features) -> Points:
        """Rounded to the very numbers that a model will store."""
        points = self.points(x)
        return Points(points.coordinates.astype(np.float32).astype(float), points.counts)

    def in_blocks(self, x: Features) -> Iterator[tuple[slice, Points]]:
        for rows in blocks(len(x), len(self.scaler.columns)):
            yield rows, self.points(take_rows(x, rows))


class SparseRows(Struct, frozen=True):
    """A matrix in compressed sparse rows, as data."""

    values: Floats
    columns: Ints
    starts: Ints
    width: int

    @classmethod
    def of(cls, matrix: csr_array) -> "SparseRows":
        width = int(matrix.shape[1])
        return cls(matrix.data, matrix.indices.astype(np.min_scalar_type(width)), matrix.indptr, width)

    def matrix(self) -> csr_array:
        """Checked, since a stored run may come from anyone."""
        shape = len(self.starts) - 1, self.width
        matrix = csr_array((self.values, self.columns.astype(np.int32), self.starts), shape)
        matrix.check_format()
        return matrix


class Centres(Struct, frozen=True):
    """The training points that a model keeps."""

    coordinates: Floats
    """float32, (coordinates, points): a coordinate's repeated values then compress well."""
    counts: SparseRows | None

    @classmethod
    def of(cls, points: Points) -> "Centres":
        counts = None if points.counts is None else SparseRows.of(points.counts)
        return cls(np.ascontiguousarray(points.coordinates.T, np.float32), counts)

    def points(self) -> Points:
        return Points(self.coordinates.T.astype(float), None if self.counts is None else self.counts.matrix())
