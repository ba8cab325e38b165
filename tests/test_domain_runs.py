"""The applicability domain in whole runs: what a user sees in the products and from ``predict``."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.new_ground import main
from ssel_dask import chain_pipeline, open_run
from tests.support import RESPONSES, survey


@pytest.fixture
def fit(threads, tmp_path):
    def fitted(table, responses, **options):
        return chain_pipeline(
            table, responses, tmp_path / "run", client=threads, learners=["ridge"], max_iter=0, **options
        )

    return fitted


def covered(predicted, name, truth):
    return np.mean((predicted[f"{name}_lower"] <= truth) & (truth <= predicted[f"{name}_upper"]))


@pytest.mark.parametrize("fill", [False, True])
def test_gaps_far_from_a_responses_labels_are_flagged_and_wide(fit, fill):
    random = np.random.default_rng(0)
    east, north = random.uniform(0, 10, (2, 300))
    cadmium = np.minimum(east, 3.5) + random.normal(0, 0.25, 300)
    table = pd.DataFrame({"east": east, "north": north, "Cd": np.where(east <= 3, cadmium, np.nan)})
    table["Cu"] = north + random.normal(0, 0.3, 300)
    said = []
    run = fit(table, ["Cd", "Cu"], fill=fill, listener=said.append)
    assert "more error there than the verdict says: Cd (" in str(said)
    for predicted in (run.predictions, run.predict(table, fill=fill)):
        rows = predicted["row"].astype(int).to_numpy() - 1
        distant = predicted[east[rows] > 5]
        assert len(distant) == (east > 5).sum()
        assert distant["extrapolating_reason"].str.contains("Cd was not measured near here").mean() > 0.97
        assert covered(distant, "Cd", cadmium[rows][east[rows] > 5]) > 0.85
        assert set(predicted["extrapolating_reason"][east[rows] <= 3.5]) == {"none"}


def test_a_blank_or_unseen_category_is_flagged_and_wide(fit):
    random = np.random.default_rng(1)
    rock = random.integers(3, size=200)
    table = pd.DataFrame(
        {"rock": np.array(["shale", "granite", "basalt"])[rock], "depth": random.random(200)}
    )
    run = fit(table.assign(y=10 * rock + random.normal(0, 0.2, 200)), ["y"])
    predicted = run.predict(pd.DataFrame({"rock": ["granite", None, "gneiss"], "depth": 0.5}))
    assert list(predicted["extrapolating"]) == [False, True, True]
    assert predicted["y_upper"][0] - predicted["y_lower"][0] < 1
    assert (predicted["y_lower"][1:] < 1).all() and (predicted["y_upper"][1:] > 19).all()


def test_a_batch_in_other_units_is_flagged_and_covered(fit):
    random = np.random.default_rng(2)
    table = pd.DataFrame(random.lognormal(6, 0.6, (400, 6)), columns=["Fe", "Mn", "Ti", "Al", "K", "Ca"])
    y = table.sum(axis=1) + random.normal(0, 150, 400)
    run = fit(table[:300].assign(y=y), ["y"])
    batch = table[300:] / [1e4, 1e4, 1e4, 1, 1, 1]
    predicted = run.predict(batch)
    assert predicted["extrapolating"].all()
    assert covered(predicted, "y", y[300:].to_numpy()) > 0.85


def test_later_dates_are_not_flagged_and_cost_nothing_without_drift(fit):
    random = np.random.default_rng(3)
    table = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=900).strftime("%Y-%m-%d"), "x": random.normal(size=900)}
    )
    y = table["x"] + random.normal(0, 0.3, 900)
    run = fit(table.assign(y=y[:200]), ["y"])
    assert run.predictions["extrapolating"].mean() < 0.03
    assert run.verdicts["rmse_new"][0] == pytest.approx(0.3, rel=0.15)


def test_the_benchmark_reports_both_splits():
    result = CliRunner().invoke(main, ["--folds", "0", "--few"], catch_exceptions=False)
    assert all(word in result.output for word in ("rmse_new / real", "groups made-up", "random made-up"))
    assert "NaN" not in result.output


def test_a_trend_is_judged_against_guessing_on_the_same_rows(fit):
    random = np.random.default_rng(0)
    depth = np.r_[random.uniform(0, 60, 250), random.uniform(60, 100, 150)]
    y = np.where(depth < 60, random.normal(10 + 0.2 * depth, 0.3), np.nan)
    (found,) = fit(pd.DataFrame({"depth": depth, "y": y}), ["y"]).verdicts.itertuples()
    assert found.verdict in ("rough", "weak") and found.rrmse < found.rrmse_new < 1


def test_gaps_where_a_trend_turns_are_covered_and_limit_the_verdict(fit):
    random = np.random.default_rng(0)
    a, b = random.uniform(0, 10, 200), random.normal(size=200)
    y = 20 + 10 * np.sin(a / 2) + random.normal(0, 0.3, 200)
    table = pd.DataFrame({"a": a, "b": b, "y": np.where(a < 3, y, np.nan), "z": random.normal(b, 0.3)})
    run = fit(table, ["y", "z"])
    assert run.verdicts["verdict"].tolist() == ["only for similar samples", "good"]
    assert covered(run.predict(table[a >= 3], fill=True), "y", y[a >= 3]) > 0.85


def test_a_response_measured_at_one_of_two_sites_is_not_shifted(fit):
    random = np.random.default_rng(3)
    a, north = random.normal(size=300), np.arange(300) < 150
    gold = 9 + a + random.normal(0, 0.5, 300)
    table = pd.DataFrame(
        {"a": a, "Fe": random.normal(10 + a + 4 * north), "Au": np.where(north, gold, np.nan)}
    )
    run = fit(table, ["Fe", "Au"])
    assert run.predictions["Au"].mean() == pytest.approx(gold[~north].mean(), abs=0.5)
    assert covered(run.predictions, "Au", gold[~north]) > 0.9
    assert run.verdicts.loc[1, "verdict"] == "only for similar samples"
    assert "selected samples, judging by Fe" in run.verdicts.loc[1, "caveat"]


@pytest.mark.parametrize("by", ["A", "B", "chance"])
def test_fills_cover_the_samples_that_were_not_selected(fit, by):
    random = np.random.default_rng(1)
    x, shared = random.normal(size=(2, 300))
    truth = pd.DataFrame({"x": x, **{name: random.normal(20 + x + shared, 0.6) for name in "AB"}})
    merit = truth.assign(chance=random.random(300))[by]
    table = truth.assign(B=truth["B"].where(merit > merit.quantile(0.65)))
    run, gaps = fit(table, ["A", "B"]), truth["B"][table["B"].isna()].to_numpy()
    assert covered(run.predictions, "B", gaps) > 0.85
    assert (run.verdicts.loc[1, "caveat"] == "none") == (by == "chance")
    if by == "chance":
        assert covered(run.predictions, "B", gaps) < 0.97
    replayed = run.predict(table, fill=True)[table["B"].isna()].reset_index(drop=True)
    pd.testing.assert_frame_equal(replayed.filter(like="B"), run.predictions.filter(like="B"), rtol=1e-4)


def test_a_mixture_that_misses_its_sum_is_flagged(fit):
    random = np.random.default_rng(4)
    table = pd.DataFrame(
        100 * random.dirichlet([3, 3, 4, 5, 6], 80), columns=["Al", "Ti", "Cr", "Ni", "Fe"]
    ).round(1)
    run, said = fit(table.assign(YS=random.normal(500 + 9 * table["Al"], 20)), ["YS"]), []
    new = pd.DataFrame([share * table.mean() for share in (1, 0.8, 1.2)])
    assert run.predict(new, listener=said.append)["extrapolating"].tolist() == [False, True, True]
    assert "resemble" not in str(said)


def test_among_many_responses_the_flag_says_which_to_distrust(fit):
    random = np.random.default_rng(5)
    series = np.repeat(np.arange(12), 12)
    x = 3 * np.eye(12)[series] + random.normal(0, 0.2, (144, 12))
    names = [f"assay{at}" for at in range(12)]
    labels = np.where((series[:, None] - np.arange(12)) % 12 < 2, random.normal(size=(144, 12)), np.nan)
    table = pd.DataFrame(x, columns=list("abcdefghijkl"))
    run = fit(table.join(pd.DataFrame(labels, columns=names)), names, fill=False)
    predicted = run.predict(table[series == 3] + 0.01)
    assert not predicted["extrapolating"].any()
    far = ", ".join(names[:2] + names[4:])
    assert set(predicted["extrapolating_reason"]) == {f"only for {far}: not measured near here"}


def test_a_large_table_is_judged_from_samples_as_a_small_one_is(threads, tmp_path, monkeypatch):
    table = survey(300, 60, gaps=0.5)
    options = {"client": threads, "learners": "ridge", "max_iter": 0, "fill": False}
    whole = chain_pipeline(table, RESPONSES, tmp_path / "small", **options).verdicts
    monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *_: True)
    monkeypatch.setattr("ssel_dask.store.manifest._PROBED_ROWS", 20)
    run = chain_pipeline(table, RESPONSES, tmp_path / "large", **options)
    assert run.store.inputs.is_large
    pd.testing.assert_frame_equal(run.verdicts, whole, rtol=0.05)


def stored_run(name, folder):
    shutil.unpack_archive(Path(__file__).parent / f"stored_runs/{name}.zip", folder)
    return open_run(folder)


def test_a_stored_run_keeps_the_fills_that_it_shifted(tmp_path):
    run, expected = stored_run("selected-2", tmp_path), pd.read_csv(tmp_path / "filled.csv")
    found = run.predict(pd.read_csv(tmp_path / "new.csv"), fill=True)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, check_dtype=False)


def test_a_run_of_format_1_recalls_only_exact_copies(tmp_path):
    run = stored_run("format-1", tmp_path)
    rows = pd.read_csv(tmp_path / "table.csv").dropna(subset=["Zn", "x3"])[:20].assign(cd=np.nan, Cu=np.nan)
    same, near, further = (
        run.predict(rows.assign(x1=rows["x1"] + by), fill=True)["cd"] for by in (0, 0.015, 0.03)
    )
    assert np.abs(near - further).mean() < 0.5 * np.abs(near - same).mean()
