"""A large table's dense products. Its fit did not predict most cells, so they are made a block at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.frames import frame
from ssel_dask.predict.replay import Replay
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products import wide
from ssel_dask.products.keyed import with_key
from ssel_dask.products.stitched import LONG_PRODUCTS
from ssel_dask.products.summaries import in_column_order
from ssel_dask.stack.datasets import first_available
from ssel_dask.stages.iteration.records import DELIVERY_LEVELS
from ssel_dask.store import Store


def row_blocks(store: Store, product: str) -> list[Ints]:
    rows, size = np.flatnonzero(BY_ROWS[product][0](store)), Replay(store, False).chunk_rows
    return np.split(rows, range(size, len(rows), size))


def block_frames(store: Store, product: str, rows: Ints, trust: bool) -> Iterator[pd.DataFrame]:
    return BY_ROWS[product][1](OwnRows(store, store.last_iteration, rows, trust))


def _deliveries(own: OwnRows, response: int) -> tuple[Floats, Floats]:
    """(rows, levels), and for each row the place among the response's fits of the one that gave them."""
    fits, estimates = own.store.stitched(response).datasets, own.chain(response)
    rows = [own.datasets[fit.dataset].rows for fit in fits]
    shifted = (estimates[fit.dataset].values[:, None] + np.array(fit.offsets) for fit in fits)
    values = first_available(own.count, zip(rows, shifted, strict=True), len(DELIVERY_LEVELS))
    places = first_available(own.count, ((each, np.array(place)) for place, each in enumerate(rows)))
    return values.clip(*own.store.inputs.bounds(response)), places


def _training_deliveries(own: OwnRows) -> Iterator[pd.DataFrame]:
    inputs, responses = own.store.inputs, in_column_order(own.store)
    values = np.column_stack([_deliveries(own, response)[0][:, 0] for response in responses])
    yield wide.keyed(inputs.schema, inputs.keys[own.rows], values, [inputs.responses[r] for r in responses])


def _prediction_deliveries(own: OwnRows) -> Iterator[pd.DataFrame]:
    inputs, parts = own.store.inputs, []
    for response in own.store.fitted if own.count else ():
        fits, (values, places) = own.store.stitched(response).datasets, _deliveries(own, response)
        rows = np.flatnonzero(~np.isnan(places))
        r2 = np.array([fit.score.r2 for fit in fits])[places[rows].astype(int)]
        names = np.array([inputs.schema.datasets[fit.dataset] for fit in fits], object)[
            places[rows].astype(int)
        ]
        parts += [
            (inputs.keys[own.rows[rows]], inputs.responses[response], level, values[rows, place], r2, names)
            for place, level in enumerate(DELIVERY_LEVELS)
        ]
    yield with_key(inputs.schema, frame(LONG_PRODUCTS["Yo"][1], parts))


BY_ROWS: dict[str, tuple[Callable[[Store], Mask], Callable[[OwnRows], Iterator[pd.DataFrame]]]] = {
    "predictions": (lambda store: store.derived(OwnRows).predicted, wide.predictions),
    "Y": (lambda store: store.inputs.training, _training_deliveries),
    "Yo": (lambda store: ~store.inputs.training, _prediction_deliveries),
}
"""Each product's rows, and its frames for some of them."""
