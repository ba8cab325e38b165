"""Gradient boosting with LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.protocol import Sample
from ssel_dask.learners.tree_packing import lightgbm_nodes, pack

# With fewer rows, holding some out to stop on costs more accuracy than stopping gains.
MANY_ROWS = 2_000
_FIXED_ROUNDS = 150
_MOST_ROUNDS = 600
_ROUNDS_A_CHECK = 25
# A model that leaves this little of the labels' variance is fitting signal, not noise.
_NOISE_FREE = 0.01


@dataclass(frozen=True)
class Boosting(BuiltIn):
    robust: bool = False
    """Huber's loss, so that a few extreme labels cannot take all the splits."""

    def solve(self, data: Standardised, tunings: Sequence[int]) -> Fit:
        import lightgbm

        z, y = data.scaler.with_gaps(data.sample.x).astype(np.float32), data.y
        settings = _settings(len(z), z.shape[1], data.sample.seed)
        if self.robust:
            settings |= {"objective": "huber", "alpha": 0.5}
        held_out = np.zeros(len(y), bool) if tunings or len(y) < MANY_ROWS else _tenth(data.sample)
        training = lightgbm.Dataset(z[~held_out], y[~held_out], params=settings)
        booster = lightgbm.Booster(settings, training)
        if tunings:
            rounds = _boost(booster, round(np.mean(tunings)))
        elif held_out.any():
            rounds = _boost_while_it_helps(booster, z[held_out], y[held_out])
        else:
            rounds = _boost(booster, _FIXED_ROUNDS)
            if len(y) >= 30 * z.shape[1] and np.var(y - booster.predict(z, num_threads=1)) < _NOISE_FREE:
                rounds += _boost(booster, _MOST_ROUNDS - rounds)
        nodes = lightgbm_nodes(booster.model_to_string(num_iteration=rounds))
        model = pack(nodes, data.scaler, data.spread, data.centre)
        return Fit(model, data.per_input(booster.feature_importance("gain", rounds)), tuning=rounds)


def _settings(rows: int, columns: int, seed: int) -> dict[str, Any]:
    many = rows >= MANY_ROWS
    return {
        "learning_rate": 0.08,
        "num_leaves": int(np.clip(np.sqrt(rows) / 3, 8, 48)),
        "min_data_in_leaf": 10 if many else min(4, max(1, rows // 4)),
        "min_data_in_bin": 1,
        "max_bin": 255 if many else 63,
        "feature_fraction": min(0.5 if columns > 3 else 1.0, 60 / columns),
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
        "seed": seed % 2**31,
    }


def _tenth(sample: Sample) -> Mask:
    """About a tenth of the rows, in whole groups where there are enough groups."""
    random = np.random.default_rng(sample.seed)
    if sample.groups is not None:
        names, group = np.unique(sample.groups, return_inverse=True)
        rows = (random.permutation(len(names)) % 10 == 0)[group]
        if 0.03 < rows.mean() < 0.25:
            return rows
    return random.permutation(len(sample.y)) % 10 == 0


def _boost(booster: Any, rounds: int) -> int:
    for _ in range(rounds):
        booster.update()
    return rounds


def _boost_while_it_helps(booster: Any, z: Floats, y: Floats) -> int:
    """Boost until three checks in a row bring no gain on held-out rows. Gives the best count of rounds."""
    errors: list[float] = []
    while len(errors) * _ROUNDS_A_CHECK < _MOST_ROUNDS and (
        not errors or np.argmin(errors) >= len(errors) - 3
    ):
        done = booster.current_iteration()
        _boost(booster, _ROUNDS_A_CHECK)
        y = y - booster.predict(z, start_iteration=done, num_threads=1)
        errors.append(float(np.mean(y**2)))
    return (int(np.argmin(errors)) + 1) * _ROUNDS_A_CHECK
