"""Extremely randomised trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Problem
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.tree_packing import pack, sklearn_nodes


class ExtraTrees(BuiltIn):
    def solve(self, problem: Problem, tunings: Sequence[Any]) -> Fit:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        z = np.asfortranarray(problem.scaler.filled(problem.sample.x), dtype=np.float32)
        count = 80 if tunings else 32
        random = np.random.RandomState(np.random.MT19937(problem.sample.seed))
        grower = ExtraTreeRegressor(
            max_features=0.5, min_samples_split=max(3, len(z) // 300), random_state=random
        )
        # The forest class spends longer on checks and clones than on growing small trees.
        with config_context(skip_parameter_validation=True):
            trees = [grower.fit(z, problem.y, check_input=False).tree_ for _ in range(count)]
        importance = np.mean([tree.compute_feature_importances() for tree in trees], axis=0)
        model = pack(sklearn_nodes(trees), problem.scaler, problem.spread / count, problem.centre)
        return Fit(model, problem.per_input(importance), tuning=count)
