"""A learner that records its inputs proves which iteration of each companion every fit saw."""

import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from ssel_dask import chain_pipeline, extract_chain_importance
from tests.support import QUICK, products, survey

NAMES = ["Zn", "cd", "Cu", "_junk"]
SORTED = ["_junk", "cd", "Cu", "Zn"]
FEATURES, ROWS, FOLDS = 4, 40, 3


class Recorder(LinearRegression):
    def __init__(self, folder=None):
        super().__init__()
        self.folder = folder

    def fit(self, X, y):
        self.file_ = Path(self.folder, str(time.time_ns()) + str(y.sum()))
        self.file_.write_bytes(pickle.dumps((X, y, None)))
        return super().fit(X, y)

    def predict(self, X):
        trained_on, y, first = pickle.loads(self.file_.read_bytes())
        self.file_.write_bytes(pickle.dumps((trained_on, y, X if first is None else first)))
        return super().predict(X)


def recorded_run(table, tmp_path, client, **options):
    """The run, and each response's (training x, y, first predicted x) in order of fitting."""
    (folder := tmp_path / "records").mkdir()
    learners = {"recorder": Recorder(str(folder))}
    options = {"ensemble": "rmse", "folds": FOLDS, "max_iter": 3, "patience": 9, **options}
    run = chain_pipeline(table, NAMES, tmp_path / "run", client=client, learners=learners, **options)
    records = [pickle.loads(file.read_bytes()) for file in sorted(folder.iterdir())]
    return run, {name: [r for r in records if r[1][0] in table[name].to_numpy()] for name in NAMES}


def delivery(run, name, iteration):
    return run.store.iteration(iteration).lines("delivery", [NAMES.index(name)])[0]


@pytest.fixture
def table():
    table = survey(ROWS, 6, NAMES)
    table.loc[: ROWS - 1, "_junk"] = np.random.default_rng(1).normal(size=ROWS)
    return table


@pytest.mark.parametrize("sweep", ["jacobi", "gauss-seidel"])
def test_every_fit_reads_the_iterations_of_its_recurrence(sweep, table, client, tmp_path):
    threshold = 14
    run, records = recorded_run(table, tmp_path, client, sweep=sweep, threshold=threshold)
    features, folds = table[["x1", "x2", "x3", "x4"]].to_numpy(), run.store.inputs.folds
    active, sizes = NAMES, []
    for iteration in (1, 2, 3):
        for target in NAMES:
            columns = []
            for other in (name for name in active if name != target):
                fresh = sweep == "gauss-seidel" and SORTED.index(other) < SORTED.index(target)
                training = delivery(run, other, iteration if fresh else iteration - 1)[:ROWS]
                columns.append(np.concatenate([training, delivery(run, other, iteration - 1)[ROWS:]]))
            expected = np.column_stack([features, *columns])
            fits = records[target][iteration * (FOLDS + 1) :][: FOLDS + 1]
            for held_out, (trained_on, y, predicted) in zip([*range(FOLDS), -1], fits, strict=True):
                rows = (folds >= 0) & (folds != held_out)
                np.testing.assert_array_equal(trained_on, expected[rows])
                np.testing.assert_array_equal(y, table[target][rows])
                np.testing.assert_array_equal(predicted, expected[folds == held_out])
        means = extract_chain_importance(run, iteration).groupby("feature")["normImportance"].mean()
        active = [name for name in NAMES if means.get(f"{name}.o", -1) >= threshold] or NAMES
        sizes.append(len(active))
    assert run.convergence["nActive"].tolist() == sizes
    assert min(sizes[:2]) < len(NAMES), "the gate must drop a companion for this test to mean anything"
    assert not np.array_equal(delivery(run, "Cu", 1), delivery(run, "Cu", 0))


def test_a_key_in_both_classes_takes_its_training_companions(table, client, tmp_path):
    table["set"] = np.where(table.index < ROWS, "train", "predict")
    table.loc[ROWS, "id"] = table.loc[7, "id"]
    run, records = recorded_run(table, tmp_path, client, max_iter=1)
    _, _, predicted = records["Zn"][-1]
    assert predicted[0, FEATURES] == delivery(run, "cd", 0)[7]
    assert predicted[1, FEATURES] == delivery(run, "cd", 0)[ROWS + 1]


def test_an_empty_active_set_sweeps_without_companions(table, client, tmp_path):
    run, records = recorded_run(table, tmp_path, client, max_companions=0, max_iter=1)
    assert {trained_on.shape[1] for trained_on, _, _ in records["Zn"]} == {FEATURES}
    assert run.convergence["delta"].tolist() == [0]
    assert run.importance.empty


def test_tol_stops_the_run(table, client, tmp_path):
    run, _ = recorded_run(table, tmp_path, client, tol=50)
    assert run.status()["stopped_because"] == "δ fell below tol"
    assert len(run.convergence) == 1


def test_the_shadow_gate_keeps_what_beats_noise(client, tmp_path):
    table = survey(200, 5, NAMES)
    for name in ("Zn", "cd", "Cu"):
        table[name] += 5 * table["x1"] * table["x2"]
    table.loc[40:, ["Zn", "cd"]] = np.nan
    table.loc[:199, "_junk"] = np.random.default_rng(1).normal(size=200)
    run = chain_pipeline(
        table, NAMES, tmp_path, client=client, gate="shadow", max_iter=2, patience=9, fill=False
    )
    first = extract_chain_importance(run, 1)
    wins = (first["normImportance"] > first["shadowImportance"]).groupby(first["feature"]).mean()
    passed = {feature[:-2] for feature in wins.index[wins > 0.5]}
    assert "Cu" in passed
    assert set().union(*run.companions(2).values()) == passed


def test_capped_companions_are_the_most_correlated_deliveries(client, tmp_path):
    names = [f"r{index}" for index in range(9)]
    options = QUICK | {"max_companions": 2, "sweep": "gauss-seidel"}
    run = chain_pipeline(survey(responses=names), names, tmp_path, client=client, **options)
    baseline = run.store.iteration(0).lines("delivery", range(9))[:, :60]
    strength = pd.DataFrame(baseline.T, columns=names).corr().abs()
    for iteration in (1, 2):
        for name, read in run.companions(iteration).items():
            assert set(read) == set(strength[name].drop(name).nlargest(2).index)
    assert run.convergence["nActive"].tolist() == [9, 9]


@pytest.mark.parametrize("sweep", ["jacobi", "gauss-seidel"])
def test_one_worker_and_two_give_the_same_numbers(sweep, client, tmp_path):
    table = survey(gaps=0.2)
    chain_pipeline(table, ["Zn", "cd", "Cu"], tmp_path / "one", workers=1, sweep=sweep)
    chain_pipeline(table, ["Zn", "cd", "Cu"], tmp_path / "two", client=client, sweep=sweep)
    assert products(tmp_path / "one") == products(tmp_path / "two")
