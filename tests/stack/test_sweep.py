import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.learners import BUILT_IN, Sample
from ssel_dask.learners.companion_process import CompanionProcess
from ssel_dask.learners.companion_ridge import CompanionRidge
from ssel_dask.stack.scores import out_of_fold_mean, rmse
from ssel_dask.stages.iteration.response import ResponseFit, Sweep
from ssel_dask.stages.members import sharing_members
from tests.stack.support import dataset, target


def sample(x, y, folds):
    return Sample(x, y, folds, None, seed=0)


def test_a_thin_response_borrows_from_a_well_predicted_one():
    random = np.random.default_rng(0)
    features = random.standard_normal((400, 30))
    signal = features @ random.standard_normal(30) / 30**0.5
    rows, thin = [dataset(features, 200)], target(0.2 * random.standard_normal(400) - signal, 25)
    companions = np.column_stack([signal, np.zeros(400)]) + 0.1 * random.standard_normal((400, 2))

    baseline, _ = ResponseFit(thin, rows, {"ridge": BUILT_IN["ridge"]}, "stacked", 0).run()
    swept, _ = ResponseFit(
        thin, rows, None, "stacked", 0, Sweep(1, [1, 2], companions, [], baseline, False)
    ).run()

    before, after = (
        rmse(-signal[200:], result.scored.estimates.values[200:]) for result in (baseline, swept)
    )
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
    for member in sharing_members(target(y), x[:, :features], companions, ()):
        columns = x if member.reads == "both" else x[:, features:]
        fitted = member.learner.fit(sample(columns, y, np.arange(rows) % folds))
        assert np.isfinite(fitted.predict(columns)).all()
        assert fitted.importances().shape == (columns.shape[1],)
