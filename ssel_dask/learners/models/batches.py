"""Rows a few at a time, and matrix products whose rounding does not depend on how many are predicted."""

import numpy as np

from ssel_dask.arrays import Floats

_BATCH_ROWS = 48
# Few enough to stay in the processor's cache.
_BLOCK_CELLS = 80_000


def blocks(rows: int, width: int) -> list[slice]:
    step = max(1, _BLOCK_CELLS // (max(width, 1) * _BATCH_ROWS)) * _BATCH_ROWS
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def product(x: Floats, matrix: Floats) -> Floats:
    """``x @ matrix``, in batches of one shape, so that BLAS always takes the same path."""
    count = max(1, -(-len(x) // _BATCH_ROWS))
    padded = np.zeros((count * _BATCH_ROWS, x.shape[1]))
    padded[: len(x)] = x
    batches = padded.reshape(count, _BATCH_ROWS, x.shape[1])
    return (batches @ matrix).reshape(len(padded), matrix.shape[1])[: len(x)]
