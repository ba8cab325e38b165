"""Gradient boosting with LightGBM."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Problem
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.tree_packing import lightgbm_nodes, pack


class Boosting(BuiltIn):
    def solve(self, problem: Problem, tunings: Sequence[Any]) -> Fit:
        import lightgbm

        z = problem.scaler.with_gaps(problem.sample.x).astype(np.float32)
        settings = {
            "num_threads": 1,
            "verbosity": -1,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "num_leaves": 8,
            "min_data_in_leaf": 4,
            "min_data_in_bin": 1,
            "max_bin": 63,
            "feature_fraction": 0.5,
            "seed": problem.sample.seed % 2**31,
        }
        booster = lightgbm.Booster(settings, lightgbm.Dataset(z, problem.y, params=settings))
        for _ in range(100):
            booster.update()
        nodes = lightgbm_nodes(booster.model_to_string())
        model = pack(nodes, problem.scaler, problem.spread, problem.centre)
        return Fit(model, problem.per_input(booster.feature_importance("gain")))
