"""New ground in whole runs: what a user sees in the products and from ``predict``."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.new_ground import main
from ssel_dask import chain_pipeline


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


def test_a_noisy_rock_type_gets_wide_intervals_and_is_not_suspected(fit):
    random = np.random.default_rng(0)
    x, noisy = random.normal(size=2_600), random.random(2_600) < 0.3
    y = random.normal(20 + 3 * x, np.where(noisy, 2, 0.3))
    table = pd.DataFrame({"x": x, "rock": np.where(noisy, "B", "A"), "y": y})
    run = fit(table[:600], ["y"])
    predicted = run.predict(table[600:])
    for rows in (noisy[600:], ~noisy[600:]):
        assert 0.84 < covered(predicted[rows], "y", y[600:][rows]) < 0.96
    assert (run.suspects["p_value"] < 0.01).mean() < 0.02
