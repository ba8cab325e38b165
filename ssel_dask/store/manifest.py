"""What a run records about its inputs, besides their arrays."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Ints, Mask, evenly_spaced
from ssel_dask.learners.foreign import Pickled
from ssel_dask.stack.censoring import Marginal
from ssel_dask.tables import Schema, Summary

LABEL_ARRAYS = tuple(f"label_{field}" for field in ("row", "response", "lower", "upper", "variance"))
SPARSE_ARRAYS = tuple(f"fingerprint_{field}" for field in ("count", "column", "start"))

_SMALL_CELLS, _SMALL_CELLS_A_LABEL, _SMALL_CELLS_A_ROW = 1_000_000, 10, 16
_PROBED_ROWS = 256


class DatasetManifest(Struct, frozen=True):
    rows: Ints
    is_sparse: Mask | None = None
    """Which columns are stored sparse, if any are."""


class Manifest(Struct, frozen=True):
    schema: Schema
    summary: Summary
    rows: int
    block: int
    """How many responses share a chunk."""
    datasets: list[DatasetManifest]
    estimators: Pickled | None
    """The learners option, when it holds the user's own estimators."""
    row_options: dict[str, str]
    """The options about rows, such as ``group`` and ``folds``, where they were a name or a count."""
    marginals: list[Marginal]
    lines: Ints | None = None
    """Each row's line in its file."""
    probe: Ints | None = None
    """See `probe_rows`."""
    aliases: list[str] = []
    """The columns that name samples, besides the key."""
    estimates_limits: bool = True
    """Whether a censored value is learnt and predicted as an interval, and not as a fixed number."""
    rounding: float = 0.02
    """In deviations of a column: how far a training row that is given again may differ from itself."""
    join_texts: list[str] = []
    """The columns that joins matched by, and those of text that they added."""


def is_large(rows: int, responses: int, labels: int) -> bool:
    """Whether predicting every cell would cost far more than learning from the measured ones."""
    return rows * responses > max(_SMALL_CELLS, _SMALL_CELLS_A_LABEL * labels, _SMALL_CELLS_A_ROW * rows)


def probe_rows(training: Mask) -> Ints:
    """The rows of a large table on which every response is predicted, to choose companions and for δ."""
    parts = [evenly_spaced(np.flatnonzero(kind), _PROBED_ROWS) for kind in (training, ~training)]
    return np.sort(np.concatenate(parts))
