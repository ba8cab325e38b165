"""Extremely randomised trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.tree_packing import LIGHTEST_LEAF, pack, sklearn_nodes

_FOLD_TREES, _FINAL_TREES = 16, 32
# These bound a tree's time and size on big tables.
_ROWS_A_TREE = 5_000
_MOST_CANDIDATES = 48
_ROWS_A_SPLIT = 500


class ExtraTrees(BuiltIn):
    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        z = data.scores.astype(np.float32)
        rows, columns = min(len(z), _ROWS_A_TREE), z.shape[1]
        random = np.random.RandomState(np.random.MT19937(data.sample.seed))
        grower = ExtraTreeRegressor(
            max_features=min(int(np.ceil(0.4 * columns)), _MOST_CANDIDATES),
            min_samples_split=2 + rows // _ROWS_A_SPLIT,
            # A leaf of light rows alone would give their labels full say.
            min_weight_fraction_leaf=0.0 if data.weights is None else LIGHTEST_LEAF / rows,
            random_state=random,
        )

        def grow() -> Any:
            drawn = slice(None) if rows == len(z) else random.randint(len(z), size=rows)
            weights = None if data.weights is None else data.weights[drawn]
            return grower.fit(z[drawn], data.y[drawn], weights, check_input=False).tree_

        # The forest class spends longer on checks and clones than on growing small trees.
        with config_context(skip_parameter_validation=True):
            trees = [grow() for _ in range(_FINAL_TREES if tunings else _FOLD_TREES)]
        importance = np.mean([tree.compute_feature_importances() for tree in trees], axis=0)
        model = pack(sklearn_nodes(trees), data.scaler, data.spread / len(trees), data.centre)
        return Fit(model, data.per_input(importance), tuning=len(trees))
