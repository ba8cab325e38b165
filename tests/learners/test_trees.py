"""Packed trees against the libraries that grew them, and how the tree learners adapt."""

import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from ssel_dask.learners import BUILT_IN
from ssel_dask.learners.scaling import Scaler
from ssel_dask.learners.tree_packing import lightgbm_nodes, pack, sklearn_nodes
from tests.learners.support import curved, relative_error, sample_of


@pytest.fixture
def table():
    """Column 0 has gaps in training. Column 1 has them only in new rows."""
    x, y = curved(900)
    x[::4, 0], y[::4] = np.nan, 3.0
    x[300::7, 1] = np.nan
    return x, y[:300], Scaler.of(x[:300])


def test_packed_extra_trees_predict_as_scikit_learn_does(table):
    x, y, scaler = table
    forest = ExtraTreesRegressor(7, random_state=0).fit(scaler.filled(x[:300]), y)
    model = pack(sklearn_nodes([tree.tree_ for tree in forest.estimators_]), scaler, 1 / 7, 0.0)
    np.testing.assert_allclose(model.predict(x), forest.predict(scaler.filled(x)), atol=1e-6)


@pytest.mark.parametrize("leaf_rows", [3, 1_000], ids=["trees", "a lone leaf"])
def test_packed_boosting_predicts_as_lightgbm_does(table, leaf_rows):
    x, y, scaler = table
    z = scaler.with_gaps(x).astype(np.float32)
    settings = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": leaf_rows, "feature_pre_filter": False}
    booster = lightgbm.train(settings, lightgbm.Dataset(z[:300], y), 40)
    model = pack(lightgbm_nodes(booster.model_to_string()), scaler, 1.0, 0.0)
    np.testing.assert_allclose(model.predict(x), booster.predict(z, num_threads=1), atol=1e-6)


@pytest.mark.parametrize("rows", [300, 2_500])
def test_boosting_runs_longer_without_noise(rows):
    clean, noisy = (
        BUILT_IN["lightgbm"].fit(sample_of(*curved(rows, noise=noise))).stored() for noise in (0, 2)
    )
    assert len(clean.roots) > 2 * len(noisy.roots)


def test_huber_boosting_shrugs_off_extreme_labels():
    x, y = curved(600)
    spoiled = y[:200] + 15 * (np.arange(200) % 40 == 0)
    huber, squares = (
        relative_error(BUILT_IN[name].fit(sample_of(x[:200], spoiled)).predict(x[200:]), y[200:])
        for name in ("lightgbm_huber", "lightgbm")
    )
    assert huber < 0.7 * squares


def test_a_forest_stops_growing_with_the_table():
    medium, large = (
        BUILT_IN["extra_trees"].fit(sample_of(*curved(rows))).stored() for rows in (6_000, 60_000)
    )
    assert len(large.jump) < 1.2 * len(medium.jump)
