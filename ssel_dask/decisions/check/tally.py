"""Sums of how a run's predictions met new labels, kept a chunk of rows at a time."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.repeats import Repeats
from ssel_dask.decisions.suspects import Listing, Suspects
from ssel_dask.labels import Labels
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.prediction import Prediction
from ssel_dask.predict.recall import Recall
from ssel_dask.store import Store
from ssel_dask.tables import NewRows

LARGEST_SCORE = 3.0
"""A wild value counts as one that comes once in some hundreds, so that it cannot decide a verdict."""


class Tally:
    def __init__(self, store: Store, level: float) -> None:
        self.store, self._tail = store, (1 - level) / 2
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros(len(store.inputs.responses)))
        self.suspects = Listing(store)
        self.repeats = Repeats()
        self.fitted = 0
        """How many values were left out, because the run was fitted on them."""
        self.changed = 0
        """How many of those are not what the run was given under their key."""

    def add(self, rows: NewRows, chain: Forecast, fill: Forecast | None) -> None:
        """Both forecasts hide each label."""
        assert rows.labels is not None
        store, labels, keys = self.store, rows.labels.T, np.array(rows.keys, object)
        new, old = self._training_rows(rows, labels, keys)
        suspects, earlier = store.derived(Suspects), self.repeats.add(rows)[1].T
        is_keyed = np.isin(new, rows.keyed_rows)
        for responses in suspects.sets:
            given, trained = labels[responses], store.inputs.labels(responses)[:, old]
            fresh = given.measured & ~earlier[responses]
            fitted = fresh[:, new] & trained.measured
            same = np.isclose(given[:, new].stated, trained.stated, atol=0, equal_nan=True)
            self.fitted += int(fitted.sum())
            self.changed += int((fitted & ~same & is_keyed).sum())
            fresh[:, new] &= ~fitted
            predicted, widening = np.full(given.shape, np.nan), np.ones(given.shape)
            for line in np.flatnonzero(given.measured.any(axis=1)):
                predicted[line], widening[line] = self._add(
                    int(responses[line]), given[line], fresh[line], chain, fill
                )
            predicted[:, new] = store.stitched_predictions(responses)[:, old]
            cells = suspects.cells(responses, given, predicted, keys, widening)
            self.suspects.add(responses, suspects.screen(responses), cells, fresh)

    def _add(
        self, response: int, labels: Labels, fresh: Mask, chain: Forecast, fill: Forecast | None
    ) -> tuple[Floats, Floats]:
        """Returns the predictions, and the error to expect of them over that on the training rows."""
        found, expected = chain.prediction(response), chain.models(response).squared_errors
        scored = fresh & ~np.isnan(found.values)
        errors, covered = self._errors(found, labels, scored)
        scores = found.distribution[scored].normal_scores(labels[scored]).clip(-LARGEST_SCORE, LARGEST_SCORE)
        parts = {"n": scored, "error": errors, "square": errors**2, "expected": expected[scored]}
        parts |= {"covered": covered, "score": scores, "score_square": scores**2}
        if fill:
            errors, covered = self._errors(fill.prediction(response), labels, scored)
            parts |= {"fill_square": errors**2, "fill_covered": covered}
        for name, values in parts.items():
            self.sums[name][response] += values.sum()
        usual = self.store.iteration(self.store.stitch()[response]).outcomes[response].rmse
        return found.values, np.fmax(np.sqrt(expected) / (usual or np.inf), 1)

    def _errors(self, found: Prediction, labels: Labels, scored: Mask) -> tuple[Floats, Mask]:
        """An interval covers a censored label if it reaches the right side of the limit."""
        labels, (low, high) = (
            labels[scored],
            found.distribution[scored].quantile([self._tail, 1 - self._tail]).T,
        )
        return labels.errors(found.values[scored]), (labels.upper >= low) & (labels.lower <= high)

    def _training_rows(self, rows: NewRows, labels: Labels, keys: np.ndarray) -> tuple[Ints, Ints]:
        """Those that are given again: their places here, and in the run's table."""
        keyed = rows.keyed_rows
        found = np.full(len(keys), -1) if len(keyed) == len(keys) else self._alike(rows, labels, keys)
        found[keyed] = [self._row_of.get(key, -1) for key in keys[keyed]]
        return np.flatnonzero(found >= 0), found[found >= 0]

    @cached_property
    def _row_of(self) -> dict[str, int]:
        inputs = self.store.inputs
        return {inputs.keys[row]: int(row) for row in np.flatnonzero(inputs.training)}

    def _alike(self, rows: NewRows, labels: Labels, keys: np.ndarray) -> Ints:
        """For want of keys: the training row with each row's features and values, or -1."""
        inputs, recall = self.store.inputs, self.store.derived(Recall)
        measured = inputs.stand_ins(labels[recall.responses], recall.responses).T
        found = np.full(len(keys), -1)
        for dataset, (places, features) in enumerate(rows.features):
            if len(places):
                new, old = recall.matches(dataset, features, measured[places])
                new, own = places[new], inputs.datasets[dataset].rows[old]
                # Where many samples look alike, a new one may well equal an old one.
                same = self._unique[dataset][old] | (keys[new] == inputs.keys[own])
                found[new[same]] = own[same]
        return found

    @cached_property
    def _unique(self) -> list[Mask]:
        """For each dataset: the rows whose features no other training row has."""
        hashes = (
            pd.util.hash_pandas_object(
                pd.DataFrame(each.features).assign(training=each.training), index=False
            )
            for each in self.store.inputs.datasets
        )
        return [~each.duplicated(keep=False).to_numpy() for each in hashes]
