"""The input columns behind the encoded ones, and which of them a row lacks."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask

_RARELY = 0.05
"""What fewer training rows than this show is unusual."""


class Sources(Struct, frozen=True):
    names: list[str]
    of_column: Ints
    """Each encoded column's source."""
    one_hot: Mask
    """The encoded columns of categories."""
    familiar: Mask
    """Those that stand for one level that training saw, and not for a pool of rare ones."""
    expected: Mask
    """The sources that training rows rarely lack."""

    @property
    def categorical(self) -> Mask:
        return self.total(self.one_hot) > 0

    def total(self, values: Floats) -> Floats:
        """One value for each encoded column, added up by source."""
        return np.bincount(self.of_column, values, len(self.names))

    def any(self, cells: Mask) -> Mask:
        """(rows, sources): whether any of a source's encoded columns is set."""
        found = np.zeros((len(cells), len(self.names)), bool)
        rows, columns = np.divmod(np.flatnonzero(cells), max(cells.shape[1], 1))
        found[rows, self.of_column[columns]] = True
        return found

    def lacking(self, features: Floats, familiar: Mask) -> Mask:
        """(rows, sources): a gap, or a category at none of the ``familiar`` levels."""
        lacking = self.any(np.isnan(features))
        if self.one_hot.any():
            lacking |= self.categorical & ~self.any((features == 1) & familiar)
        return lacking


def fit_sources(known: Floats, sources: Sequence[str], pooled: Collection[str]) -> Sources:
    of_column, names = pd.factorize(np.array(sources, object))
    one_hot, familiar = np.zeros((2, len(sources)), bool)
    binary = ((known == 0) | (known == 1)).all(axis=0)
    for source in np.flatnonzero(np.bincount(of_column, ~binary, len(names)) == 0):
        columns = np.flatnonzero(of_column == source)
        if (known[:, columns].sum(axis=1) == 1).all():
            one_hot[columns] = True
            familiar[columns] = known[:, columns].any(axis=0)
            familiar[columns[-1]] &= names[source] not in pooled
    found = Sources(list(names), of_column.astype(np.int32), one_hot, familiar, np.empty(0))
    expected = found.lacking(known, familiar).mean(axis=0) < _RARELY
    return Sources(found.names, found.of_column, one_hot, familiar, expected)
