"""The rows that ``suggest`` chooses among: the run's own, a table's, or drawn recipes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.api.fitted import FittedRun
from ssel_dask.arrays import Ints, Mask
from ssel_dask.decisions.candidates import CandidateRows, own_candidates
from ssel_dask.decisions.known_samples import KnownSamples, Repeats, row_digests
from ssel_dask.decisions.recipes import CATEGORY, features_of, new_key
from ssel_dask.errors import InputError
from ssel_dask.events import Listener, Notice
from ssel_dask.options import Columns
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.tables import NewRows, Tables


def own_gaps(run: FittedRun, listener: Listener) -> Iterator[CandidateRows]:
    """Predicting every gap of a large table would cost far more than its fit did."""
    store, inputs = run.store, run.store.inputs
    if inputs.is_large:
        among = f"{len(inputs.probe):,} evenly spaced rows of the {inputs.rows:,}"
        listener(Notice(f"Choosing among {among}. To choose among others, give them as a table."))
    return own_candidates(store, np.array(store.fitted), inputs.probe, run._trust)


class CandidateReader:
    """With ``as_recipes``, a row without values stands for any sample that has its features."""

    def __init__(self, run: FittedRun, as_recipes: bool) -> None:
        self._run, self._as_recipes, self._schema = run, as_recipes, run.store.inputs.schema
        self._categories = {
            name: each for name, each in features_of(run.store).items() if each.kind == CATEGORY
        }
        self._seen: set[tuple[Any, ...]] = set()

    def listed(
        self, table: Tables, join: Any, on: Columns | None, listener: Listener
    ) -> Iterator[CandidateRows]:
        repeats = Repeats()
        for rows, _ in self._run.forecasts(table, Question(), join, on, listener):
            assert rows.labels is not None
            again, earlier = repeats.add(rows)
            # The first row alone would have these values bought again.
            for row in np.flatnonzero(again & (rows.labels.measured & ~earlier).any(axis=1))[:1]:
                raise InputError(
                    f"The key {rows.keys[row]!r} is repeated, with values that its first row lacks. "
                    "Put each sample's values in one row, or give different samples their own keys."
                )
            yield self._candidates(rows, self._keys(rows), again)
        repeats.report(listener)

    def drawn(self, recipes: pd.DataFrame) -> Iterator[CandidateRows]:
        """They are read as any table is, and keyed by their index."""
        schema, keys, table = self._schema, iter(recipes.index), recipes.reset_index(drop=True)
        tables = {
            name: table[each.features] for name, each in zip(schema.datasets, schema.encodings, strict=True)
        }
        for rows, _ in self._run.forecasts(tables, Question(), listener=lambda _: None):
            count = len(rows.keys)
            yield self._candidates(
                replace(rows, keyed=None), list(islice(keys, count)), np.zeros(count, bool)
            )

    def _keys(self, rows: NewRows) -> list[str]:
        """In the next fit, a bare row number could be taken for a training sample's key."""
        keys = list(rows.keys)
        if self._as_recipes and not self._schema.numbered:
            digests = row_digests(rows).tolist()
            for row in np.setdiff1d(np.arange(len(keys)), rows.keyed_rows).tolist():
                keys[row] = new_key(self._schema, f"{digests[row] >> 32:08x}-{keys[row]}".removesuffix("-"))
        return keys

    def _candidates(self, rows: NewRows, keys: list[str], again: Mask) -> CandidateRows:
        assert rows.labels is not None and rows.given is not None
        run, recipes, exists = (
            self._run,
            rows.given.reset_index(drop=True),
            rows.labels.measured.sum(axis=1) > 0,
        )
        if self._as_recipes:
            again = again | self._repeated_recipes(
                rows, np.setdiff1d(np.flatnonzero(~exists), rows.keyed_rows)
            )
        rows = replace(rows, labels=run.store.derived(KnownSamples).with_known_values(rows, self._as_recipes))
        question = Question(fill=run.settings.fill)
        # A measured value counts even in a run that cannot fill from it.
        forecast = Forecast(run.replay(question).forecast(rows, Question(fill=True)).rows, question)
        return CandidateRows(keys, forecast, np.flatnonzero(~again), recipes, exists)

    def _repeated_recipes(self, rows: NewRows, among: Ints) -> Mask:
        """Such as another spelling of a molecule. Rare categories share a column, and differ by name."""
        assert rows.given is not None
        levels = (each.read(rows.given[name]).fillna("") for name, each in self._categories.items())
        recipes, again = (
            list(zip(row_digests(rows).tolist(), *levels, strict=True)),
            np.zeros(len(rows.keys), bool),
        )
        for row in among.tolist():
            again[row] = recipes[row] in self._seen
            self._seen.add(recipes[row])
        return again
