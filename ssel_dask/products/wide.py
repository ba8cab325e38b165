"""Products with a row for each sample and columns for each response or feature."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question, column_names
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products.summaries import in_column_order
from ssel_dask.store import Store
from ssel_dask.tables import Schema

FLAG, REASON = "extrapolating", "extrapolating_reason"

_NO_REASON = "none"
"""Not an empty cell, or dropping the rows with a gap would drop them all."""
_CELLS_PER_FRAME = 4_000_000


def prediction_frame(
    schema: Schema, keys: Sequence[str], question: Question, values: Floats, reasons: np.ndarray
) -> pd.DataFrame:
    """``predict``'s layout. ``values`` is (rows, columns)."""
    flags = pd.DataFrame(
        {FLAG: reasons != "", REASON: pd.Series(np.where(reasons == "", _NO_REASON, reasons), dtype="string")}
    )
    return pd.concat([_keyed(schema, keys, values, column_names(schema.responses, question)), flags], axis=1)


def _keyed(schema: Schema, keys: Sequence[str], values: Floats, names: Sequence[str]) -> pd.DataFrame:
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


def stored_predictions(store: Store) -> Iterable[pd.DataFrame]:
    """Small ones are cached, since the report reads them too."""
    rows = np.flatnonzero(store.derived(OwnRows).predicted)
    if (cells := 3 * len(store.inputs.responses) * len(rows)) > _CELLS_PER_FRAME:
        return predictions(store, rows)
    return store.cache.get(
        ("predictions", store.last_iteration), lambda: (list(predictions(store, rows)), 8 * cells)
    )


def row_blocks(store: Store) -> list[Ints]:
    """The rows of predictions.csv, in blocks that fit in memory."""
    rows = np.flatnonzero(store.derived(OwnRows).predicted)
    return [rows[span] for span in _slices(len(rows), 3 * len(store.inputs.responses))]


def predictions(store: Store, rows: Ints) -> Iterator[pd.DataFrame]:
    inputs, own, count = store.inputs, store.derived(OwnRows), len(store.inputs.responses)
    forecast = Forecast(own, Question(fill=store.settings.fill))
    lines = (columns[:, rows] for columns in forecast.columns()) if len(rows) else ()
    for span, values in _transposed(lines, 3 * count, len(rows)):
        keys = inputs.keys[rows[span]].tolist()
        reasons = forecast.reasons[rows[span]] if keys else np.empty(0, object)
        yield prediction_frame(inputs.schema, keys, forecast.question, values, reasons)


def training_deliveries(store: Store) -> Iterator[pd.DataFrame]:
    """ssel's Y: p = 0.5, from the last iteration."""
    inputs, stage = store.inputs, store.iteration(store.last_iteration)
    rows, responses = np.flatnonzero(inputs.training), in_column_order(store)
    names = [inputs.responses[response] for response in responses]
    lines = (stage.lines("delivery", [response])[0, rows] for response in responses)
    for span, values in _transposed(lines, len(names), len(rows)):
        yield _keyed(inputs.schema, inputs.keys[rows[span]].tolist(), values, names)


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
        parts = [
            pd.DataFrame(dataset_rows.features, dataset_rows.rows, copy=False).reindex(wanted[span])
            for dataset_rows in inputs.datasets
        ]
        yield _keyed(schema, inputs.keys[wanted[span]].tolist(), np.hstack(parts), names)
