"""Matrix products whose rounding does not depend on how many rows are predicted together."""

from collections.abc import Callable

import numpy as np

from ssel_dask.arrays import Floats

_ROWS = 48


def in_equal_batches(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """Apply a row-wise function to batches of one shape, so that BLAS always takes the same path."""
    padded = np.zeros((max(1, -(-len(x) // _ROWS)) * _ROWS, x.shape[1]))
    padded[: len(x)] = x
    batches = [function(padded[start : start + _ROWS]) for start in range(0, len(padded), _ROWS)]
    return np.concatenate(batches)[: len(x)]
