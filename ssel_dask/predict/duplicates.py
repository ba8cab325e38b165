"""The duplicate look-up: which new rows are training rows, given again.

The final models reproduce such a row's labels, which would hide the very residuals that fill reads.
"""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.features import Features
from ssel_dask.learners.scaling import centre_and_spread
from ssel_dask.neighbours import UNIT, NeighbourIndex, Space
from ssel_dask.store import Store

_AXES = 8
"""Few enough for a tree."""
_CANDIDATES = 16
_MOST_SAMPLED = 3_000


@dataclass(frozen=True)
class _Lookup:
    rows: Ints
    space: Space
    index: NeighbourIndex
    spread: Floats


class DuplicateLookup:
    def __init__(self, store: Store, last_iteration: int) -> None:
        self._inputs = inputs = store.inputs
        self._tolerance = inputs.manifest.rounding
        self._lookups: dict[int, _Lookup] = {}
        labels = (inputs.training_records.column(response)[1] for response in range(len(inputs.responses)))
        self._spreads = np.array([own.stated.std() if len(own) else 0 for own in labels])

    def matches(
        self, dataset: int, features: Features, responses: Ints, measured: Floats
    ) -> tuple[Ints, Ints]:
        """Positions among these rows, and in the stored dataset. ``measured`` is (rows, responses).

        A match has the same features, and the same value wherever both rows have one. The closest wins.
        """
        stored, lookup = self._inputs.datasets[dataset], self._lookup(dataset)
        compared = np.flatnonzero(~np.isnan(measured).all(axis=1))
        distances, found = lookup.index.nearest(lookup.space.points(features[compared]), _CANDIDATES)
        best, closest = np.full(len(measured), -1), np.full(len(measured), np.inf)
        radius = 2 * self._tolerance + _AXES / UNIT
        for near, candidates in zip(np.less(distances.T, radius), found.T, strict=True):
            if not near.any():
                break
            new, old = compared[near], lookup.rows[candidates[near]]
            x, known_x = features[new], stored.features[old]
            apart = np.nan_to_num(np.abs(x - known_x) / lookup.spread).max(axis=1, initial=0)
            known = self._values(stored.rows[old], responses)
            change = np.abs(measured[new] - known)
            agreeing = (change <= self._tolerance * self._spreads[responses]).sum(axis=1)
            same = (apart <= self._tolerance) & (np.isnan(x) == np.isnan(known_x)).all(axis=1)
            same &= (agreeing > 0) & (agreeing == (~np.isnan(change)).sum(axis=1))
            counts = (~np.isnan(measured[new])).sum(axis=1) + self._inputs.records.row_counts[
                stored.rows[old]
            ]
            unlike = counts - 2 * agreeing + apart
            better = same & (unlike < closest[new])
            best[new[better]], closest[new[better]] = old[better], unlike[better]
        return np.flatnonzero(best >= 0), best[best >= 0]

    def _values(self, rows: Ints, responses: Ints) -> Floats:
        distinct, places = np.unique(rows, return_inverse=True)
        return self._inputs.values(responses, distinct).T[places]

    def _lookup(self, dataset: int) -> _Lookup:
        if dataset not in self._lookups:
            stored = self._inputs.datasets[dataset]
            rows = np.flatnonzero(stored.training)
            sample = stored.features[evenly_spaced(rows, _MOST_SAMPLED)]
            space, spread = Space.of(sample, _AXES), centre_and_spread(sample)[1]
            index = NeighbourIndex(space.points(stored.features)[rows])
            self._lookups[dataset] = _Lookup(rows, space, index, np.where(spread > 0, spread, np.inf))
        return self._lookups[dataset]
