"""A stored run, applied to chunks of new rows."""

import numpy as np

from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Answer, Question
from ssel_dask.predict.replayed_rows import ReplayedRows
from ssel_dask.store import Store
from ssel_dask.tables import NewRows
from ssel_dask.threads import one_blas_thread

_CELLS_PER_CHUNK = 40_000_000
_CELLS_PER_RESPONSE = 24
_MOST_ROWS_PER_CHUNK = 10_000


class Replay:
    def __init__(self, store: Store, trust: bool, last_iteration: int | None = None) -> None:
        """``last_iteration`` replays the run as if it had stopped there."""
        self._store, self._trust = store, trust
        self._last = store.last_iteration if last_iteration is None else last_iteration

    @property
    def chunk_rows(self) -> int:
        schema = self._store.inputs.schema
        cells = _CELLS_PER_RESPONSE * len(schema.responses) + sum(4 * len(e.names) for e in schema.encodings)
        return min(max(_CELLS_PER_CHUNK // cells, 100), _MOST_ROWS_PER_CHUNK)

    def forecast(self, rows: NewRows, question: Question) -> Forecast:
        return Forecast(ReplayedRows(self._store, self._last, rows, self._trust, question), question)

    @one_blas_thread()
    def predict(self, rows: NewRows, question: Question) -> Answer:
        forecast = self.forecast(rows, question)
        columns = list(forecast.columns())
        if question.delivery is not None:
            assert isinstance(forecast.rows, ReplayedRows)
            for own, response in zip(columns, question.asked(self._store.inputs.schema), strict=False):
                if response in self._store.stitch(self._last):
                    own[0] = forecast.rows.deliveries(response, question.delivery)
        return Answer(np.concatenate(columns), forecast.reasons, forecast.error_ratios)
