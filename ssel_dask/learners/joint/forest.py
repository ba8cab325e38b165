"""Extremely randomised trees whose splits serve all responses."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Mask
from ssel_dask.learners.joint.labels import calibration_slopes, completed
from ssel_dask.learners.joint.learner import JointLearner, JointTable
from ssel_dask.learners.joint.models import JointForestModel
from ssel_dask.learners.tree_packing import pack, sklearn_nodes

# Each tree is grown without one part of the rows, so that every row has an out-of-bag estimate.
_PARTS, _PARTITIONS = 5, 16
# A tree splits on this many random mixtures of the responses (Joly et al. 2014), however many they are.
_MIXTURES = 8
_CANDIDATE_SHARE, _MOST_CANDIDATES = 0.4, 128
# Leaves grow with the rows, which bounds a tree's size.
_MOST_LEAVES = 700
# An estimate from a row's other labels, beside a label. It decides where no neighbour is measured.
_GAP_WEIGHT = 0.15


class JointForest(JointLearner):
    most_rows = 10_000

    def solve(self, table: JointTable) -> JointForestModel:
        labels = completed(table.scores, table.random)
        held = np.vstack([table.held_out(_PARTS) for _ in range(_PARTITIONS)])
        nodes = sklearn_nodes(_grown(table, labels, held))
        count = len(nodes.value)
        trees = pack(nodes._replace(value=np.arange(count)), table.scaler, 1.0, 0.0)
        leaves = trees.leaves(table.x).astype(np.int32)
        weights = np.where(np.isfinite(table.scores), 1.0, _GAP_WEIGHT).astype(np.float32)
        model = JointForestModel(table.scale, trees, leaves, labels.astype(np.float32), weights)

        # Two spare leaves keep a tree's own rows apart from those that it estimates.
        in_bag = replace(model, leaves=np.where(held.T, count, leaves))
        estimates = np.vstack(list(in_bag.means(np.where(held.T, leaves, count + 1))))
        return replace(
            model, labels=(labels * calibration_slopes(estimates, table.scores)).astype(np.float32)
        )


def _grown(table: JointTable, labels: Floats, held: Mask) -> list[Any]:
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    z = np.asfortranarray(table.scaler.filled(table.x), np.float32)
    grower = ExtraTreeRegressor(
        max_features=min(int(np.ceil(_CANDIDATE_SHARE * z.shape[1])), _MOST_CANDIDATES),
        min_samples_leaf=max(2, len(z) // _MOST_LEAVES),
        random_state=np.random.RandomState(table.random.integers(2**32)),
    )

    def grow(is_held: Mask) -> Any:
        responses = labels.shape[1]
        mixed = labels @ table.random.normal(size=(responses, _MIXTURES)) if responses > _MIXTURES else labels
        return grower.fit(z, np.ascontiguousarray(mixed), 1.0 - is_held, check_input=False).tree_

    with config_context(skip_parameter_validation=True):
        return [grow(is_held) for is_held in held]
