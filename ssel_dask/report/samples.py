"""The table's rows: which of them the page holds, and their values, predictions and flags."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products.wide import FLAG, REASON, stored_predictions
from ssel_dask.report.accuracy import Accuracy
from ssel_dask.report.embedding import MEASURED_DIGITS, rounded, sides
from ssel_dask.store import Store
from ssel_dask.tables.columns.keys import key_parts

MOST_CELLS = 1_000_000
MOST_KEYS = 200_000

_SHARE_FOR_SUSPECTS = 0.1


class Cells(Struct):
    """One response, on the rows that are held."""

    measured: Floats
    sides: Ints
    predicted: Floats
    lower: Floats
    upper: Floats
    beyond: Ints
    """The places of the gaps that have no measured row near them."""


class Listed(Struct):
    """The rows that can be found, those that are held first."""

    held: int
    rows: Ints
    keys: list[str]
    lines: Ints | None
    training: Ints
    measured: Ints
    reasons: list[str]


class Extrapolating(NamedTuple):
    rows: int
    commonest: str


class Samples:
    def __init__(self, store: Store, suspects: Sequence[int]) -> None:
        """``suspects`` are rows, the most suspect first."""
        self._inputs = inputs = store.inputs
        self._own = store.derived(OwnRows)
        self._predicted = self._own.predicted
        room = min(max(MOST_CELLS // len(inputs.responses), 1), MOST_KEYS)
        first = np.isin(np.arange(inputs.rows), suspects[: int(_SHARE_FOR_SUSPECTS * room)])
        self._ranked = np.lexsort((~self._predicted, inputs.training, ~first))
        self.held = np.sort(self._ranked[:room])
        self._predictions, self._reasons = self._read_predictions(store)

    def _read_predictions(self, store: Store) -> tuple[Floats, np.ndarray]:
        """From predictions.csv: (responses, value and interval, held rows), and every row's reason."""
        count, keys = len(self._inputs.responses), len(self._inputs.schema.key_names)
        values, reasons = np.full((len(self.held), 3 * count), np.nan), np.full(self._inputs.rows, "", object)
        waiting = np.flatnonzero(self._predicted)
        for frame in stored_predictions(store):
            rows, waiting = np.split(waiting, [len(frame)])
            _, places, lines = np.intersect1d(self.held, rows, return_indices=True)
            values[places] = frame.iloc[lines, keys : keys + 3 * count].to_numpy(float)
            reasons[rows] = frame[REASON].where(frame[FLAG], "")
        return values.T.reshape(count, 3, -1), reasons

    def cells(self, response: int, accuracy: Accuracy | None) -> Cells:
        """Beside a value that predictions.csv passes through stands what the features alone predict."""
        held, only = self.held, np.array([response])
        labels, passed = self._inputs.labels(only)[0, held], self._own.labels(only)[0, held]
        alone, beyond = np.full((3, len(held)), np.nan), np.zeros(len(held), bool)
        if accuracy:
            alone[0], alone[1:] = accuracy.model.values[held], accuracy.interval[:, held]
            beyond = accuracy.model.beyond[held] & ~passed.measured
        estimated = self._predicted[held] & (~passed.measured | passed.censored)
        digits = accuracy.digits if accuracy else MEASURED_DIGITS
        predicted, lower, upper = rounded(np.where(estimated, self._predictions[response], alone), digits)
        return Cells(
            rounded(labels.stated, max(digits, MEASURED_DIGITS)),
            sides(labels),
            predicted,
            lower,
            upper,
            np.flatnonzero(beyond),
        )

    def listed(self, mentioned: Sequence[int]) -> Listed:
        inputs, schema = self._inputs, self._inputs.schema
        others = np.setdiff1d(np.append(self._ranked[:MOST_KEYS], np.array(mentioned, int)), self.held)
        rows, lines, parts = np.append(self.held, others), inputs.manifest.lines, len(schema.key_names)
        measured = sum(inputs.labels(block).measured.sum(axis=0) for block in inputs.blocks())
        return Listed(
            held=len(self.held),
            rows=rows,
            keys=[
                f"row {key}" if schema.numbered else " | ".join(key_parts(key, parts))
                for key in inputs.keys[rows]
            ],
            lines=None if lines is None else lines[rows],
            training=inputs.training[rows].astype(int),
            measured=np.asarray(measured)[rows],
            reasons=self._reasons[rows].tolist(),
        )

    def extrapolating(self) -> Extrapolating:
        reasons = Counter(self._reasons[self._reasons != ""])
        return Extrapolating(reasons.total(), max(reasons, key=reasons.__getitem__, default=""))
