"""Sums of how a run's predictions met new labels, kept a chunk of rows at a time."""

from collections import defaultdict

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.decisions.known_samples import KnownSamples
from ssel_dask.decisions.repeats import Repeats
from ssel_dask.decisions.suspects import Listing, Suspects
from ssel_dask.labels import Labels
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.prediction import Prediction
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
        known = store.derived(KnownSamples).training_rows(rows)
        new, old = np.flatnonzero(known >= 0), known[known >= 0]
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
            predicted, (noise, widening) = np.full(given.shape, np.nan), np.ones((2, *given.shape))
            for line in np.flatnonzero(given.measured.any(axis=1)):
                predicted[line], widening[line] = self._add(
                    int(responses[line]), given[line], fresh[line], chain, fill
                )
                noise[line] = chain.models(int(responses[line])).noise
            predicted[:, new] = store.stitched_predictions(responses)[:, old]
            cells = suspects.cells(responses, given, predicted, keys, noise, widening)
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
        parts |= {
            "covered": covered,
            "score": scores,
            "score_square": scores**2,
            "far": np.abs(scores) == LARGEST_SCORE,
        }
        parts["capped"] = np.minimum(errors**2 / np.maximum(expected[scored], 1e-300), LARGEST_SCORE**2)
        if fill:
            errors, covered = self._errors(fill.prediction(response), labels, scored)
            parts |= {"fill_square": errors**2, "fill_covered": covered}
        for name, values in parts.items():
            self.sums[name][response] += values.sum()
        usual = self.store.iteration(self.store.stitch()[response]).outcomes[response].rmse
        return found.values, np.fmax(np.sqrt(expected) / (usual or np.inf), 1)

    def _errors(self, found: Prediction, labels: Labels, scored: Mask) -> tuple[Floats, Mask]:
        labels, (low, high) = (
            labels[scored],
            found.distribution[scored].quantile([self._tail, 1 - self._tail]).T,
        )
        return labels.errors(found.values[scored]), labels.reached(low, high)
