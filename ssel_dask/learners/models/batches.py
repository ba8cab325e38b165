"""Matrix products whose rounding does not depend on how many rows are predicted together."""

from collections.abc import Callable

import numpy as np

from ssel_dask.arrays import Floats

BATCH_ROWS = 48


def product(x: Floats, matrix: Floats) -> Floats:
    """``x @ matrix``, in batches of one shape."""
    return (_batches(x) @ matrix).reshape(-1, matrix.shape[1])[: len(x)]


def in_equal_batches(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """Apply a row-wise function to batches of one shape, so that BLAS always takes the same path."""
    return np.concatenate([function(batch) for batch in _batches(x)])[: len(x)]


def _batches(x: Floats) -> Floats:
    count = max(1, -(-len(x) // BATCH_ROWS))
    padded = np.zeros((count * BATCH_ROWS, x.shape[1]))
    padded[: len(x)] = x
    return padded.reshape(count, BATCH_ROWS, x.shape[1])
