"""Samples that new rows hold more than once, as batches that overlap do."""

import numpy as np

from ssel_dask.arrays import Mask
from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener
from ssel_dask.tables import NewRows


class Repeats:
    """Is shown every chunk in turn."""

    def __init__(self) -> None:
        self._measured: dict[str, bytes] = {}
        self._repeated: dict[str, None] = {}

    def add(self, rows: NewRows) -> tuple[Mask, Mask]:
        """The rows whose key came before, and the cells (rows, responses) that were measured there."""
        assert rows.labels is not None
        measured = rows.labels.measured
        again, earlier = np.zeros(len(measured), bool), np.zeros_like(measured)
        for row in rows.keyed_rows:
            if (key := rows.keys[row]) in self._measured:
                bits = np.frombuffer(self._measured[key], np.uint8)
                again[row], earlier[row] = True, np.unpackbits(bits, count=measured.shape[1])
                self._repeated[key] = None
            self._measured[key] = np.packbits(measured[row] | earlier[row]).tobytes()
        return again, earlier

    def report(self, listener: Listener) -> None:
        if self._repeated:
            listener(
                Caution(
                    f"Repeated keys count once, as first given ({len(self._repeated):,}): "
                    f"{some(self._repeated)}. If they are different samples, give each its own key."
                )
            )
