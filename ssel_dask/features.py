"""Encoded features. Fingerprints stay sparse, and only the rows that a fit reads are made dense."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask


class ColumnKind(IntEnum):
    NUMBER = 0
    ONE_HOT = 1
    FINGERPRINT = 2
    """Counts or bits of substructures."""


@dataclass(frozen=True)
class FeatureMatrix:
    """(rows, columns). Indexing by rows gives an ordinary array of floats."""

    dense: Floats
    sparse: csr_array
    is_sparse: Mask
    """For each column, whether ``sparse`` holds it. Each part keeps the columns' order."""

    @classmethod
    def of(cls, x: Floats, is_sparse: Mask | None = None) -> "FeatureMatrix":
        if is_sparse is None or not is_sparse.any():
            return cls(x, csr_array((len(x), 0)), np.zeros(x.shape[1], bool))
        return cls(x[:, ~is_sparse], csr_array(x[:, is_sparse]), is_sparse)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.is_sparse)

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + self.sparse.data.nbytes + self.sparse.indices.nbytes

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: Ints | Mask | slice) -> "FeatureMatrix":
        """These rows, still sparse."""
        dense = self.dense[rows]
        return FeatureMatrix(
            dense, self.sparse[rows] if self.sparse.shape[1] else csr_array((len(dense), 0)), self.is_sparse
        )

    def __getitem__(self, rows: Ints | Mask | slice) -> Floats:
        if not self.sparse.shape[1]:
            return self.dense[rows].astype(float, copy=False)
        dense, sparse = self.dense[rows], self.sparse[rows]
        x = np.zeros((len(dense), len(self.is_sparse)))
        x[:, self._columns[0]] = dense
        x[np.repeat(np.arange(len(x)), np.diff(sparse.indptr)), self._columns[1][sparse.indices]] = (
            sparse.data
        )
        return x

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self[:], dtype, copy=copy or None)

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        return np.flatnonzero(~self.is_sparse), np.flatnonzero(self.is_sparse)


Features: TypeAlias = Floats | FeatureMatrix
"""A plain array if no column is sparse. Either way, ``features[rows]`` is a plain array."""


def take_rows(features: Features, rows: Ints | Mask | slice) -> Features:
    """Without making sparse columns dense."""
    return features.take(rows) if isinstance(features, FeatureMatrix) else features[rows]
