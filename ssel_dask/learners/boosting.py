"""Gradient boosting with LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.protocol import Sample
from ssel_dask.learners.tree_packing import LIGHTEST_LEAF, lightgbm_nodes, pack

# With fewer rows, holding some out to stop on costs more accuracy than stopping gains.
MANY_ROWS = 2_000
# Rounds times the learning rate. Models with the same product are alike, whatever their rate.
_USUAL_LENGTH, _LONGEST, _PATIENCE = 12.0, 48.0, 4.0
_FOLD_RATE, _FINAL_RATE = 0.2, 0.12
# Huber's loss caps the gradients, so it bears longer steps.
_ROBUST_FOLD_RATE = 0.4
# Binning a column costs as much as using it in every round. Few rows cannot vouch for many anyway.
_FEWEST_SCREENED = 100
# A model that leaves this little of the labels' variance is fitting signal, not noise.
_NOISE_FREE = 0.01


@dataclass(frozen=True)
class Boosting(BuiltIn):
    robust: bool = False
    """Huber's loss, so that a few extreme labels cannot take all the splits."""

    def solve(self, data: Standardised, tunings: Sequence[float]) -> Fit:
        import lightgbm

        data = data.screened(max(_FEWEST_SCREENED, len(data.y) // 2))
        z, y = data.scaler.with_gaps(data.sample.x).astype(np.float32), data.y
        rate = _FINAL_RATE if tunings else _ROBUST_FOLD_RATE if self.robust else _FOLD_RATE
        settings = _settings(len(z), z.shape[1], data.sample.seed) | {"learning_rate": rate}
        if self.robust:
            settings |= {"objective": "huber", "alpha": 0.5}
        if data.weights is not None:
            settings["min_sum_hessian_in_leaf"] = LIGHTEST_LEAF * settings["min_data_in_leaf"]
        if tunings or len(y) < MANY_ROWS:
            booster = lightgbm.Booster(settings, lightgbm.Dataset(z, y, weight=data.weights, params=settings))
            rounds = _boost(booster, float(np.mean(tunings or [_USUAL_LENGTH])) / rate)
            if not tunings and len(y) >= 30 * z.shape[1] and _leaves_no_noise(booster, z, data):
                rounds += _boost(booster, _LONGEST / rate - rounds)
        else:
            booster = _boosted_while_it_helps(settings, z, data, _tenth(data.sample))
            rounds = booster.best_iteration
        nodes = lightgbm_nodes(booster.model_to_string(num_iteration=rounds))
        model = pack(nodes, data.scaler, data.spread, data.centre)
        return Fit(model, data.per_input(booster.feature_importance("gain", rounds)), tuning=rounds * rate)


def _settings(rows: int, columns: int, seed: int) -> dict[str, Any]:
    many = rows >= MANY_ROWS
    return {
        "num_leaves": int(np.clip(np.sqrt(rows) / 3, 8, 48)),
        "min_data_in_leaf": 10 if many else min(4, max(1, rows // 4)),
        "min_data_in_bin": 1,
        "max_bin": 255 if many else 63,
        "feature_fraction": min(0.5 if columns > 3 else 1.0, 60 / columns),
        "metric": "l2",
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


def _boost(booster: Any, rounds: float) -> int:
    for _ in range(round(rounds)):
        booster.update()
    return round(rounds)


def _leaves_no_noise(booster: Any, z: Floats, data: Standardised) -> bool:
    errors = data.y - booster.predict(z, num_threads=1)
    return bool(np.average(errors**2, weights=data.weights) < _NOISE_FREE)


def _boosted_while_it_helps(settings: dict[str, Any], z: Floats, data: Standardised, held_out: Mask) -> Any:
    import lightgbm

    rate = settings["learning_rate"]
    y, weights = data.y, np.ones(len(z)) if data.weights is None else data.weights
    training = lightgbm.Dataset(z[~held_out], y[~held_out], weight=weights[~held_out])
    return lightgbm.train(
        settings,
        training,
        num_boost_round=round(_LONGEST / rate),
        valid_sets=[training.create_valid(z[held_out], y[held_out], weight=weights[held_out])],
        callbacks=[lightgbm.early_stopping(round(_PATIENCE / rate), verbose=False)],
        keep_training_booster=True,
    )
