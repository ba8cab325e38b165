"""A sum of decision trees in flat arrays, whichever library grew them."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.scaling import Scaler

# Row-tree pairs that descend together: few enough to stay in the processor's cache.
_WALKERS = 32_768
_STEPS_BETWEEN_CHECKS = 4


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

    def predict(self, x: Floats) -> Floats:
        return self.leaves(x).astype(float).sum(axis=1) * self.gain + self.intercept

    def leaves(self, x: Floats) -> Floats:
        """float32, (rows, trees): the value of each row's leaf in each tree."""
        first_child = np.arange(len(self.jump)) + self.jump
        threshold = np.where(self.jump == 0, np.float32(np.inf), self.number)
        feature = self.feature.astype(np.intp)
        values = np.empty((len(x), len(self.roots)), np.float32)
        step = max(1, _WALKERS // max(len(self.roots), x.shape[1], 1))
        for start in range(0, len(x), step):
            leaves = self._descend(x[start : start + step], first_child, feature, threshold)
            values[start : start + step] = self.number[leaves]
        return values

    def _descend(self, x: Floats, first_child: Ints, feature: Ints, threshold: Floats) -> Ints:
        """The leaf of each row in each tree."""
        z = self.scaler.with_gaps(x).astype(np.float32)
        values = np.stack([np.fmax(z, -np.inf), np.fmin(z, np.inf)], axis=2).ravel()
        leaves = np.tile(self.roots.astype(np.intp), len(x))
        walking = np.flatnonzero(self.jump.take(leaves) != 0)
        node = leaves[walking]
        row_start = walking // len(self.roots) * (2 * z.shape[1])
        while len(node):
            for _ in range(_STEPS_BETWEEN_CHECKS):
                second = values.take(row_start + feature.take(node)) > threshold.take(node)
                node = first_child.take(node) + second
            leaves[walking] = node
            inner = np.flatnonzero(self.jump.take(node) != 0)
            walking, node, row_start = walking.take(inner), node.take(inner), row_start.take(inner)
        return leaves.reshape(len(x), len(self.roots))
