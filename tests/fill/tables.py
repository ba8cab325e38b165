"""A table whose responses share a part that the features do not show, and a chain that knows the rest."""

from dataclasses import dataclass, replace

import numpy as np
from ssel_dask.stack.inputs import Target, TrainingView

from ssel_dask.stages.fill import Evidence, fit_fill

OPEN = (-np.inf, np.inf)


@dataclass(frozen=True)
class Table:
    view: TrainingView
    evidence: Evidence
    truth: np.ndarray

    @property
    def target(self):
        return Target("y", np.where(self.view.training, self.truth, np.nan))

    @property
    def new(self):
        return self.evidence.take(np.flatnonzero(~self.view.training))

    @property
    def new_truth(self):
        return self.truth[~self.view.training]

    def fit(self, **target):
        return fit_fill(replace(self.target, **target), self.view, self.evidence, seed=0)


def table(rows=150, new=600, others=8, shared=1.0, noise=0.3, gaps=0.0, seed=0, exponential=False):
    random = np.random.default_rng(seed)
    count = rows + new
    features = random.standard_normal((count, 2))
    predicted = features @ random.standard_normal((2, others + 1)) / 2
    hidden = shared * random.standard_normal((count, 1)) * random.choice([-1, 1], others + 1)
    values = predicted + hidden + noise * random.standard_normal(predicted.shape)
    half_width = np.full(count, 1.645 * np.hypot(shared, noise))
    if exponential:
        values, predicted = np.exp(values), np.exp(predicted + (shared**2 + noise**2) / 2)
        half_width = half_width * predicted[:, 0]
    measured = np.where(random.random((count, others)) < gaps, np.nan, values[:, 1:])
    folds = np.where(np.arange(count) < rows, np.arange(count) % 3, -1)
    return Table(
        TrainingView(np.arange(count), features, np.zeros(count), "main", folds, None),
        Evidence(features, predicted[:, 0], half_width, predicted[:, 1:], measured, np.zeros(others, bool)),
        values[:, 0],
    )


def keeping(evidence, count, seed=0):
    """The evidence with only ``count`` responses left on each row."""
    places = np.random.default_rng(seed).random(evidence.measured.shape).argsort(axis=1)
    return replace(evidence, measured=np.where(places < count, evidence.measured, np.nan))
