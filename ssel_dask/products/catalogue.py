"""Every file that a run can have beside its store, and which of them it gets."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import PurePosixPath

import pandas as pd

from ssel_dask.decisions.suspects import suspects_table
from ssel_dask.errors import InputError, nearest
from ssel_dask.products import wide
from ssel_dask.products.by_rows import BY_ROWS, block_frames, row_blocks
from ssel_dask.products.keyed import with_key
from ssel_dask.products.problems import problems_table
from ssel_dask.products.stitched import LONG_PRODUCTS, long_batches
from ssel_dask.products.summaries import convergence_table, stitch_table
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.store import Store
from ssel_dask.store.importance import importance_partitions
from ssel_dask.threads import one_blas_thread

REPORT = "report.html"


def own_suspects(store: Store, find: Callable[[Store], pd.DataFrame] = suspects_table) -> pd.DataFrame:
    """Found once, since the report reads them too."""
    return store.cache.get(
        ("suspects", store.last_iteration), lambda: (found := find(store), 200 * len(found))
    )


TABLES: dict[str, Callable[[Store], Iterable[pd.DataFrame]]] = {
    "predictions": wide.stored_predictions,
    "stitch": lambda store: [stitch_table(store)],
    "verdicts": lambda store: [verdict_table(store)],
    "suspects": lambda store: [with_key(store.inputs.schema, own_suspects(store))],
    "problems": lambda store: [problems_table(store)],
    "convergence": lambda store: [convergence_table(store)],
    "importance": lambda store: importance_partitions(store, range(store.last_iteration + 1)),
    "Y": wide.training_deliveries,
    "X": lambda store: wide.features(store, training=True),
    "Xo": lambda store: wide.features(store, training=False),
}
"""Those that are not among the `LONG_PRODUCTS`."""

_SMALL_TABLES_FILES = (*(f"{name}.csv" for name in (*TABLES, *LONG_PRODUCTS)), REPORT)
MEASURED_CELLS = "residuals_oof.parquet"
PRODUCT_FILES = (*_SMALL_TABLES_FILES, MEASURED_CELLS)

MEMBERS_PREDICTIONS = "response_long.csv"
DENSE_FILES = ("predictions.csv", "Yo.csv", "Y.csv", "X.csv", "Xo.csv")
"""They grow with rows times responses or features, so a large table gets them only on request."""

DEFAULT, NONE = "default", "none"


def product_name(file: str) -> str:
    return PurePosixPath(file).stem


def product_choice(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The files that ``products`` names. `DEFAULT` stays among them, since it depends on the table."""
    entries = [DEFAULT] if given is None else [given] if isinstance(given, str) else given
    known = {product_name(file): file for file in _SMALL_TABLES_FILES}
    known |= {name: name for name in (*PRODUCT_FILES, DEFAULT)}
    names = [name.strip() for entry in entries for name in str(entry).split(",")]
    for name in names:
        if name not in known and names != [NONE]:
            raise InputError(
                f"There is no product {name!r}.{nearest(name, known)} Give {NONE} alone, or some of "
                f"{DEFAULT}, {', '.join(map(product_name, _SMALL_TABLES_FILES))}, {MEASURED_CELLS}."
            )
    return tuple(known[name] for name in names if name != NONE)


def chosen_files(is_large: bool, choice: Sequence[str]) -> list[str]:
    chosen = set(choice)
    if DEFAULT in chosen and is_large:
        chosen |= set(PRODUCT_FILES) - {*DENSE_FILES, MEMBERS_PREDICTIONS, "residuals_oof.csv"}
    elif DEFAULT in chosen:
        chosen |= set(_SMALL_TABLES_FILES)
    if is_large and MEMBERS_PREDICTIONS in chosen:
        raise InputError(
            "A large table's fit does not keep each learner's predictions, so there is no response_long. "
            "The products predictions and Yo have the ensemble's."
        )
    return [file for file in PRODUCT_FILES if file in chosen]


@one_blas_thread()
def product_table(store: Store, name: str, trust: bool = False) -> pd.DataFrame:
    """A whole product, in memory."""
    if store.inputs.is_large and name in BY_ROWS:
        blocks = (block_frames(store, name, rows, trust) for rows in row_blocks(store, name))
        return pd.concat(chain.from_iterable(blocks), ignore_index=True)
    if name in LONG_PRODUCTS:
        return pd.concat((batch for _, batch in long_batches(store, [name])), ignore_index=True)
    return pd.concat(TABLES[name](store), ignore_index=True)
