"""The features behind the encoded columns, and which of them a row lacks."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask


class Sources(Struct, frozen=True, dict=True):
    names: list[str]
    of_column: Ints
    """Each encoded column's feature."""
    dated: Mask
    one_hot: Mask
    levels: Ints
    """The columns that stand for one level that training saw, and not for a pool of rare ones."""

    @classmethod
    def of(cls, sources: Sequence[str], dates: Collection[str], categories: Mapping[str, bool]) -> "Sources":
        """``categories`` says of each whether its last column pools its rare levels."""
        of_column, names = pd.factorize(np.array(sources, object))
        dated, one_hot = (np.array([name in kind for name in sources], bool) for kind in (dates, categories))
        pools = np.array([categories.get(name, False) for name in sources], bool)
        last = np.diff(of_column, append=-1) != 0
        return cls(list(names), of_column, dated, one_hot, np.flatnonzero(one_hot & ~(pools & last)))

    @cached_property
    def ranged(self) -> Mask:
        """The columns that ordinary rows keep within the training range. Later dates are ordinary."""
        return ~self.dated & ~self.one_hot

    @cached_property
    def categorical(self) -> Mask:
        return self.total(self.one_hot) > 0

    @cached_property
    def described(self) -> Mask:
        """Molecules and formulas: each has many columns, and no range of its own."""
        return self.total(self.ranged) > 1

    def total(self, values: Floats) -> Floats:
        """One value for each column, added up by feature."""
        return np.bincount(self.of_column, values, len(self.names))

    def any(self, cells: Mask, columns: Ints | slice = slice(None)) -> Mask:
        """(rows, features): whether a feature has a cell set. ``cells`` covers these columns."""
        found = np.zeros((len(cells), len(self.names)), bool)
        rows, at = np.divmod(np.flatnonzero(cells), max(cells.shape[1], 1))
        found[rows, self.of_column[columns][at]] = True
        return found

    def lacking(self, x: Floats) -> Mask:
        """(rows, features): a gap, or a category at none of its levels."""
        unseen = self.categorical & ~self.any(x[:, self.levels] == 1, self.levels)
        return self.any(np.isnan(x)) | unseen
