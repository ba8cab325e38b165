"""Read chosen columns of an array or of a `FeatureMatrix`, without making the others dense."""

import numpy as np
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import ColumnKind, FeatureMatrix, Features


def fingerprint_columns(kinds: Ints | None) -> Ints:
    return np.flatnonzero(np.equal(() if kinds is None else kinds, ColumnKind.FINGERPRINT))


def dense_columns(x: Features, columns: Ints) -> Floats:
    """A new array of float64."""
    if not isinstance(x, FeatureMatrix):
        return x.take(columns, axis=1).astype(float, copy=False)
    is_sparse, places = x.is_sparse[columns], _places(x)[columns]
    if not is_sparse.any():
        return dense_columns(x.dense, places)
    chosen = np.empty((len(x), len(columns)))
    chosen[:, ~is_sparse] = x.dense.take(places[~is_sparse], axis=1)
    chosen[:, is_sparse] = x.sparse[:, places[is_sparse]].toarray()
    return chosen


def sparse_columns(x: Features, columns: Ints) -> csr_array:
    """``columns`` ascend. The result is not to be written to."""
    if not isinstance(x, FeatureMatrix) or not x.is_sparse[columns].all():
        return csr_array(dense_columns(x, columns))
    return x.sparse if len(columns) == x.sparse.shape[1] else x.sparse[:, _places(x)[columns]]


def _places(x: FeatureMatrix) -> Ints:
    """Each column's position in its own part."""
    return np.where(x.is_sparse, x.is_sparse.cumsum(), (~x.is_sparse).cumsum()) - 1
