import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ssel_dask.stack.companion_process import CompanionProcess
from ssel_dask.stack.companion_ridge import CompanionRidge
from ssel_dask.stack.inputs import Target, TrainingView
from ssel_dask.stack.recipes import sweep_members
from ssel_dask.stack.response import ResponseFit, Sweep
from ssel_dask.stack.sharing import sweep_weights

from ssel_dask.learners import BUILT_IN, Sample
from ssel_dask.stack.scores import out_of_fold_mean, rmse


def sample(x, y, folds):
    return Sample(x, y, folds, None, seed=0)


def test_a_thin_response_borrows_from_a_well_predicted_one():
    random = np.random.default_rng(0)
    features = random.standard_normal((400, 30))
    signal = features @ random.standard_normal(30) / 30**0.5
    folds = np.where(np.arange(400) < 200, np.arange(400) % 5, -1)
    view = TrainingView(np.arange(400), features, np.zeros(400), "main", folds, None)
    target = Target("thin", np.where(np.arange(400) < 25, 0.2 * random.standard_normal(400) - signal, np.nan))
    companions = np.column_stack([signal, np.zeros(400)]) + 0.1 * random.standard_normal((400, 2))

    baseline, _ = ResponseFit(target, [view], {"ridge": BUILT_IN["ridge"]}, "stacked", 0).run()
    swept, _ = ResponseFit(
        target, [view], None, "stacked", 0, Sweep(1, [1, 2], companions, baseline, False)
    ).run()

    before, after = (rmse(-signal[200:], result.scored.values[200:]) for result in (baseline, swept))
    assert after < 0.6 * before
    assert swept.scored.companion_importances
    assert all(each.normalised[0] > each.normalised[1] for each in swept.scored.companion_importances)


def test_the_ridge_cannot_read_a_folds_mean_from_a_companion():
    random = np.random.default_rng(0)
    folds = np.arange(60) % 20
    y = random.standard_normal(60)
    betraying = out_of_fold_mean(y, folds)[:, None]
    assert np.corrcoef(betraying[:, 0], y)[0, 1] < -0.4
    np.testing.assert_allclose(CompanionRidge().fit(sample(betraying, y, folds)).predict(betraying), y.mean())


def test_the_ridge_keeps_real_differences_between_folds():
    random = np.random.default_rng(0)
    folds = np.arange(80) % 4
    x = random.standard_normal((80, 3)) + 3 * folds[:, None]
    y = 2 * x[:, 0] + 0.05 * random.standard_normal(80)
    seen = folds < 3
    fitted = CompanionRidge().fit(sample(x[seen], y[seen], folds[seen]))
    assert rmse(y[~seen], fitted.predict(x[~seen])) < 0.2


def test_the_process_learns_how_the_target_differs_from_a_companion():
    x = np.random.default_rng(0).standard_normal((300, 6))
    y = 2 * x[:, -1] + np.abs(x[:, 0])
    fitted = CompanionProcess().fit(sample(x[:150], y[:150], np.arange(150) % 5))
    assert rmse(y[150:], fitted.predict(x[150:])) < 0.3
    assert fitted.importances().argsort()[-2:].tolist() == [0, 5]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 30), st.integers(0, 3), st.integers(1, 40), st.integers(1, 20), st.integers(0, 999))
def test_members_cope_with_any_small_sample(rows, features, companions, folds, seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, 3, (rows, features + companions)) * 10.0 ** random.integers(-9, 9)
    y = x[:, -1] + seed % 2 * random.standard_normal(rows)
    x[random.random(x.shape) < seed % 3 / 3] = np.nan
    for member in sweep_members(None, True, x[:, :features], x[:, features:], 5):
        columns = x if member.reads == "both" else x[:, features:]
        fitted = member.learner.fit(sample(columns, y, np.arange(rows) % folds))
        assert np.isfinite(fitted.predict(columns)).all()
        assert fitted.importances().shape == (columns.shape[1],)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(5, 80), st.integers(1, 4), st.floats(0, 3), st.booleans(), st.integers(0, 999))
def test_sweep_weights_are_shares_that_never_raise_the_error(rows, members, noise, grouped, seed):
    random = np.random.default_rng(seed)
    y = random.standard_normal(rows)
    baseline = y + random.standard_normal(rows)
    own = y[:, None] + noise * random.standard_normal((rows, members))
    weights = sweep_weights(baseline, own, y, np.arange(rows) // 2 if grouped else None)
    assert weights.min() >= 0 and weights.sum() <= 1 + 1e-12
    assert rmse(y, own @ weights + (1 - weights.sum()) * baseline) <= rmse(y, baseline) + 1e-12


def test_sweep_weights_follow_the_evidence_as_it_grows():
    random = np.random.default_rng(0)
    y, baseline = np.zeros(2_000), random.standard_normal(2_000)
    own = np.column_stack([y, 2 * baseline])
    few, many = (sweep_weights(baseline[:rows], own[:rows], y[:rows], None) for rows in (8, 2_000))
    assert few[0] < 0.6 and many[0] > 0.95 and many[1] == 0


def test_a_named_learner_is_believed_only_as_far_as_its_gain_is_beyond_chance():
    random = np.random.default_rng(0)
    y = random.standard_normal(100)
    slight, clear = (0.05 * y + 0.2 * random.standard_normal(100))[:, None], 0.9 * y[:, None]
    default, named = (sweep_weights(0 * y, slight, y, None, named)[0] for named in (False, True))
    assert 0 < named < default / 3
    assert sweep_weights(0 * y, clear, y, None, named=True)[0] > 0.8
