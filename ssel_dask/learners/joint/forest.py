"""Extremely randomised trees whose splits serve all responses."""

from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.joint.labels import completed, reliability
from ssel_dask.learners.joint.learner import JointLearner, JointProblem
from ssel_dask.learners.joint.models import JointForestModel, membership
from ssel_dask.learners.tree_packing import pack, sklearn_nodes

TREES, MIX, SHARE, CAND, LEAF, GAP, PARTS, WP = 80, 8, 0.4, 128, 2, 0.15, 5, 0


class JointForest(JointLearner):
    def most_rows(self, columns: int) -> int:
        return min(10_000, 12_000_000 // max(columns, 1))

    def solve(self, problem: JointProblem) -> JointForestModel:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        random = problem.random
        z = np.asfortranarray(problem.scaler.filled(problem.x), np.float32)
        known = np.isfinite(problem.scores)
        scores = completed(problem.scores, random)
        weights = np.where(known, 1.0, GAP)
        worth = weights.mean(axis=1) ** WP
        grower = ExtraTreeRegressor(
            max_features=min(int(np.ceil(SHARE * z.shape[1])), CAND),
            min_samples_leaf=LEAF,
            random_state=np.random.RandomState(random.integers(2**32)),
        )
        held = np.vstack([problem.parts(PARTS) == np.arange(PARTS)[:, None] for _ in range(TREES // PARTS)])
        held[held.all(axis=1)] = False

        def grow(out: Floats) -> Any:
            mixed = scores if scores.shape[1] <= MIX else scores @ random.normal(size=(scores.shape[1], MIX))
            return grower.fit(z, np.ascontiguousarray(mixed), worth * ~out, check_input=False).tree_

        with config_context(skip_parameter_validation=True):
            grown = [grow(out) for out in held]
        nodes = sum(tree.node_count for tree in grown)
        splits = sklearn_nodes(grown)
        trees = pack(splits._replace(value=np.arange(nodes)), problem.scaler, 1.0, 0.0)
        leaves = trees.leaves(problem.x).astype(np.int32)
        inside, outside = membership(leaves, nodes), membership(leaves, nodes)
        inside.data *= ~held.T.ravel()
        outside.data *= held.T.ravel()
        inside.data /= np.maximum(inside.sum(axis=0), 1)[inside.indices]
        top, bottom = np.hsplit((outside @ inside.T) @ np.hstack([scores * weights, weights]), 2)
        estimates = top / np.maximum(bottom, 1e-30)
        scores = scores * reliability(estimates, problem.scores)
        return JointForestModel(
            problem.scale, trees, leaves, scores.astype(np.float32), weights.astype(np.float32)
        )
