"""The multi-task process."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.features import ColumnKind, FeatureMatrix
from ssel_dask.learners.catalogue import MATERN
from ssel_dask.learners.gaussian.covariance import Covariance
from ssel_dask.learners.joint import JOINT, JointModel, JointSample, default_joint_learners, learner
from ssel_dask.learners.joint.sample import standardised
from ssel_dask.learners.joint.solving import solve
from ssel_dask.learners.models.kernels import between
from ssel_dask.learners.models.points import Points
from ssel_dask.store.codec import pack, unpack
from tests.learners.support import molecules


def related(rows, responses, gaps=0.0, columns=6, seed=0):
    """Responses that mix two curves of the first two columns: features, labels and the truth."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, columns))
    angles = random.uniform(0, 2 * np.pi, responses)
    truth = np.outer(2 * x[:, 0], np.cos(angles)) + np.outer(np.sin(3 * x[:, 1]), np.sin(angles))
    y = truth + random.normal(0, 0.1, truth.shape)
    y[random.random(y.shape) < gaps] = np.nan
    return x, y, truth


def sample_of(x, y, groups=None, weights=None, kinds=None):
    cells = np.nonzero(np.isfinite(y))
    return JointSample(
        x, *cells, y[cells], y.shape[1], groups, 0, None if weights is None else weights[cells], kinds
    )


def fit(*given, **named):
    return JOINT["joint_process"].fit(sample_of(*given, **named))


def relative_error(predicted, truth):
    return np.mean(np.sqrt(np.mean((predicted - truth) ** 2, axis=0)) / truth.std(axis=0))


def test_a_stored_model_predicts_the_same_whatever_a_rows_neighbours():
    x, y, truth = related(1_200, 7, gaps=0.4)
    model = fit(x[:150], y[:150])
    predicted = model.predict(x)
    assert relative_error(predicted, truth) < 0.5
    stored = unpack(pack(model), JointModel)[0]
    np.testing.assert_array_equal(stored.predict(x[::-1])[::-1], predicted)
    np.testing.assert_array_equal(stored.predict(x[1_001:1_002]), predicted[1_001:1_002])
    assert stored.predict(x[:0]).shape == (0, 7)


def test_the_same_seed_gives_the_same_model_in_any_units():
    x, y, _ = related(60, 3, gaps=0.3)
    # Powers of two change no rounding.
    units = np.array([2.0**-200, 1, 2.0**200])
    expected = fit(x, y).predict(x) * units
    np.testing.assert_allclose(fit(x * 2.0**100, y * units).predict(x * 2.0**100), expected)


@pytest.mark.parametrize("responses", [4, 50])
def test_noise_gives_about_the_mean(responses):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(600, 10)), random.normal(size=(600, responses))
    seen = np.where(random.random((150, responses)) < 0.4, np.nan, y[:150])
    mean = np.nanmean(seen, axis=0)
    predicted = fit(x[:150], seen).predict(x[150:])
    assert relative_error(predicted, y[150:]) < 1.02 * relative_error(mean, y[150:])


def test_replicates_do_not_pass_for_signal():
    random, groups = np.random.default_rng(2), np.repeat(np.arange(60), 4)
    spreads = []
    # Sixty groups often show some relation by chance, so several tables are averaged.
    for _ in range(4):
        x = random.normal(size=(60, 8))[groups] + random.normal(0, 0.02, (240, 8))
        y = random.normal(size=(60, 5))[groups] + random.normal(0, 0.05, (240, 5))
        spreads.append(fit(x, y, groups).predict(random.normal(size=(300, 8))).std(axis=0))
    assert np.mean(spreads) < 0.2


def test_a_rarely_measured_response_borrows_from_the_others():
    x, y, truth = related(500, 6)
    y[12:, 0] = np.nan
    together = fit(x[:200], y[:200]).predict(x[200:])[:, :1]
    alone = fit(x[:200], y[:200, :1]).predict(x[200:])
    assert relative_error(together, truth[200:, :1]) < 0.8 * relative_error(alone, truth[200:, :1])


def test_responses_with_nothing_to_learn_get_their_one_value():
    x, y, truth = related(100, 4)
    y[:, :3] = np.nan
    y[5, 1], y[::2, 2] = 7.0, -3.0
    predicted = fit(x, y).predict(x)
    np.testing.assert_allclose(predicted[:, :3], np.tile([0.0, 7.0, -3.0], (100, 1)))
    assert relative_error(predicted[:, 3], truth[:, 3]) < 0.6


def test_wild_inputs_give_bounded_values_and_a_floor_is_kept():
    x, y, _ = related(120, 3)
    y[:, 0] = np.maximum(y[:, 0], np.quantile(y[:, 0], 0.6))
    wild = np.random.default_rng(0).choice([-np.inf, -1e300, np.nan, 0, 1e9, np.inf], (50, 6))
    predicted = fit(x, y).predict(np.vstack([x, wild]))
    assert (np.abs(predicted) < 3 * np.abs(y).max()).all()
    assert predicted[:, 0].min() >= y[:, 0].min() - 1e-12


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(0, 3), st.integers(1, 4), st.integers(0, 3), st.integers(0, 999))
def test_any_tiny_table_gives_finite_values(rows, columns, responses, groups, seed):
    random = np.random.default_rng(seed)
    x = random.choice([np.nan, 0, 1, 1e12], (rows, columns))
    y = random.choice([np.nan, np.nan, 0, 1, -1e9], (rows, responses))
    y[:, 0] = random.integers(2, size=rows)
    predicted = fit(x, y, random.integers(groups, size=rows) if groups else None).predict(x)
    assert predicted.shape == y.shape
    assert np.isfinite(predicted).all()


def test_a_response_with_too_many_labels_is_sampled_and_a_rare_one_is_not(monkeypatch):
    monkeypatch.setattr(learner, "_MOST_LABELS", 100)
    x, y, truth = related(3_000, 2)
    y[40:, 1] = np.nan
    model = fit(x, y)
    assert len(model.centres.points()) <= 140
    assert relative_error(model.predict(x[40:]), truth[40:]) < 0.2


def test_labels_count_by_their_weights():
    x, y, truth = related(200, 3)
    is_bad = np.random.default_rng(1).random(y.shape) < 0.5
    y += is_bad * np.random.default_rng(2).normal(0, 4, y.shape)
    good = relative_error(fit(x, np.where(is_bad, np.nan, y)).predict(x), truth)
    assert relative_error(fit(x, y, weights=np.where(is_bad, 1, 1_600.0)).predict(x), truth) < 1.2 * good


def test_through_inducing_points_it_borrows_and_predicts_any_cells_of_sparse_fingerprints(monkeypatch):
    monkeypatch.setattr(learner, "_MOST_INDUCING", 60)
    monkeypatch.setattr(learner, "_FEWEST_INDUCING", 60)
    x, truth, kinds = molecules(700)
    features, random = FeatureMatrix.of(x, kinds == ColumnKind.FINGERPRINT), np.random.default_rng(1)
    y = np.where(random.random((500, 3)) < [0.5, 0.5, 0.04], truth[:500, None], np.nan)
    model = unpack(pack(fit(features, y, kinds=kinds)), JointModel)[0]
    whole, alone = model.predict(x), fit(features, y[:, 2:], kinds=kinds).predict(features)
    assert len(model.shared) == 60
    assert relative_error(whole[500:, 0], truth[500:]) < 0.25
    assert relative_error(whole[500:, 2], truth[500:]) < 0.9 * relative_error(alone[500:, 0], truth[500:])
    np.testing.assert_allclose(model.predict(features, [2, 0]), whole[:, [2, 0]], atol=1e-10)
    rows, responses = random.integers(700, size=300), random.integers(3, size=300)
    np.testing.assert_allclose(
        model.predict_cells(features, rows, responses), whole[rows, responses], atol=1e-10
    )


@pytest.mark.parametrize("responses", [4, 70], ids=["dense", "sparse"])
def test_with_every_row_an_inducing_point_it_matches_the_direct_solution(responses):
    x, y, _ = related(40, responses, gaps=1 - 3 / responses)
    points, covariance = Points(x), Covariance.expected(MATERN, 6)
    patterns = standardised(sample_of(x, y))[1]
    correlations = 0.3 * (1 - np.eye(responses))
    own, shared = solve(covariance, points, None, 40, patterns, correlations)
    kernel = between(covariance.kernel, points, points)

    y = np.full(y.shape, np.nan)
    for pattern in patterns:
        y[np.ix_(pattern.rows, pattern.responses)] = pattern.scores
    known = np.isfinite(y).ravel()
    signal = (np.kron(kernel, correlations) + np.kron(kernel + 1, np.eye(responses))).astype(np.float32)[
        :, known
    ]
    weights = np.linalg.solve(signal[known] + covariance.noise * np.eye(known.sum()), y.ravel()[known])
    predicted = kernel @ shared + (kernel + 1) @ own.T
    np.testing.assert_allclose(predicted.ravel(), signal @ weights, atol=0.05)


@pytest.mark.parametrize(
    ("rows", "responses", "measured", "expected"),
    [
        (1_000, 1, 1, False),
        (1_000, 3, 1, False),
        (1_000, 3, 0.3, True),
        (60, 1_000, 1, True),
        (10**6, 99, 0.01, True),
    ],
)
def test_it_is_used_wherever_responses_can_share(rows, responses, measured, expected):
    assert bool(default_joint_learners(rows, 2_000, responses, int(measured * rows * responses))) == expected
