"""Every file that a run writes beside its store."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

import pandas as pd

from ssel_dask.decisions.suspects import Suspects
from ssel_dask.products import wide
from ssel_dask.products.csv_writer import CsvWriter, write_frames
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.products.problems import problems_table
from ssel_dask.products.stitched import LONG_PRODUCTS, long_batches
from ssel_dask.products.summaries import convergence_table, stitch_table
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.store import Store
from ssel_dask.store.importance import importance_partitions
from ssel_dask.threads import one_blas_thread

REPORT = "report.html"

_OTHER_PRODUCTS: dict[str, Callable[[Store], Iterable[pd.DataFrame]]] = {
    "predictions": wide.stored_predictions,
    "stitch": lambda store: [stitch_table(store)],
    "verdicts": lambda store: [verdict_table(store)],
    "suspects": lambda store: [with_key(store.inputs.schema, store.derived(Suspects).own.table(KEY))],
    "problems": lambda store: [problems_table(store)],
    "convergence": lambda store: [convergence_table(store)],
    "importance": lambda store: importance_partitions(store, range(store.last_iteration + 1)),
    "Y": wide.training_deliveries,
    "X": lambda store: wide.features(store, training=True),
    "Xo": lambda store: wide.features(store, training=False),
}

PRODUCT_FILES = (*(f"{name}.csv" for name in (*_OTHER_PRODUCTS, *LONG_PRODUCTS)), REPORT)


@one_blas_thread()
def product_table(store: Store, name: str) -> pd.DataFrame:
    """A whole product, in memory."""
    if name in LONG_PRODUCTS:
        return pd.concat((batch for _, batch in long_batches(store, [name])), ignore_index=True)
    return pd.concat(_OTHER_PRODUCTS[name](store), ignore_index=True)


def write_tables(store: Store) -> None:
    """In a stream: no product has to fit in memory."""
    for name, frames in _OTHER_PRODUCTS.items():
        write_frames(store.folder, f"{name}.csv", frames(store))
    with ExitStack() as stack:
        writers = {
            name: CsvWriter(stack.enter_context(store.folder.writing(f"{name}.csv")))
            for name in LONG_PRODUCTS
        }
        for name, batch in long_batches(store, LONG_PRODUCTS):
            writers[name].write(batch)
