"""A sum of decision trees in flat arrays, whichever library grew them."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import StoreError
from ssel_dask.features import Features, take_rows
from ssel_dask.learners.models.descent import ByLevel, BySplit
from ssel_dask.learners.scaling import Scaler

# Row-tree pairs that descend together: few enough to stay in the processor's cache.
_PAIRS = 100_000
_MOST_SCORES = 500_000


class TreeModel(msgspec.Struct, frozen=True, tag="trees"):
    """Node ``i`` has children ``i + jump[i]`` and the node after that. A leaf has ``jump`` 0."""

    scaler: Scaler
    roots: Ints
    jump: Ints
    feature: Ints
    """Twice the scaler's column, plus 1 where a missing value goes to the second child."""
    number: Floats
    """float32: a leaf's value, or the largest score that goes to the first child."""
    gain: float
    intercept: float

    def predict(self, x: Features) -> Floats:
        return self.leaves(x).sum(axis=1, dtype=float) * self.gain + self.intercept

    def leaves(self, x: Features) -> Floats:
        """float32, (rows, trees): the value of each row's leaf in each tree."""
        roots, jump, feature = self._checked_indices()
        is_used = np.bincount(feature) > 0
        used, column = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[feature]
        kept, source = np.unique(used // 2, return_inverse=True)
        scaler, gap = self.scaler.only(kept), np.where(used % 2, np.inf, -np.inf).astype(np.float32)[:, None]

        way = BySplit if np.diff(roots, append=len(jump)).max() <= BySplit.MOST_NODES else ByLevel
        descend = way(roots, jump, column, self.number)
        values = np.empty((len(x), len(roots)), np.float32)
        step = max(1, min(_PAIRS // len(roots), _MOST_SCORES // len(used)))
        for start in range(0, len(x), step):
            scores = scaler.with_gaps(take_rows(x, slice(start, start + step))).astype(np.float32).T[source]
            np.copyto(scores, gap, where=np.isnan(scores))
            values[start : start + step] = self.number.take(descend(scores)).T
        return values

    def _checked_indices(self) -> tuple[Ints, Ints, Ints]:
        """A stored run may come from anyone, and a branch that led back would never end."""
        roots, jump, feature = (part.astype(np.intp) for part in (self.roots, self.jump, self.feature))
        nodes_after = np.arange(len(jump))[::-1]
        limits = (
            (roots, len(jump)),
            (jump, np.maximum(nodes_after, 1)),
            (feature, 2 * len(self.scaler.columns)),
        )
        if any(((indices < 0) | (indices >= limit)).any() for indices, limit in limits):
            raise StoreError("A stored tree points outside itself, so the run is damaged. Fit it again.")
        return roots, jump, feature
