"""Sums of how a run's predictions met new labels, kept a chunk of rows at a time."""

from collections import Counter, defaultdict

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.check.levels import level_statistics
from ssel_dask.decisions.known_samples import KnownSamples, Repeats
from ssel_dask.decisions.stated_errors import added_noise
from ssel_dask.decisions.suspects import NewSuspects
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.prediction import Prediction
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.store import Store
from ssel_dask.tables import NewRows

LARGEST_SCORE = 3.0
"""A wild value counts as one that comes once in some hundreds, so that it cannot decide a verdict."""
TOLERATED_SHIFT, TOLERATED_SPREAD = 0.25, 1.2
"""In deviations. With many rows any difference is certain, so only a larger one than these counts."""


class NewScores:
    def __init__(self, store: Store, level: float) -> None:
        self.store, self._tail = store, (1 - level) / 2
        self.sums: dict[str, Floats] = defaultdict(lambda: np.zeros(len(store.inputs.responses)))
        """The chain's, and with the prefix ``fill_`` those of fill."""
        self.group_sizes: dict[int, Counter[str]] = defaultdict(Counter)
        """By response, if the rows name their groups."""
        self.suspects, self.repeats = NewSuspects(store), Repeats()
        self.fitted = 0
        """How many values were left out, because the run was fitted on them."""
        self.changed = 0
        """How many of those are not what the run was given."""
        self.reused_keys = 0
        """How many rows have a training row's key, and yet are other samples."""
        self._random = np.random.default_rng(0)

    def add(self, rows: NewRows, chain: Forecast, fill: Forecast | None) -> None:
        """Both forecasts hide each label."""
        records = self._fresh(rows)
        for response in np.intersect1d(np.flatnonzero(records.counts), self.store.fitted).tolist():
            (own, labels), found = records.column(response), chain.prediction(response)
            scored = ~np.isnan(found.values[own])
            own, labels = own[scored], labels[scored]
            expected = chain.models(response).squared_errors[own]
            noise = added_noise(self.store, response, labels, expected)
            expected = expected + noise
            parts = self._parts(found, own, labels, noise) | {"n": scored, "expected": expected}
            parts["capped"] = np.minimum(parts["square"] / np.maximum(expected, 1e-300), LARGEST_SCORE**2)
            if fill:
                filled = self._parts(fill.prediction(response), own, labels, noise)
                parts |= {f"fill_{name}": values for name, values in filled.items()}
            for name, values in parts.items():
                self.sums[name][response] += values.sum()
            if rows.groups is not None:
                self.group_sizes[response].update(rows.groups[row] for row in own)
        self.suspects.add(records, np.array(rows.keys, object), chain, fill)

    def _fresh(self, rows: NewRows) -> LabelRecords:
        """The values that neither the run nor an earlier row had."""
        assert rows.labels is not None
        samples, trained = self.store.derived(KnownSamples), self.store.inputs.training_records
        known, fresh = samples.training_rows(rows), rows.labels.measured & ~self.repeats.add(rows)[1]
        self.reused_keys += int(((samples.by_key(rows) >= 0) & (known < 0)).sum())
        places, cells = trained.on_rows(known[known >= 0])
        where = np.flatnonzero(known >= 0)[places], trained.responses[cells]
        same = np.isclose(rows.labels[where].stated, trained.labels[cells].stated, atol=0)
        self.fitted += int(fresh[where].sum())
        self.changed += int((fresh[where] & ~same & np.isin(where[0], rows.keyed_rows)).sum())
        fresh[where] = False
        return LabelRecords.from_dense(rows.labels.only(fresh))

    def _parts(self, found: Prediction, rows: Ints, labels: Labels, noise: Floats) -> dict[str, Floats]:
        distribution, errors = found.distribution[rows], labels.errors(found.values[rows])
        place: Floats | float = 0.5
        of_levels = {}
        if isinstance(distribution, LevelDistribution):
            # A level spans a step of probability. Only a random place within it is uniform.
            place = self._random.random(len(rows))
            of_levels = level_statistics(distribution, labels, TOLERATED_SHIFT, TOLERATED_SPREAD)
        else:
            distribution = distribution.widened(noise, (-np.inf, np.inf))
        scores = distribution.normal_scores(labels, place).clip(-LARGEST_SCORE, LARGEST_SCORE)
        return of_levels | {
            "error": errors,
            "square": errors**2,
            "covered": labels.reached(*distribution.quantile([self._tail, 1 - self._tail]).T),
            "score": scores,
            "score_square": scores**2,
            "far": np.abs(scores) == LARGEST_SCORE,
        }
