"""Samples on which something may be measured: the run's own, or new rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints, Mask
from ssel_dask.decisions.recipes import own_recipes
from ssel_dask.labels import LabelRecords
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store

_ROWS_AT_ONCE = 10_000


class CandidateRows(NamedTuple):
    """Some samples. Their forecast passes every measured value through."""

    keys: Sequence[str]
    forecast: Forecast
    rows: Ints
    """Those that may be suggested."""
    recipes: pd.DataFrame
    exists: Mask
    """Those that came with measured values."""


class _AsMeasured(OwnRows):
    @cached_property
    def records(self) -> LabelRecords:
        """Also those of prediction rows that the run only predicts: nobody should pay for them again."""
        return self.store.inputs.records.take(self.rows)


def own_candidates(store: Store, responses: Ints, rows: Ints, trust: bool) -> Iterator[CandidateRows]:
    """Those of some rows that lack any of these responses.

    A prediction row with a training row's key is that sample again, and so no candidate.
    """
    inputs, records = store.inputs, store.inputs.records
    counts = np.bincount(records.rows[np.isin(records.responses, responses)], minlength=inputs.rows)
    distinct = inputs.training | ~pd.Index(inputs.keys).isin(inputs.keys[inputs.training])
    rows = rows[(distinct & (counts < len(responses)))[rows]]
    for part, forecast in own_forecasts(store, rows, trust):
        recipes, exists = own_recipes(store, part), records.row_counts[part] > 0
        yield CandidateRows(inputs.keys[part].tolist(), forecast, np.arange(len(part)), recipes, exists)


def own_forecasts(store: Store, rows: Ints, trust: bool) -> Iterator[tuple[Ints, Forecast]]:
    """These rows of the run's table, a chunk at a time."""
    question = Question(fill=store.settings.fill)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        yield part, Forecast(_AsMeasured(store, store.last_iteration, part, trust), question)
