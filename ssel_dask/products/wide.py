"""Products with a row for each sample and columns for each response or feature."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.replay import Answer, farthest, with_interval
from ssel_dask.products.summaries import in_column_order
from ssel_dask.stack.records import Result
from ssel_dask.store import Store
from ssel_dask.tables import ABOVE_LIMIT, BELOW_LIMIT, Schema

_CELLS_PER_FRAME = 4_000_000


def prediction_frame(
    schema: Schema, keys: Sequence[str], answer: Answer, labels: Labels | None
) -> pd.DataFrame:
    """``predict``'s layout. ``labels`` is (rows, responses)."""
    cells = np.stack([answer.values, answer.lower, answer.upper])
    if labels is not None:
        cells = _pass_through(
            cells,
            np.where(np.isinf(labels.lower), labels.upper / 2, labels.stated).T,
            (np.isinf(labels.upper).astype(np.int8) - np.isinf(labels.lower)).T,
        )
    values = cells.transpose(2, 1, 0).reshape(len(keys), 3 * len(schema.responses))
    return _predictions(schema, keys, values, answer.extrapolating)


def _pass_through(cells: Floats, measured: Floats, censored: Ints) -> Floats:
    """A measured value has no interval, unless the laboratory gave only a limit."""
    lower = np.select([censored == BELOW_LIMIT, censored == ABOVE_LIMIT], [0, measured], np.nan)
    upper = np.where(censored == BELOW_LIMIT, 2 * measured, np.nan)
    return np.where(np.isnan(measured), cells, [measured, lower, upper])


def _predictions(schema: Schema, keys: Sequence[str], values: Floats, extrapolating: Mask) -> pd.DataFrame:
    names = [name + ending for name in schema.responses for ending in ("", "_lower", "_upper")]
    flags = pd.Series(extrapolating, name="extrapolating", dtype=bool)
    return pd.concat([_keyed(schema, keys, values, names), flags], axis=1)


def _keyed(schema: Schema, keys: Sequence[str], values: Floats, names: Sequence[str]) -> pd.DataFrame:
    key_column = pd.Series(keys, name=schema.key_name, dtype="string")
    return pd.concat([key_column, pd.DataFrame(values, columns=names)], axis=1)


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


def stored_predictions(store: Store) -> Iterator[pd.DataFrame]:
    """Every prediction row, and every training row with a gap."""
    inputs, count = store.inputs, len(store.inputs.responses)
    complete = np.ones(inputs.rows, dtype=bool)
    for response in range(count):
        complete &= ~np.isnan(inputs.labels(np.array([response]))[0])
    rows = np.flatnonzero(~complete | ~inputs.training)
    # Labels on a prediction row are evidence for the fill stage, unless that leaves nothing to predict.
    informed = inputs.training | (store.settings.fill & ~complete)
    lines = (
        _stored_cells(store, response, informed)[:, rows] for response in range(count if len(rows) else 0)
    )
    extrapolating = farthest(inputs.views, inputs.rows) > 1
    for span, values in _transposed(lines, 3 * count, len(rows)):
        yield _predictions(inputs.schema, inputs.keys[rows[span]].tolist(), values, extrapolating[rows[span]])


def _stored_cells(store: Store, response: int, informed: Mask) -> Floats:
    inputs, only = store.inputs, np.array([response])
    pair = np.full((2, inputs.rows), np.nan)
    if (iteration := store.stitch().get(response)) is None:
        pair[0] = inputs.constant(response)
    else:
        result = store.iteration(iteration).result(response, Result)
        pair[:] = result.values(inputs.views, inputs.rows), result.half_widths(inputs.views, inputs.rows)
        if store.settings.fill:
            stage = store.fill(store.last_iteration)
            filled = np.concatenate([stage.lines("prediction", only), stage.lines("half_width", only)])
            pair = np.where(np.isnan(filled[0]), pair, filled)
    cells = with_interval(store, pair[:1], pair[1:], [response])
    return _pass_through(cells, np.where(informed, inputs.labels(only), np.nan), inputs.censored(only))[:, 0]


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
            pd.DataFrame(view.features, view.rows, copy=False).reindex(wanted[span]) for view in inputs.views
        ]
        yield _keyed(schema, inputs.keys[wanted[span]].tolist(), np.hstack(parts), names)
