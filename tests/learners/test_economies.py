"""Shortcuts that must not change an answer, and shapes that must stay cheap."""

import tracemalloc
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.errors import StoreError
from ssel_dask.learners import BUILT_IN, default_learners
from ssel_dask.learners.catalogue import cost
from ssel_dask.learners.gaussian.coordinates import ranked
from ssel_dask.store.codec import pack
from tests.learners.support import curved, relative_error, sample_of


@pytest.mark.parametrize("columns", [5, 2_100])
def test_work_shared_with_other_labels_and_seeds_changes_nothing(columns):
    x, y = curved(30, columns)
    other = sample_of(x, x[:, 3], seed=1)
    for learner in BUILT_IN.values():
        learner.fit(other)
    assert other.shared
    for learner in BUILT_IN.values():
        alone, sharing = sample_of(x, y), replace(sample_of(x, y), shared=other.shared)
        assert pack(learner.fit(sharing).stored()) == pack(learner.fit(alone).stored())


def test_a_very_wide_table_needs_memory_in_proportion():
    x, y = curved(100, 12_000)
    tracemalloc.start()
    try:
        for learner in default_learners(*x.shape).values():
            learner.fit(sample_of(x, y))
        assert tracemalloc.get_traced_memory()[1] < 10 * x.nbytes
    finally:
        tracemalloc.stop()


def test_boosting_finds_the_few_good_columns_among_thousands():
    x, y = curved(300, 3_000)
    fitted = BUILT_IN["lightgbm"].fit(sample_of(x[:150, ::-1], y[:150]))
    assert relative_error(fitted.predict(x[150:, ::-1]), y[150:]) < 0.65
    assert fitted.importances().argmax() == 2_999


@pytest.mark.parametrize("noise", [0, 0.3])
def test_single_precision_changes_no_prediction_noticeably(noise):
    x, y = curved(200, 2, noise=noise)
    model = BUILT_IN["gp_smooth"].fit(sample_of(x, y)).stored()
    assert model.single or not noise
    double = msgspec.structs.replace(model, single=False)
    np.testing.assert_allclose(model.predict(x), double.predict(x), atol=2e-4)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 80), st.integers(2, 60), st.integers(0, 999))
def test_ranks_are_interpolated_between_knots_even_with_ties(rows, values, seed):
    random = np.random.default_rng(seed)
    view = ranked(random.integers(values, size=(rows, 3)).astype(float))
    z = random.integers(-4, 2 * values + 4, (50, 3)) / 2
    ranks = [np.interp(*column) for column in zip(z.T, view.knots, view.ranks, strict=True)]
    np.testing.assert_allclose(view.apply(z), z + np.column_stack(ranks), atol=1e-12)


@pytest.mark.parametrize("field", ["roots", "jump", "feature"])
@pytest.mark.parametrize("index", [-1, 2**40])
def test_a_tree_that_points_outside_itself_is_refused(field, index):
    x, y = curved(90)
    model = BUILT_IN["extra_trees"].fit(sample_of(x, y)).stored()
    indices = getattr(model, field).astype(np.int64)
    indices[1] = index
    with pytest.raises(StoreError, match="damaged"):
        msgspec.structs.replace(model, **{field: indices}).predict(x)


@pytest.mark.parametrize("name", BUILT_IN)
def test_cost_grows_with_the_table(name):
    assert 0 < cost(name, 40, 10) < cost(name, 400, 10) < cost(name, 400, 500)
