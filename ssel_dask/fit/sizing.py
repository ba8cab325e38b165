"""About how much memory a fit needs."""

from collections.abc import Sequence

from ssel_dask.execution.memory import Memory
from ssel_dask.features import Features
from ssel_dask.labels import LabelRecords

_LIBRARIES = 300_000_000
_BYTES_A_ROW, _BYTES_A_LABEL = 300, 200
_BYTES_A_CELL, _MOST_CACHED = 100, 600_000_000
"""Of the stored predictions that a worker keeps at hand."""
_COMPANIONS = 32
_COPIES_OF_FEATURES, _BYTES_A_FITTED_ROW = 4, 3_000


def memory_needed(records: LabelRecords, features: Sequence[Features], is_large: bool) -> Memory:
    rows, responses = records.shape
    cells = _COMPANIONS * len(records) if is_large else rows * responses
    held = sum(matrix.nbytes for matrix in features) + _BYTES_A_ROW * rows + _BYTES_A_LABEL * len(records)
    # A task makes its response's rows dense, and a learner copies and scales them.
    fitted_rows = int(records.counts.max()) if is_large else rows
    width = max(matrix.shape[1] for matrix in features)
    return Memory(
        worker=_LIBRARIES + held + min(_BYTES_A_CELL * cells, _MOST_CACHED),
        task=fitted_rows * (8 * _COPIES_OF_FEATURES * width + _BYTES_A_FITTED_ROW),
    )
