"""Where rows lie among a dataset's training rows, and why some are extrapolating."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced
from ssel_dask.errors import some
from ssel_dask.features import Features
from ssel_dask.neighbours import Space, nearest_distances, row_chunks
from ssel_dask.stack.domain.ranges import LEAST_LIMITS, OutOfRange, Ranges, fit_limits, fit_ranges
from ssel_dask.stack.domain.relations import Relations, fit_relations
from ssel_dask.stack.domain.sources import Sources

MOST_ANCHORS = 3_000
"""Distances are measured to at most this many rows, evenly spaced."""
FAR = 1.5
"""Times the distance that cross-validation leaves untested."""

_MOST_AXES = 128
"""Hashing onto this many changes a distance by about 6%."""
_MARGIN = 0.25
"""Of a column's range: a value further outside it lies no further away. Dates have none."""
_RARELY = 0.05
_LEAST_FAR = 0.6
"""In units. Among replicates every other row would be far."""


class Domain(Struct, frozen=True):
    """What a dataset's training rows cover."""

    sources: Sources
    lacked: Floats
    """For each feature, the share of training rows that lack it."""
    ranges: Ranges
    deciles: Floats
    """Each column's lowest."""
    limits: Floats
    """On `OutOfRange.sizes`."""
    relations: Relations
    space: Space
    rows: Ints
    """The training rows' positions in the dataset."""
    points: Ints
    folds: Ints
    far: float

    @property
    def expected(self) -> Mask:
        """The features that training rows rarely lack. Out-of-fold errors allow for the others' gaps."""
        return self.lacked < _RARELY

    def locate(self, features: Features, folds: Ints | None = None) -> "Location":
        """A row that is in one of the ``folds`` is compared with the other folds only."""
        return Location(self, features[:], folds if folds is not None and (folds >= 0).any() else None)


@dataclass(frozen=True)
class Location:
    """The work on some rows that all responses share. Each part is done when it is first needed."""

    domain: Domain
    features: Floats
    folds: Ints | None
    distances: dict[bytes, Floats] = field(default_factory=dict)
    """Those already measured, by their anchors."""

    @cached_property
    def points(self) -> Ints:
        return self.domain.space.points(self.features)

    def distance(self, anchors: Ints) -> Floats:
        """To the nearest of these training rows. Responses measured on the same rows share it."""
        if (key := anchors.tobytes()) not in self.distances:
            folds = None if self.folds is None else (self.folds, self.domain.folds[anchors])
            self.distances[key] = nearest_distances(self.points, self.domain.points[anchors], folds)
        return self.distances[key]

    @cached_property
    def isolation(self) -> Floats:
        """The distance to the nearest training row."""
        return self.distance(evenly_spaced(np.arange(len(self.domain.points), dtype=np.int32), MOST_ANCHORS))

    @cached_property
    def lacking(self) -> Mask:
        return self.domain.sources.lacking(self.features)

    @cached_property
    def unrelated(self) -> Floats:
        """(rows, ``relations.columns``)."""
        return self.domain.relations.broken(self.features)

    @cached_property
    def unknown(self) -> csr_array:
        """(rows, features): how much of each feature's effect the models cannot know, from 0 to 1."""
        domain = self.domain
        unknown = (self.lacking & domain.expected).astype(np.float32)
        unknown[:, domain.sources.of_column[domain.relations.columns]] += self.unrelated
        return csr_array(unknown)

    @cached_property
    def outside(self) -> OutOfRange:
        found = self.domain.ranges.outside(self.features, self.folds)
        return found.where(self.domain.sources.ranged[found.columns])

    @cached_property
    def shrunken(self) -> OutOfRange:
        """Values that look as if they are in a larger unit."""
        return self.outside.where(self.outside.shrunken(self.domain.deciles))

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each row is extrapolating, or "". A later reason here replaces an earlier one."""
        domain, sources = self.domain, self.domain.sources
        reasons = np.full(len(self.features), "", object)
        reasons[self.isolation > domain.far] = "no training row is near it"

        rows = np.flatnonzero(self.unrelated.any(axis=1))
        if len(rows):
            patterns, which = np.unique(self.unrelated[rows] > 0, axis=0, return_inverse=True)
            related = np.array(sources.names)[sources.of_column[domain.relations.columns]]
            names = (some(related[each].tolist()) for each in patterns)
            said = [f"{each} break a fixed sum or relation that training rows keep" for each in names]
            reasons[rows] = np.array(said, object)[which]

        missed = self.lacking & domain.expected
        for kind, reason in (
            ((domain.lacked == 0) & ~sources.categorical, "is empty, which it never is in training"),
            (sources.categorical, "is empty or a category not seen in training"),
        ):
            rows = np.flatnonzero((missed & kind).any(axis=1))
            reasons[rows] = [f"{sources.names[at]} {reason}" for at in (missed[rows] & kind).argmax(axis=1)]

        for row, reason in self._range_reasons().items():
            reasons[row] = reason

        has_gaps = (missed & ~sources.categorical).any(axis=1)
        reasons[has_gaps & (2 * missed.sum(axis=1) > domain.expected.sum())] = "most features are empty"
        return reasons

    @cached_property
    def _sizes(self) -> Floats:
        return self.outside.sizes(self.domain.deciles) / self.domain.limits

    def _range_reasons(self) -> dict[int, str]:
        """Each names the column that lies furthest out."""
        sources, outside, furthest = self.domain.sources, self.outside, self._sizes[:, :2].max(axis=1)
        counts, below = np.bincount(outside.rows), outside.excess < 0
        flagged = np.flatnonzero((self._sizes > 1).any(axis=1))
        flagged = flagged[np.argsort(-furthest[flagged], kind="stable")]
        reasons = {}
        for cell in flagged[np.unique(outside.rows[flagged], return_index=True)[1]]:
            row, source = outside.rows[cell], sources.of_column[outside.columns[cell]]
            where = (
                f"{'far ' * int(furthest[cell] > 1)}{'below' if below[cell] else 'above'} its training range"
            )
            if counts[row] > 1:
                where += ", and other features are outside theirs"
            said = "unlike any in training" if sources.described[source] else where
            reasons[row] = f"{sources.names[source]} is {said}"
        return reasons


def untested_distance(distances: Floats) -> float:
    """Nearly every one of these out-of-fold distances is shorter."""
    return float(np.quantile(distances, 0.99))


def shares_of(importances: Floats | None, count: int) -> Floats:
    """Shares that add up to 1. Even ones, if nothing is known."""
    known = np.zeros(count) if importances is None else np.fmax(importances, 0, dtype=float)
    return known / known.sum() if known.any() else np.ones(count) / max(count, 1)


def fit_domain(features: Features, folds: Ints, sources: Sources, importances: Floats | None) -> Domain:
    training, width = np.flatnonzero(folds >= 0), features.shape[1]
    rows = evenly_spaced(training, MOST_ANCHORS)
    sample, ranges = features[rows], fit_ranges(features, folds)
    low, high = ranges.low.value, ranges.high.value
    # Half the weight is even: a column that did not matter among the training rows may matter away from them.
    weights = shares_of(high > low, width) + shares_of(importances, width)
    whole = sample if len(rows) == len(training) else np.vstack([sample, low, high])
    space = Space.of(whole, _MOST_AXES, weights, _MARGIN * ~sources.dated, sources.one_hot)

    points, lacked = np.empty((len(training), space.axes), np.int16), np.zeros(len(sources.names))
    for chunk in row_chunks(len(training), width):
        x = features[training[chunk]]
        points[chunk] = space.points(x)
        lacked += sources.lacking(x).sum(axis=0) / len(training)

    deciles = np.sort(sample, axis=0)[(~np.isnan(sample)).sum(axis=0) // 10, np.arange(width)]
    relations = fit_relations(sample, sources.ranged & ~sources.described[sources.of_column])
    placed = training.astype(np.int32), points, folds[training].astype(np.int32)
    domain = Domain(sources, lacked, ranges, deciles, LEAST_LIMITS, relations, space, *placed, np.inf)
    own = domain.locate(sample, folds[rows])
    return replace(
        domain,
        limits=fit_limits(own.outside, deciles, len(rows)),
        far=max(FAR * untested_distance(own.isolation), _LEAST_FAR),
    )
