"""The input columns behind the encoded ones, and which of them a row lacks."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask

_RARELY = 0.05
"""What fewer training rows than this show is unusual."""


class Sources(Struct, frozen=True):
    names: list[str]
    of_column: Ints
    """Each encoded column's source."""
    dated: Mask
    one_hot: Mask
    """The encoded columns of categories."""
    levels: Ints
    """Those that stand for one level that training saw, and not for a pool of rare ones."""
    expected: Mask
    """The sources that training rows rarely lack."""
    complete: Mask
    """Those that no training row lacks."""

    @property
    def ranged(self) -> Mask:
        """The encoded columns that ordinary rows keep within the training range."""
        return ~self.dated & ~self.one_hot

    @property
    def categorical(self) -> Mask:
        return self.total(self.one_hot) > 0

    def total(self, values: Floats) -> Floats:
        """One value for each encoded column, added up by source."""
        return np.bincount(self.of_column, values, len(self.names))

    def any(self, cells: Mask, columns: Ints | slice = slice(None)) -> Mask:
        """(rows, sources): whether a source has a cell set. ``cells`` covers these encoded columns."""
        found = np.zeros((len(cells), len(self.names)), bool)
        rows, at = np.divmod(np.flatnonzero(cells), max(cells.shape[1], 1))
        found[rows, self.of_column[columns][at]] = True
        return found

    def lacking(self, features: Floats) -> Mask:
        """(rows, sources): a gap, or a category at none of its levels."""
        unseen = self.categorical & ~self.any(features[:, self.levels] == 1, self.levels)
        return self.any(np.isnan(features)) | unseen


def fit_sources(
    known: Floats, sources: Sequence[str], dates: Collection[str], pooled: Collection[str]
) -> Sources:
    """A category is a source with exactly one of its columns at 1 in every row, and the rest at 0."""
    of_column, names = pd.factorize(np.array(sources, object))
    one_hot, levels = np.zeros((2, len(sources)), bool)
    binary = ((known == 0) | (known == 1)).all(axis=0)
    for source in np.flatnonzero(np.bincount(of_column, ~binary, len(names)) == 0):
        columns = np.flatnonzero(of_column == source)
        if (known[:, columns].sum(axis=1) == 1).all():
            one_hot[columns] = True
            levels[columns] = known[:, columns].any(axis=0)
            levels[columns[-1]] &= names[source] not in pooled
    dated = np.array([source in dates for source in sources], bool)
    found = Sources(list(names), of_column, dated, one_hot, np.flatnonzero(levels), np.empty(0), np.empty(0))
    lacked = found.lacking(known).mean(axis=0)
    return replace(found, expected=lacked < _RARELY, complete=lacked == 0)
