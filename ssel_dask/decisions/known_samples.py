"""Which new rows are samples that the run was trained on."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.recall import Recall
from ssel_dask.store import Store
from ssel_dask.tables import NewRows
from ssel_dask.tables.columns.keys import key_level, key_parts


class KnownSamples:
    """Get one from ``store.derived(KnownSamples)``."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        self._inputs, self._recall = store.inputs, store.derived(Recall, last_iteration)

    def training_rows(self, rows: NewRows) -> Ints:
        """Each row's place in the run's table, or -1. A key tells, however it is spelt."""
        keyed, found = rows.keyed_rows, self._alike(rows)
        # Under a key of its own, only a very copy is the same sample: a date may have been written anew.
        found[keyed] = np.where(self._same_features(rows, found), found, -1)[keyed]
        for row in keyed:
            if (key := rows.keys[row]) in self._row_of:
                found[row] = self._row_of[key]
            else:
                found[row] = self._row_like.get(self._level(key), found[row])
        return found

    def with_known_values(self, rows: NewRows) -> Labels:
        """The rows' labels, and what the run knows of those that have a training row's key and features."""
        assert rows.labels is not None
        found = self.training_rows(rows)
        new = np.flatnonzero(self._same_features(rows, found))
        lower, upper = rows.labels.lower.copy(), rows.labels.upper.copy()
        for block in self._inputs.blocks() if len(new) else ():
            known, cells = self._inputs.labels(block)[:, found[new]].T, np.ix_(new, block)
            gaps = np.isnan(lower[cells])
            lower[cells], upper[cells] = np.where(
                gaps, [known.lower, known.upper], [lower[cells], upper[cells]]
            )
        return Labels(lower, upper)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {self._inputs.keys[row]: int(row) for row in np.flatnonzero(self._inputs.training)}

    @cached_property
    def _row_like(self) -> dict[tuple[str, ...], int]:
        """Empty if the run's own keys tell such spellings apart, as a and A."""
        rows = {self._level(key): row for key, row in self._row_of.items()}
        return rows if len(rows) == len(self._row_of) else {}

    def _level(self, key: str) -> tuple[str, ...]:
        names = self._inputs.schema.key_names
        return tuple(map(key_level, key_parts(key, len(names)), names))

    def _alike(self, rows: NewRows) -> Ints:
        """The training row with each row's features and values, or -1."""
        assert rows.labels is not None
        inputs, responses, keys = self._inputs, self._recall.responses, np.array(rows.keys, object)
        measured = inputs.stand_ins(rows.labels.T[responses], responses).T
        found = np.full(len(keys), -1)
        for dataset, (places, features) in enumerate(rows.features):
            if len(places):
                new, old = self._recall.matches(dataset, features, measured[places])
                new, own = places[new], inputs.datasets[dataset].rows[old]
                # Where many samples look alike, a new one may well equal an old one.
                same = self._unique[dataset][old] | (keys[new] == inputs.keys[own])
                found[new[same]] = own[same]
        return found

    def _same_features(self, rows: NewRows, found: Ints) -> Mask:
        same = np.zeros(len(found), bool)
        for dataset, (places, features) in zip(self._inputs.datasets, rows.features, strict=True):
            new = np.flatnonzero(np.isin(found[places], dataset.rows))
            old = dataset.features[dataset.rows.searchsorted(found[places[new]])]
            same[places[new]] |= np.isclose(features[new], old, 1e-9, 0, equal_nan=True).all(axis=1)
        return same

    @cached_property
    def _unique(self) -> list[Mask]:
        """For each dataset: the rows whose features no other training row has."""
        hashes = (
            pd.util.hash_pandas_object(
                pd.DataFrame(each.features).assign(training=each.training), index=False
            )
            for each in self._inputs.datasets
        )
        return [~each.duplicated(keep=False).to_numpy() for each in hashes]
