"""New rows. Only the responses that are asked for, and those that they read, are predicted."""

from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import FeatureMatrix
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.predict.duplicates import DuplicateLookup
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows, Rows
from ssel_dask.predict.walk import Walk
from ssel_dask.stack.datasets import DatasetRows
from ssel_dask.stack.estimates import Estimates
from ssel_dask.store import Store
from ssel_dask.tables import NewRows


class ReplayedRows(Rows):
    """A training row that is given again, with its values, is answered as it is in the table."""

    def __init__(
        self, store: Store, last_iteration: int, rows: NewRows, trust: bool, question: Question
    ) -> None:
        super().__init__(store, last_iteration)
        self.count = len(rows.keys)
        self.datasets = [
            DatasetRows(present, x if stored.is_sparse is None else FeatureMatrix.of(x, stored.is_sparse))
            for (present, x), stored in zip(rows.features, store.inputs.manifest.datasets, strict=True)
        ]
        self._labels = rows.labels if question.fill else None
        self._trust, self._recall = trust, not question.hide_each and self._labels is not None
        self._walk = Walk(store, self.datasets, self.count, trust=trust, expected=question.responses)
        self._chains: dict[int, dict[int, Estimates]] = {}

    @cached_property
    def records(self) -> LabelRecords:
        if self._labels is not None:
            return LabelRecords.from_dense(self._labels)
        none = np.empty(0, int)
        return LabelRecords(
            none, none, Labels.exactly(np.empty(0)), (self.count, len(self.store.inputs.responses))
        )

    def chain(self, response: int) -> dict[int, Estimates]:
        if response not in self._chains:
            found = self._walk.estimates(self.store.stitch(self.last)[response], response)
            self._chains[response] = {d: self._with_recalled(response, d, each) for d, each in found.items()}
        return self._chains[response]

    def deliveries(self, response: int, level: float) -> Floats:
        return self._walk.deliveries(self.store.stitch(self.last)[response], response, level)

    def folds(self, dataset: int) -> Ints:
        """A training row that is given again has its own fold, and any other -1."""
        folds, (new, old) = np.full(len(self.datasets[dataset].rows), -1), self._matches[dataset]
        if len(new):
            folds[new] = self.store.inputs.datasets[dataset].folds[old]
        return folds

    @cached_property
    def _matches(self) -> list[tuple[Ints, Ints]]:
        """For each dataset: rows among these, and the same rows in the stored dataset."""
        if not self._recall:
            return [(np.empty(0, int), np.empty(0, int))] * len(self.datasets)
        lookup, responses = (
            self.store.derived(DuplicateLookup, self.last),
            np.flatnonzero(self.records.counts),
        )
        measured = self.measured(responses).T
        return [
            lookup.matches(index, rows.features, responses, measured[rows.rows])
            for index, rows in enumerate(self.datasets)
        ]

    @cached_property
    def _recalled(self) -> OwnRows:
        pairs = zip(self.store.inputs.datasets, self._matches, strict=True)
        rows = np.unique(np.concatenate([dataset.rows[old] for dataset, (_, old) in pairs]))
        return OwnRows(self.store, self.last, rows, self._trust)

    def _with_recalled(self, response: int, dataset: int, estimates: Estimates) -> Estimates:
        new, old = self._matches[dataset]
        if not len(new):
            return estimates
        own, order = self._recalled, np.arange(len(estimates.values))
        order[new] = len(order) + np.searchsorted(own.datasets[dataset].positions, old)
        return Estimates.concatenated([estimates, own.chain(response)[dataset]])[order]
