"""Products with a row for each sample and columns for each response or feature."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.predict.flags import flagged
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question, answer_frame, column_names
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products.summaries import in_column_order
from ssel_dask.store import Store
from ssel_dask.tables import Schema

FLAG, REASON = "extrapolating", "extrapolating_reason"

_NO_REASON = "none"
"""Not an empty cell, or dropping the rows with a gap would drop them all."""
_CELLS_PER_FRAME = 4_000_000


def answer_columns(schema: Schema, question: Question, values: Floats, reasons: np.ndarray) -> pd.DataFrame:
    """``predict``'s layout after the key. ``values`` is (rows, columns)."""
    texts = pd.array(np.where(reasons == "", _NO_REASON, reasons), "string")
    last = pd.DataFrame({FLAG: flagged(reasons), REASON: texts})
    return pd.concat([answer_frame(schema, question, values), last], axis=1)


def keyed(schema: Schema, keys: Iterable[str], values: Floats, names: Sequence[str]) -> pd.DataFrame:
    return pd.concat([schema.key_frame(keys), pd.DataFrame(values, columns=names)], axis=1)


def _slices(rows: int, columns: int) -> list[slice]:
    step = max(_CELLS_PER_FRAME // max(columns, 1), 1)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def _transposed(lines: Iterable[Floats], count: int, rows: int) -> Iterator[tuple[slice, Floats]]:
    """The store is laid out by response and these products by row. A scratch file does the turning."""
    with tempfile.TemporaryFile() as scratch:
        for line in lines:
            scratch.write(np.ascontiguousarray(line, dtype=float).tobytes())
        scratch.flush()
        for span in _slices(rows, count):
            table = np.memmap(scratch, float, "r", shape=(count, rows)) if rows else np.empty((count, 0))
            yield span, np.array(table[:, span].T)


def predictions(own: OwnRows) -> Iterator[pd.DataFrame]:
    """Of those among these rows that have something to predict."""
    inputs, rows = own.store.inputs, np.flatnonzero(own.predicted)
    schema, question = inputs.schema, Question(fill=own.store.settings.fill)
    forecast = Forecast(own, question)
    lines = (columns[:, rows] for columns in forecast.columns()) if len(rows) else ()
    for span, values in _transposed(lines, len(column_names(schema, question)), len(rows)):
        keys = inputs.keys[own.rows[rows[span]]]
        reasons = forecast.reasons[rows[span]] if len(keys) else np.empty(0, object)
        yield pd.concat([schema.key_frame(keys), answer_columns(schema, question, values, reasons)], axis=1)


def stored_predictions(store: Store) -> Iterator[pd.DataFrame]:
    return predictions(store.derived(OwnRows))


def training_deliveries(store: Store) -> Iterator[pd.DataFrame]:
    """ssel's Y: p = 0.5, from the last iteration."""
    inputs, stage = store.inputs, store.iteration(store.last_iteration)
    rows, responses = np.flatnonzero(inputs.training), in_column_order(store)
    names = [inputs.responses[response] for response in responses]
    lines = (stage.lines("delivery", [response])[0, rows] for response in responses)
    for span, values in _transposed(lines, len(names), len(rows)):
        yield keyed(inputs.schema, inputs.keys[rows[span]].tolist(), values, names)


def features(store: Store, training: bool) -> Iterator[pd.DataFrame]:
    """ssel's X or Xo, as the learners saw them. A name that datasets share gets theirs in front."""
    inputs, schema = store.inputs, store.inputs.schema
    uses = Counter(name for encoding in schema.encodings for name in encoding.names)
    names = [
        name if uses[name] == 1 else f"{dataset}:{name}"
        for dataset, encoding in zip(schema.datasets, schema.encodings, strict=True)
        for name in encoding.names
    ]
    wanted = np.flatnonzero(inputs.training == training)
    for span in _slices(len(wanted), len(names)):
        rows = wanted[span]
        parts = [
            pd.DataFrame(dataset.features[:], dataset.rows, copy=False).reindex(range(len(rows)))
            for dataset in inputs.datasets_on(rows)
        ]
        yield keyed(schema, inputs.keys[rows], np.hstack(parts), names)
