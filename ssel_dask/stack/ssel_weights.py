"""ssel's two ways to weigh learners."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.stack.scores import Score

ENSEMBLE_NAMES = {"r2": "ensemble.R2", "rmse": "ensemble.RMSE", "stacked": "ensemble.stacked"}


def inverse_rmse_weights(scores: Sequence[Score]) -> Floats:
    errors = np.array([score.rmse for score in scores])
    return _normalised(errors.min(initial=np.inf) / errors if errors.all() else (errors == 0).astype(float))


def r2_weights(scores: Sequence[Score]) -> Floats:
    return _normalised(np.array([score.r2 for score in scores]))


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum() if weights.any() else np.ones(len(weights)) / len(weights)


SSEL_WEIGHTS = {"r2": r2_weights, "rmse": inverse_rmse_weights}
