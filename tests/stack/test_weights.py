import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ssel_dask.stack.pruning import MemberErrors, choose_pruning
from ssel_dask.stack.scores import out_of_fold_mean, rmse
from ssel_dask.stack.weights import Evidence, Prior, fit_weights, independent_rows, weigh
from ssel_dask.stages.iteration.response import ResponseFit
from tests.learners.support import curved
from tests.stack.support import dataset, target


def evenly(errors):
    return weigh(errors, Prior.even(errors.shape[1] - 1))


def evidence(members, y=0):
    return Evidence(
        members, members - np.reshape(y, (-1, 1)), None, np.ones(len(members)), np.ones(len(members), bool)
    )


@settings(max_examples=100)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e200, 1e200)))
def test_weights_are_non_negative_and_sum_to_one(errors):
    weights = evenly(errors)
    assert (weights >= 0).all()
    assert weights.sum() == pytest.approx(1)


def test_independent_errors_are_weighed_by_precision_and_a_useless_member_gets_zero():
    first, second = np.random.default_rng(0).normal(size=(2, 5_000))
    weights = evenly(np.column_stack([first, 2 * second, 3 * first]))
    assert weights[:2] == pytest.approx([0.8, 0.2], abs=0.03)
    assert weights[2] == 0


def test_twins_share_their_weight():
    y, error = np.random.default_rng(0).normal(size=(2, 100))
    weights = evenly(np.column_stack([error / 5, error / 5, y]))
    assert weights[0] == pytest.approx(weights[1])


def test_constant_labels_go_to_the_fallback():
    assert evenly(np.zeros((4, 3))).tolist() == [0, 0, 1]


def test_weights_leave_their_prior_as_the_evidence_grows():
    error = np.random.default_rng(0).standard_normal(2_000)
    errors, prior = np.column_stack([error[::-1] / 2, 2 * error, error]), Prior(np.array([0.2, 0.2]), 60)
    few, many = weigh(errors[:6], prior), weigh(errors, prior)
    assert few[0] < 0.5 and many[0] > 0.7 and many[1] == 0


def test_a_doubtful_member_is_believed_only_as_far_as_its_gain_is_beyond_chance():
    y, noise = np.random.default_rng(0).standard_normal((2, 100))

    def weight(member, doubtful):
        found = fit_weights(
            evidence(np.column_stack([member, 0 * y]), y), Prior.even(1), by_level=False, doubtful=doubtful
        )
        return found.overall[0]

    slight = 0.05 * y + 0.2 * noise
    assert 0 < weight(slight, True) < weight(slight, False) / 2
    assert weight(0.9 * y, True) > 0.8


def test_a_background_and_its_peaks_get_weights_of_their_own():
    random = np.random.default_rng(0)
    y = np.exp(2 * random.normal(size=600))
    members = np.column_stack(
        [y + random.normal(size=600), y * np.exp(0.3 * random.normal(size=600)), 0 * y + y.mean()]
    )
    bands = fit_weights(evidence(members, y), Prior.even(2), by_level=True, doubtful=False).bands
    assert bands[0, 1] > 0.7 and bands[-1, 0] > 0.7


def test_rows_that_err_together_count_as_one():
    groups = np.repeat(np.arange(4), 3)
    assert independent_rows(np.array([1.0, -1, 2, -2])[groups], groups) == 4
    assert independent_rows(np.tile([1.0, -1, 0], 4), groups) == 12


def test_pilots_leave_out_what_is_useless_or_a_costly_twin_and_keep_what_is_free():
    def pilot(seed):
        first, second = np.random.default_rng(seed).normal(size=(2, 500))
        errors = np.column_stack([first, first, second, 3 * first, 4 * first, 2 * first + second])
        return MemberErrors.of({"cheap": 1, "twin": 5, "other": 5, "useless": 1, "free": 0}, evidence(errors))

    pruning = choose_pruning([pilot(seed) for seed in range(4)], responses=100)
    assert set(pruning.left_out) == {"twin", "useless"}
    assert pruning.shares["cheap"] == pytest.approx(0.5, abs=0.05)


def default_stack(x, y, training=None):
    return (
        ResponseFit(target(y, training), [dataset(x, training)], None, "stacked", 0)
        .run()[0]
        .scored.estimates.values
    )


def test_the_default_mix_comes_close_to_the_noise():
    x, y = curved(1_000, noise=0.3)
    assert rmse(y[120:], default_stack(x, y, 120)[120:]) < 1.2 * 0.3


def test_the_default_mix_finds_nothing_in_noise():
    ratios = []
    for table in np.random.default_rng(0).normal(size=(8, 60, 9)):
        y = table[:, 0]
        ratios.append(
            rmse(y, default_stack(table[:, 1:], y)) / rmse(y, out_of_fold_mean(y, np.arange(60) % 5))
        )
    assert np.mean(ratios) > 0.99
