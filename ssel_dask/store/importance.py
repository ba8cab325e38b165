"""The table that the gates read: a row for each companion of each cell."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ssel_dask.chain.plan import SUFFIX
from ssel_dask.frames import frame
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store.run_store import Store

_COLUMNS = (
    ("iteration", int),
    *((name, str) for name in ("feature", "response", "dataset", "method")),
    ("normImportance", float),
    ("shadowImportance", float),
)


def importance_frame(store: Store, iteration: int, results: Iterable[tuple[int, Result]]) -> pd.DataFrame:
    names, datasets = store.inputs.responses, store.inputs.schema.datasets
    parts = []
    for response, result in results:
        features = np.array([names[companion] + SUFFIX for companion in result.companions], dtype=object)
        parts += [
            (iteration, features, names[response], datasets[fit.dataset], c.method, c.normalised, c.shadow)
            for fit in result.datasets
            for c in fit.companion_importances
        ]
    return frame(_COLUMNS, parts)


def importance_partitions(store: Store, iterations: Iterable[int]) -> Iterator[pd.DataFrame]:
    """At least one frame, so that there are always columns."""
    yield importance_frame(store, 0, [])
    size = store.inputs.manifest.block
    for iteration in filter(None, iterations):
        stage = store.iteration(iteration)
        for start in range(0, len(store.fitted), size):
            responses = store.fitted[start : start + size]
            yield importance_frame(store, iteration, ((r, stage.result(r, Result)) for r in responses))
