"""The Tanimoto similarity of count fingerprints, Σ min ÷ Σ max (Ralaivola et al. 2005)."""

import numpy as np
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats

# Higher counts are taken as this one, which bounds the table below.
_HIGHEST_COUNT = 64


def as_counts(values: csr_array) -> csr_array:
    """Whole numbers from 0 to the highest count, as bytes. A gap counts as 0."""
    counts = np.rint(np.fmin(np.fmax(values.data, 0), _HIGHEST_COUNT)).astype(np.uint8)
    return csr_array((counts, values.indices, values.indptr), values.shape)


class Similarities:
    """Between any rows of counts and fixed ones. Two empty rows are alike.

    A table holds min(count, each fixed row's count) for every substructure and count. A row's Σ min is then
    a sum of the table's lines, in whole numbers, which is exact in any batch.
    """

    def __init__(self, fixed: csr_array) -> None:
        by_column = fixed.T.toarray(order="C")
        self._highest = by_column.max(axis=1, initial=0)
        lines = self._highest.astype(np.int32) + 1
        self._first_line = (lines.cumsum() - lines).astype(np.int32)
        columns = np.repeat(np.arange(len(lines)), lines)
        counts = (np.arange(len(columns)) - self._first_line[columns]).astype(np.uint8)
        self._sizes = _sizes(fixed)
        narrowest = np.uint16 if self._sizes.max(initial=0) < 2**16 else np.uint32
        self._table = np.minimum(by_column[columns], counts[:, None], dtype=narrowest)

    def __call__(self, counts: csr_array) -> Floats:
        """float32, (rows, fixed rows)."""
        lines = self._first_line.take(counts.indices)
        lines += np.minimum(counts.data, self._highest.take(counts.indices))
        ones = np.ones(len(lines), self._table.dtype)
        picked = csr_array((ones, lines, counts.indptr), (counts.shape[0], len(self._table)))
        shared, sizes = (picked @ self._table).astype(np.float32), _sizes(counts)
        if not sizes.all():
            shared[np.ix_(sizes == 0, self._sizes == 0)] = 1
        either = np.add.outer(sizes, self._sizes)
        either -= shared
        # Two empty rows leave -1.
        return np.divide(shared, np.abs(either, out=either), out=shared)


def _sizes(counts: csr_array) -> Floats:
    sums = np.add.reduceat(np.append(counts.data, np.uint8(0)), counts.indptr[:-1], dtype=np.float32)
    return np.where(np.diff(counts.indptr) > 0, sums, 0)
