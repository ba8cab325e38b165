"""Which new rows are training rows, given again.

The final models reproduce such a row's labels, which would hide the very residuals that fill reads.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.scaling import centre_and_spread
from ssel_dask.store import Store

_TOLERANCE = 0.02
"""In deviations of a column: more than rounding moves a value, and less than sampling does."""
_DIRECTIONS = 8
_CANDIDATES = 16
_MOST_RESPONSES = 256
_GAP = 37.0
"""The score of an empty cell, far from that of any value."""


class Recall:
    def __init__(self, store: Store, last_iteration: int) -> None:
        self._inputs = store.inputs
        by_count = np.argsort(-store.inputs.label_counts, kind="stable")
        self.responses = np.sort(by_count[:_MOST_RESPONSES])
        """The ones that are compared."""
        self._indexes: dict[int, _Index] = {}

    def matches(self, dataset: int, features: Floats, measured: Floats) -> tuple[Ints, Ints]:
        """Positions among these rows, and in the stored dataset. ``measured`` is (rows, responses)."""
        if dataset not in self._indexes:
            own = self._inputs.datasets[dataset]
            rows = np.flatnonzero(own.training)
            self._indexes[dataset] = _Index(
                rows, own.features, self._inputs.values(self.responses).T[own.rows[rows]]
            )
        return self._indexes[dataset].matches(features, measured)


class _Index:
    def __init__(self, rows: Ints, features: Floats, measured: Floats) -> None:
        self._rows, self._features, self._measured = rows, features, measured
        centre, spread = centre_and_spread(features[rows])
        self._scale = centre, np.where(spread > 0, spread, np.inf)
        self._spread = centre_and_spread(measured)[1]
        random = np.random.default_rng(0)
        self._directions = random.normal(size=(features.shape[1], _DIRECTIONS)) / np.sqrt(
            features.shape[1] or 1
        )

    def _scores(self, features: Floats) -> Floats:
        return np.nan_to_num(((features - self._scale[0]) / self._scale[1]).clip(-1e6, 1e6), nan=_GAP)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._scores(self._features[self._rows]) @ self._directions)

    def matches(self, features: Floats, measured: Floats) -> tuple[Ints, Ints]:
        """The same features, and the same value wherever both rows have one. The closest pattern wins."""
        scores, count = self._scores(features), len(self._rows)
        reach = 2 * _TOLERANCE * np.sqrt(_DIRECTIONS)
        near = self._tree.query(scores @ self._directions, _CANDIDATES, distance_upper_bound=reach)[1]
        best, fit = np.full(len(features), -1), np.full(len(features), -np.inf)
        for candidates in near.reshape(len(features), _CANDIDATES).T:
            new = np.flatnonzero(candidates < count)
            old = candidates[new]
            apart = np.abs(scores[new] - self._scores(self._features[self._rows[old]])).max(axis=1, initial=0)
            change = np.abs(measured[new] - self._measured[old])
            agreeing = (change <= _TOLERANCE * self._spread).sum(axis=1)
            same = (apart <= _TOLERANCE) & (agreeing > 0) & (agreeing == (~np.isnan(change)).sum(axis=1))
            closeness = -(np.isnan(measured[new]) != np.isnan(self._measured[old])).sum(axis=1) - apart
            better = same & (closeness > fit[new])
            best[new[better]], fit[new[better]] = old[better], closeness[better]
        return np.flatnonzero(best >= 0), self._rows[best[best >= 0]]
