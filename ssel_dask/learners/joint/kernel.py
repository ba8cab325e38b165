"""How a joint model sees a row: its coordinates, and its covariance with the training rows."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.models.batches import in_equal_batches
from ssel_dask.learners.models.min_max import MinMax
from ssel_dask.learners.models.similarity import Similarities, Term
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

_CHUNK = 480
_VIEW_ROWS = 1_000


def chunks(table: Floats) -> Iterator[Floats]:
    """Some rows at a time, which bounds the memory for what is computed from them."""
    return (table[start : start + _CHUNK] for start in range(0, len(table), _CHUNK))


class Coordinates(msgspec.Struct, frozen=True):
    """Maps a table's rows to float32 points."""

    scaler: Scaler
    views: tuple[View, ...]

    @classmethod
    def of(cls, x: Floats, scaler: Scaler, fit_views: Sequence[Callable[[Floats], View]]) -> "Coordinates":
        """The rows must be in random order, since the first stand for all."""
        views, points = [], scaler.filled(x[:_VIEW_ROWS])
        for fit_view in fit_views:
            views.append(fit_view(points))
            points = views[-1].apply(points)
        return cls(scaler, tuple(views))

    def apply(self, x: Floats) -> Floats:
        points = self.scaler.filled(x)
        for view in self.views:
            points = view.apply(points)
        return points.astype(np.float32)


class Fingerprints(msgspec.Struct, frozen=True):
    """The training rows' counts of substructures."""

    columns: Ints
    counts: Ints
    share: float
    """Of the covariance between two rows, the part that goes with their min-max similarity."""

    def factors(self, x: Floats) -> Iterator[Floats]:
        min_max = MinMax(self.counts)
        return (1 - self.share + self.share * min_max(rows[:, self.columns]) for rows in chunks(x))


class Kernel(msgspec.Struct, frozen=True):
    """A constant, a linear trend and radial terms, all weakened between unlike fingerprints."""

    coordinates: Coordinates
    terms: tuple[Term, ...]
    trend: float
    centres: Floats
    """float32, (coordinates, rows): a coordinate's repeated values then compress well."""
    fingerprints: Fingerprints | None

    def covariances(self, x: Floats) -> Iterator[Floats]:
        """(rows, training rows), some rows at a time."""
        centres = self.centres.astype(float)
        similarities = Similarities(self.terms, centres.T)

        def summed(points: Floats) -> Floats:
            return similarities(points) + (self.trend * points) @ centres + 1

        blocks = (in_equal_batches(summed, self.coordinates.apply(rows)) for rows in chunks(x))
        return map(np.multiply, blocks, self.fingerprints.factors(x)) if self.fingerprints else blocks
