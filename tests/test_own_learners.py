"""Any scikit-learn regressor as a learner."""

import errno
import os
import sys

import pytest
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import RadiusNeighborsRegressor

from ssel_dask import chain_pipeline, open_run
from tests.support import RESPONSES, products, survey

TABLE = survey(40, 4)


class Quitting(Ridge):
    def fit(self, X, y):
        sys.exit("enough")


class Caching(Ridge):
    def fit(self, X, y):
        if os.path.exists("disk is full"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().fit(X, y)


@pytest.fixture
def fit(threads, tmp_path):
    def fit(learner, out="run", table=TABLE):
        learners = {"own": learner, "plain": Ridge()}
        return chain_pipeline(
            table, RESPONSES, tmp_path / out, client=threads, learners=learners, max_iter=0, ensemble="rmse"
        )

    return fit


def test_a_meta_estimator_and_its_splitter_are_seeded(fit, tmp_path):
    splitter = KFold(2, shuffle=True)
    for out in ("a", "b"):
        assert fit(StackingRegressor([("a", Ridge())], cv=splitter), out).problems.empty
    assert products(tmp_path / "a") == products(tmp_path / "b")


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
def test_a_row_that_a_learner_cannot_answer_changes_no_other(fit):
    learner = RadiusNeighborsRegressor(radius=5)
    far = fit(learner, "far", TABLE.assign(x1=TABLE["x1"] + 99 * (TABLE.index == 43)))
    assert far.predictions.notna().all().all()
    assert far.predictions[:3].equals(fit(learner).predictions[:3])


def test_a_learner_that_exits_is_only_a_problem(fit):
    assert set(fit(Quitting()).problems["cause"]) == {"SystemExit: enough"}


def test_a_full_disk_inside_a_learner_stops_the_run_for_recovery(fit, threads, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "disk is full").touch()
    with pytest.raises(OSError, match="No space"):
        fit(Caching())
    (tmp_path / "disk is full").unlink()
    assert open_run(tmp_path / "run", trust=True).resume(client=threads).problems.empty


def test_a_learner_whose_code_has_changed_is_fitted_again(fit, monkeypatch):
    assert len(fit(Quitting()).problems)
    monkeypatch.setattr(Quitting, "fit", Ridge.fit)
    assert fit(Quitting()).problems.empty
