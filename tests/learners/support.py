"""Tables to learn from, and the engine's way of fitting a learner."""

import numpy as np

from ssel_dask.features import ColumnKind
from ssel_dask.learners import Sample


def sample_of(x, y, groups=None, seed=0, **more):
    folds = (np.arange(len(y)) if groups is None else groups) % 5
    return Sample(np.asarray(x, float), np.asarray(y, float), folds, groups, seed, **more)


def cross_fit(learner, x, y):
    """Out-of-fold predictions and the refitted model."""
    whole = sample_of(x, y)
    oof, models = np.empty(len(y)), []
    for fold in np.unique(whole.folds):
        held = whole.folds == fold
        models.append(learner.fit(sample_of(x[~held], y[~held], seed=int(fold))))
        oof[held] = models[-1].predict(x[held])
    return oof, learner.refit(whole, models)


def curved(rows, columns=5, noise=0.1, seed=0):
    """Only the first two columns matter."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, columns))
    return x, 2 * x[:, 0] + np.sin(3 * x[:, 1]) + random.normal(0, noise, rows)


def relative_error(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2)) / y.std()


def molecules(rows):
    """Analogues in 15 series, and two descriptors. The label follows the series and a descriptor."""
    random = np.random.default_rng(0)
    series = random.integers(15, size=rows)
    counts = random.poisson(0.15, (15, 200))[series] + random.poisson(0.03, (rows, 200))
    descriptors = random.normal(size=(rows, 2))
    y = random.normal(size=15)[series] + np.tanh(descriptors[:, 0]) + random.normal(0, 0.1, rows)
    return (
        np.hstack([descriptors, counts]),
        y,
        np.repeat([ColumnKind.NUMBER, ColumnKind.FINGERPRINT], [2, 200]),
    )
