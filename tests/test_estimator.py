import pickle
import tempfile

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ssel_dask import ChainRegressor, chain_pipeline, measured_scorer
from tests.support import QUICK, RESPONSES, survey, wait_until

TABLE = survey(90, 0, gaps=0.2)
X, Y = TABLE[["x1", "x2", "x3", "x4"]], TABLE[RESPONSES]


@pytest.fixture(scope="module")
def model(client):
    return ChainRegressor(client=client).fit(X[:70], Y[:70])


@parametrize_with_checks(
    [ChainRegressor(learners=["ridge"], max_iter=1, folds=3)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Repeating a row changes the random folds."
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check, threads):
    with threads.as_current():
        check(estimator)


def test_shapes_names_and_score(model):
    assert model.predict(X[70:]).shape == (20, 3)
    lower, upper = np.moveaxis(model.predict_interval(X[70:], level=0.8), -1, 0)
    assert (lower < model.predict(X[70:])).all() and (model.predict(X[70:]) < upper).all()
    assert (list(model.feature_names_in_), model.responses_) == (list(X), RESPONSES)
    assert model.score(X[70:], Y[70:]) > 0.5


def test_impute_keeps_measured_values_and_beats_predict(model):
    truth = survey(90, 0)[RESPONSES][70:]
    partial = truth.assign(cd=np.nan)
    filled = model.impute(X[70:], partial[RESPONSES[::-1]])
    np.testing.assert_array_equal(filled[:, [0, 2]], truth[["Zn", "Cu"]])
    assert (filled[:, 1] - truth["cd"]).std() < 0.8 * (model.predict(X[70:])[:, 1] - truth["cd"]).std()


def test_it_pickles_and_clones_with_a_client(model, client):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert clone(model).client is client
    assert model.client is client


def test_one_response_with_text_features_and_groups(threads):
    text = X.assign(kind=np.where(X["x2"] > 0, "high", "low")).set_axis(range(100, 190))
    groups = np.repeat(list("abcdefghi"), 10)
    model = ChainRegressor(learners=["ridge"], client=threads).fit(text, Y["Zn"].to_numpy(), groups=groups)
    assert model.predict(text.assign(kind="unseen")).shape == (90,)
    assert model.predict_interval(text).shape == (90, 2)
    assert (pd.Series(model.run_.store.inputs.folds).groupby(groups).nunique() == 1).all()


def test_inside_pipelines_and_searches(threads):
    quick = ChainRegressor(learners=["ridge"], max_iter=0, fill=False, client=threads)
    pipeline = make_pipeline(StandardScaler(), quick)
    assert cross_val_score(pipeline, X, Y, cv=GroupKFold(2), groups=np.arange(90) % 6).min() > 0.3
    search = GridSearchCV(pipeline, {"chainregressor__bounds": [(0, 5), None]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"chainregressor__bounds": None}


def test_inside_a_task_it_starts_no_processes(client):
    def fit():
        before = psutil.Process().children()
        predicted = ChainRegressor(learners=["ridge"], max_iter=1, workers=2).fit(X, Y).predict(X)
        return predicted, psutil.Process().children() == before

    predicted, alone = client.submit(fit).result()
    assert alone
    expected = ChainRegressor(learners=["ridge"], max_iter=1, client=client).fit(X, Y).predict(X)
    np.testing.assert_allclose(predicted, expected, rtol=0, atol=1e-12)


@pytest.mark.slow
def test_nothing_is_left_behind(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    children = psutil.Process().children(recursive=True)
    ChainRegressor(learners=["ridge"], workers=2).fit(X, Y)
    ChainRegressor(learners=["ridge"], client=client).fit(X, Y)
    assert psutil.Process().children(recursive=True) == children
    assert not list(tmp_path.iterdir())
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_groups_are_routed_through_a_pipeline_and_scores_skip_gaps(threads):
    table = survey(40, 0, gaps=0.2)
    x, y = table[["x1", "x2", "x3", "x4"]].to_numpy(), table[RESPONSES]
    with config_context(enable_metadata_routing=True):
        model = ChainRegressor(learners="ridge", max_iter=0, fill=False, client=threads).set_fit_request(
            groups=True
        )
        pipeline, groups = make_pipeline(StandardScaler(), model), {"groups": np.arange(40) // 2}
        scores = cross_val_score(
            pipeline, x, y, cv=GroupKFold(2), params=groups, scoring=measured_scorer(), error_score="raise"
        )
    assert (-y.std().mean() < scores).all() and (scores < 0).all()


def quick(threads, **more):
    return ChainRegressor(learners=["ridge"], max_iter=0, fill=False, client=threads, **more)


def test_sparse_matrices_give_the_dense_ones_numbers(threads):
    x, y = X.where(X.abs() > 0.5, 0).to_numpy(), Y.to_numpy(copy=True)
    y[0] = 0
    cells = np.nonzero(~np.isnan(y))
    sparse_x, sparse_y = sparse.csr_matrix(x), sparse.coo_array((y[cells], cells), shape=y.shape)
    dense, model = quick(threads).fit(x, y), quick(threads).fit(sparse_x, sparse_y)
    np.testing.assert_allclose(model.predict(sparse_x), dense.predict(x))
    assert model.score(sparse_x, sparse_y) == pytest.approx(dense.score(x, y))
    assert model.run_.store.inputs.datasets[0].features.sparse.nnz == sparse_x.nnz


def test_a_row_counts_by_its_weight(threads):
    spoilt, is_good = Y.add(np.arange(90) // 60 * 50, axis=0), np.arange(90) < 60
    expected = quick(threads).fit(X[:60], Y[:60]).predict(X)
    model = quick(threads).fit(X, spoilt, sample_weight=3 * is_good)
    np.testing.assert_allclose(model.predict(X), expected)
    assert model.score(X, spoilt, is_good) == pytest.approx(model.score(X[:60], Y[:60]))
    slight = quick(threads).fit(X, spoilt, sample_weight=is_good + 1e-4)
    assert np.abs(slight.predict(X) - expected).mean() < 0.5


def test_responses_with_levels(threads):
    grade = pd.cut(X.x1, [-9, -0.5, 0.5, 9], labels=["poor", "fair", "fine"]).astype(str)
    y = pd.DataFrame({"ames": np.where(X.x2 > 0, "pass", "fail"), "grade": grade, "Zn": Y.Zn})
    model = quick(threads, levels={"grade": ["poor", "fair", "fine"]}).fit(X, y)
    assert model.levels_ == {"ames": ("fail", "pass"), "grade": ("poor", "fair", "fine")}
    passes, is_fine = model.predict_chance(X, ["ames=pass", "grade=fine"]).T
    np.testing.assert_allclose(model.predict(X)[:, 0], passes, atol=1e-6)
    assert np.mean((is_fine > 0.5) == (grade == "fine")) > 0.85 and model.score(X, y) > 0.5
    assert model.predict_interval(X).shape == (90, 3, 2)


def test_a_feature_that_unlabelled_rows_lack_is_judged_as_in_a_fit(threads, tmp_path):
    table = X.assign(y=5 * X.x4 + 0.1 * X.x1)
    table.loc[60:, ["x4", "y"]] = np.nan
    run = chain_pipeline(table, "y", tmp_path, client=threads, learners=["ridge"], max_iter=0, fill=False)
    verdicts = quick(threads).fit(table[list(X)], table.y).run_.verdicts
    assert verdicts.verdict[0] == run.verdicts.verdict[0] != "good"


@pytest.mark.slow
def test_it_learns_limits_as_a_fit_does(threads, tmp_path):
    table = survey(60, 0)
    X, y = table.filter(like="x"), table[RESPONSES].astype(object).mask(table[RESPONSES] < 9, "<9")
    model = ChainRegressor(client=threads, fill=True, **QUICK).fit(X, y)
    run = chain_pipeline(X.join(y), RESPONSES, tmp_path, client=threads, fill=True, **QUICK)
    np.testing.assert_allclose(model.predict(X), run.predict(X)[RESPONSES])
    assert (model.impute(X, y)[y == "<9"] < 9).all()
    assert model.score(X, y) > model.score(X, y.replace("<9", 9))


@pytest.mark.parametrize("values", [X["x1"], X["x1"].to_numpy()])
def test_y_may_be_bins_and_may_have_the_name_of_a_feature(values, threads):
    bins = pd.qcut(values, 3)
    model = ChainRegressor(learners=["ridge"], max_iter=0, client=threads).fit(X, bins)
    assert np.abs(model.predict(X) - pd.Categorical(bins).codes).mean() < 0.3
    assert model.score(X, bins) > 0.7 and list(model.feature_names_in_) == list(X)


def test_a_fit_that_fails_leaves_the_estimator_unfitted(threads):
    model = ChainRegressor(client=threads, learners=["ridge"], max_iter=0).fit(X, Y)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, Y[RESPONSES[:2]], sample_weight=-np.ones(len(X)))
    with pytest.raises(NotFittedError):
        model.predict(X)
