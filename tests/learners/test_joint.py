"""What every joint learner promises."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.learners.joint import JOINT, JointModel, JointSample, block_size, default_joint_learners
from ssel_dask.learners.joint.kronecker import Precision
from ssel_dask.store.codec import pack, unpack

every_learner = pytest.mark.parametrize("learner", JOINT.values(), ids=JOINT)


def related(rows, responses, gaps=0.0, columns=6, seed=0):
    """Responses that mix two curves of the first two columns: features, labels and the truth."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, columns))
    angles = random.uniform(0, 2 * np.pi, responses)
    truth = np.outer(2 * x[:, 0], np.cos(angles)) + np.outer(np.sin(3 * x[:, 1]), np.sin(angles))
    y = truth + random.normal(0, 0.1, truth.shape)
    y[random.random(y.shape) < gaps] = np.nan
    return x, y, truth


def fit(learner, x, y, groups=None):
    labelled = np.isfinite(y).any(axis=1)
    return learner.fit(JointSample(x[labelled], y[labelled], None if groups is None else groups[labelled], 0))


def relative_error(predicted, truth):
    return np.mean(np.sqrt(np.mean((predicted - truth) ** 2, axis=0)) / truth.std(axis=0))


@every_learner
def test_a_stored_model_predicts_the_same_whatever_a_rows_neighbours(learner):
    x, y, truth = related(1_200, 7, gaps=0.4)
    model = fit(learner, x[:150], y[:150])
    predicted = model.predict(x)
    assert relative_error(predicted, truth) < 0.5
    stored = unpack(pack(model), JointModel)[0]
    np.testing.assert_array_equal(stored.predict(x[::-1])[::-1], predicted)
    np.testing.assert_array_equal(stored.predict(x[1_001:1_002]), predicted[1_001:1_002])
    assert stored.predict(x[:0]).shape == (0, 7)


@every_learner
def test_the_same_seed_gives_the_same_model_in_any_units(learner):
    x, y, _ = related(60, 3, gaps=0.3)
    # Powers of two change no rounding.
    units = np.array([2.0**-200, 1, 2.0**200])
    expected = fit(learner, x, y).predict(x) * units
    np.testing.assert_allclose(fit(learner, x * 2.0**100, y * units).predict(x * 2.0**100), expected)


@every_learner
@pytest.mark.parametrize("responses", [4, 50])
def test_noise_gives_about_the_mean(learner, responses):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(600, 10)), random.normal(size=(600, responses))
    seen = np.where(random.random((150, responses)) < 0.4, np.nan, y[:150])
    mean = np.nanmean(seen, axis=0)
    predicted = fit(learner, x[:150], seen).predict(x[150:])
    assert relative_error(predicted, y[150:]) < 1.02 * relative_error(mean, y[150:])


@every_learner
def test_replicates_do_not_pass_for_signal(learner):
    random, groups = np.random.default_rng(2), np.repeat(np.arange(60), 4)
    spreads = []
    # Sixty groups often show some relation by chance, so several tables are averaged.
    for _ in range(4):
        x = random.normal(size=(60, 8))[groups] + random.normal(0, 0.02, (240, 8))
        y = random.normal(size=(60, 5))[groups] + random.normal(0, 0.05, (240, 5))
        spreads.append(fit(learner, x, y, groups).predict(random.normal(size=(300, 8))).std(axis=0))
    assert np.mean(spreads) < 0.2


@every_learner
def test_a_rarely_measured_response_borrows_from_the_others(learner):
    x, y, truth = related(500, 6)
    y[12:, 0] = np.nan
    together = fit(learner, x[:200], y[:200]).predict(x[200:])[:, :1]
    alone = fit(learner, x[:200], y[:200, :1]).predict(x[200:])
    assert relative_error(together, truth[200:, :1]) < 0.8 * relative_error(alone, truth[200:, :1])


@every_learner
def test_responses_with_nothing_to_learn_get_their_one_value(learner):
    x, y, truth = related(100, 4)
    y[:, :3] = np.nan
    y[5, 1], y[::2, 2] = 7.0, -3.0
    predicted = fit(learner, x, y).predict(x)
    np.testing.assert_allclose(predicted[:, :3], np.tile([0.0, 7.0, -3.0], (100, 1)))
    assert relative_error(predicted[:, 3], truth[:, 3]) < 0.6


@every_learner
def test_wild_inputs_give_bounded_values_and_a_floor_is_kept(learner):
    x, y, _ = related(120, 3)
    y[:, 0] = np.maximum(y[:, 0], np.quantile(y[:, 0], 0.6))
    wild = np.random.default_rng(0).choice([-np.inf, -1e300, np.nan, 0, 1e9, np.inf], (50, 6))
    predicted = fit(learner, x, y).predict(np.vstack([x, wild]))
    assert (np.abs(predicted) < 3 * np.abs(y).max()).all()
    assert predicted[:, 0].min() >= y[:, 0].min() - 1e-12


@every_learner
@pytest.mark.filterwarnings("error")
@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 9), st.integers(0, 3), st.integers(1, 4), st.integers(0, 3), st.integers(0, 999))
def test_any_tiny_table_gives_finite_values(learner, rows, columns, responses, groups, seed):
    random = np.random.default_rng(seed)
    x = random.choice([np.nan, 0, 1, 1e12], (rows, columns))
    y = random.choice([np.nan, np.nan, 0, 1, -1e9], (rows, responses))
    y[:, 0] = random.integers(2, size=rows)
    predicted = fit(learner, x, y, random.integers(groups, size=rows) if groups else None).predict(x)
    assert predicted.shape == y.shape
    assert np.isfinite(predicted).all()


def test_a_sampled_table_keeps_its_rare_labels(monkeypatch):
    learner = JOINT["joint_process"]
    monkeypatch.setattr(learner, "most_rows", 100)
    x, y, truth = related(3_000, 2)
    y[40:, 1] = np.nan
    model = fit(learner, x, y)
    assert len(model.weights) == 100
    assert relative_error(model.predict(x[40:])[:, 1], truth[40:, 1]) < 0.3


def test_the_process_compares_fingerprints_by_their_overlap():
    random = np.random.default_rng(0)
    families = random.random((12, 200)) < 0.12
    family = random.integers(12, size=300)
    x = (families[family] ^ (random.random((300, 200)) < 0.02)).astype(float)
    y = random.normal(size=(12, 3))[family]
    model = unpack(pack(fit(JOINT["joint_process"], x[:200], y[:200])), JointModel)[0]
    assert len(model.kernel.centres) < 10
    assert relative_error(model.predict(x[200:]), y[200:]) < 0.3


def test_solving_around_gaps_matches_the_direct_solution():
    random = np.random.default_rng(0)
    kernel, signal, noise = (np.cov(random.normal(size=(size, 40))) for size in (15, 4, 4))
    known = random.random((15, 4)) < 0.6
    table = np.where(known, random.normal(size=(15, 4)), 0)
    covariance = (np.kron(kernel, signal) + np.kron(np.eye(15), noise))[:, known.ravel()]
    expected = covariance @ np.linalg.solve(covariance[known.ravel()], table[known])
    Precision(*np.linalg.eigh(kernel), signal, noise).fill(table[:, None], known, work=1e9)
    np.testing.assert_allclose(table.ravel(), expected, atol=0.03)


@pytest.mark.parametrize(
    ("rows", "columns", "responses", "measured", "expected"),
    [
        (1_000, 20, 1, 1.0, []),
        (1_000, 20, 3, 1.0, []),
        (1_000, 20, 12, 1.0, ["process"]),
        (1_000, 20, 3, 0.3, ["process", "forest"]),
        (3_000, 1_200, 6, 0.5, ["process", "network"]),
        (60, 50, 1_000, 1.0, ["process", "forest", "network"]),
        (100_000, 50, 100, 0.2, ["forest", "network"]),
        (5_000, 20_000, 100, 0.2, []),
    ],
)
def test_defaults_follow_the_tables_shape(rows, columns, responses, measured, expected):
    names = default_joint_learners(rows, columns, responses, int(measured * rows * responses))
    assert names == [f"joint_{name}" for name in expected]


def test_blocks_shrink_on_long_tables():
    assert block_size(100, 20_000) == 256 > block_size(100_000, 50) > block_size(10**7, 50) > 1
