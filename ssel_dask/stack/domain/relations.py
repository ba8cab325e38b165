"""Linear relations that every training row keeps, such as a mixture's parts summing to 100.

They are the principal components with next to no variance. A row's length along them is the root of the Q
statistic of process monitoring (Jackson and Mudholkar, 1979).
"""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.scaling import centre_and_spread

_TIGHT = 0.05
"""A component with a smaller deviation than this, in standard scores, is a relation."""
_BROKEN = 5
"""Times that, or times the training rows' largest Q."""
_ROWS_A_COLUMN = 3
"""With fewer, components are tight by chance."""


class Relations(Struct, frozen=True):
    columns: Ints
    centre: Floats
    spread: Floats
    components: Floats
    """(columns, relations)"""
    limit: float

    def broken(self, x: Floats) -> Floats:
        """(rows, ``columns``): where a row breaks a relation, each part's squared residual, up to 1."""
        scores = ((x[:, self.columns] - self.centre) / self.spread).clip(-1e6, 1e6) @ self.components
        residuals = np.abs(scores @ self.components.T)
        involved = residuals > _TIGHT * residuals.max(axis=1, keepdims=True, initial=0)
        involved &= np.linalg.norm(scores, axis=1, keepdims=True) > self.limit
        return np.where(involved, np.minimum(residuals, 1) ** 2, 0)


NO_RELATIONS = Relations(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, 0)), np.inf)


def fit_relations(sample: Floats, numeric: Mask) -> Relations:
    columns = np.flatnonzero(numeric & (sample.min(axis=0) < sample.max(axis=0)))
    if not 1 < len(columns) <= len(sample) / _ROWS_A_COLUMN:
        return NO_RELATIONS
    centre, spread = centre_and_spread(sample[:, columns])
    spread[spread == 0] = np.inf
    scores = (sample[:, columns] - centre) / spread
    variances, components = np.linalg.eigh(scores.T @ scores / len(scores))
    if not (tight := variances < _TIGHT**2).any():
        return NO_RELATIONS
    largest = float(np.linalg.norm(scores @ components[:, tight], axis=1).max())
    return Relations(columns, centre, spread, components[:, tight], _BROKEN * max(largest, _TIGHT))
