"""The stack's weights, alone and over the default mix."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from ssel_dask.stack.stacking import independent_rows, stack_weights

from ssel_dask.learners import default_learners
from tests.learners.support import cross_fit, curved, relative_error


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e200, 1e200)))
def test_weights_are_non_negative_and_sum_to_one(oof):
    weights = stack_weights(oof, np.arange(len(oof), dtype=float))
    assert (weights >= 0).all()
    assert weights.sum() == pytest.approx(1)


def test_independent_errors_are_weighed_by_precision_and_a_useless_member_gets_zero():
    y, first, second = np.random.default_rng(0).normal(size=(3, 5_000))
    weights = stack_weights(np.column_stack([y + first, y + 2 * second, y + 3 * first]), y)
    assert weights[:2] == pytest.approx([0.8, 0.2], abs=0.03)
    assert weights[2] == 0


def test_twins_share_their_weight():
    y, error = np.random.default_rng(0).normal(size=(2, 100))
    weights = stack_weights(np.column_stack([y + error / 5, y + error / 5, np.zeros(100)]), y)
    assert weights[0] == pytest.approx(weights[1])


def test_constant_labels_go_to_the_fallback():
    assert stack_weights(np.ones((4, 3)), np.ones(4)).tolist() == [0, 0, 1]


def stack(x, y):
    """The default mix's out-of-fold predictions, those of the mean, and a predictor."""
    oofs, models = zip(*(cross_fit(learner, x, y) for learner in default_learners(x).values()), strict=True)
    folds = np.arange(len(y)) % 5
    mean = np.array([y[folds != fold].mean() for fold in range(5)])[folds]
    oof = np.column_stack([*oofs, mean])
    weights = stack_weights(oof, y)
    return (
        oof @ weights,
        mean,
        lambda new: weights[:-1] @ [m.predict(new) for m in models] + weights[-1] * y.mean(),
    )


def test_the_default_mix_comes_close_to_the_noise():
    x, y = curved(1_000, noise=0.3)
    predict = stack(x[:120], y[:120])[2]
    assert relative_error(predict(x[120:]), y[120:]) * y[120:].std() < 1.2 * 0.3


def test_the_default_mix_finds_nothing_in_noise():
    ratios = []
    for table in np.random.default_rng(0).normal(size=(8, 60, 9)):
        stacked, mean, _ = stack(table[:, 1:], table[:, 0])
        ratios.append(relative_error(stacked, table[:, 0]) / relative_error(mean, table[:, 0]))
    assert np.mean(ratios) > 0.97


def test_rows_that_err_together_count_as_one():
    groups = np.repeat(np.arange(4), 3)
    assert independent_rows(np.array([1.0, -1, 2, -2])[groups], groups) == 4
    assert independent_rows(np.tile([1.0, -1, 0], 4), groups) == 12
