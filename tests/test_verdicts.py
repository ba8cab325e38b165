"""A verdict fits the use: few labels earn no praise by luck, and extrapolation lowers it."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline

QUICK = {"learners": "ridge", "max_iter": 0}


def test_eight_labels_are_rarely_good_and_then_deserve_it(threads, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(408, 2))
    names = [f"y{index}" for index in range(60)]
    truth = pd.DataFrame(x[:, :1] + 0.55 * random.normal(size=(408, 60)), columns=names)
    table = pd.DataFrame(x, columns=["a", "b"]).join(truth)
    run = chain_pipeline(table[:8], names, tmp_path, client=threads, **QUICK)
    found = run.predict(table[8:]).set_axis(truth.index[8:])
    assert (run.verdicts["rrmse"] < 0.5).sum() > 5
    assert (run.verdicts["verdict"] == "good").sum() <= 2
    assert (
        np.mean([truth[name][8:].between(found[f"{name}_lower"], found[f"{name}_upper"]) for name in names])
        > 0.85
    )


def test_a_response_that_is_ranked_well_but_sized_badly_is_not_dismissed(threads, tmp_path):
    random = np.random.default_rng(1)
    x = random.normal(size=(400, 3))
    gold = 0.01 * random.random(400) + (x[:, 0] > 1.75) * np.exp(2.5 * random.normal(size=400))
    table = pd.DataFrame(x, columns=list("abc")).assign(Au=gold, noise=np.exp(2.5 * random.normal(size=400)))
    verdicts = chain_pipeline(table, ["Au", "noise"], tmp_path, client=threads, max_iter=0).verdicts
    assert verdicts["verdict"].tolist() == ["ranking only", "no better than the mean"]


def test_the_verdict_goes_by_the_rows_to_be_predicted(threads, tmp_path):
    random = np.random.default_rng(0)
    x = np.vstack([random.uniform(0, 10, (400, 2)), random.uniform(0, 10, (60, 2))])
    options = {"client": threads, "learners": "gp_smooth", "max_iter": 0}
    found = {}
    for name, shift in (("near", 0), ("far", 14)):
        east, north = x[:, 0] + shift * (np.arange(460) >= 400), x[:, 1]
        y = np.sin(east + north / 3) + np.cos(1.3 * north - east / 2) + 0.1 * random.normal(size=460)
        table = pd.DataFrame({"east": east, "north": north, "y": np.where(np.arange(460) < 400, y, np.nan)})
        run, said = chain_pipeline(table, "y", tmp_path / name, **options), []
        real = np.sqrt(np.mean((run.predict(table[400:], listener=said.append)["y"] - y[400:]) ** 2))
        found[name] = run.verdicts.iloc[0]
        assert 0.6 < found[name]["rmse_new"] / real < 1.6
        assert any("resemble the training rows" in str(line) for line in said) == (name == "near")
    assert found["near"]["verdict"] == "good" and found["far"]["verdict"] in (
        "weak",
        "no better than the mean",
    )
    assert np.isnan(
        chain_pipeline(table[:400], "y", tmp_path / "none", client=threads, **QUICK).verdicts["rmse_new"]
    ).all()


def test_one_lost_sample_is_flagged_and_decides_no_verdict(threads, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"depth": random.normal(size=41), "Fe": random.normal(size=41)})
    table["Cu"] = 10 * table["Fe"] + random.normal(size=41)
    table.loc[40, ["Fe", "Cu"]] = np.nan
    run = chain_pipeline(table, "Cu", tmp_path, client=threads, **QUICK)
    assert run.verdicts.loc[0, "verdict"] == "good" and run.predictions["extrapolating"].all()
    assert run.verdicts.loc[0, "rmse_new"] > 5 * run.verdicts.loc[0, "rmse"]


def test_a_tail_that_a_limit_hides_is_not_good_and_a_detection_limit_changes_nothing(threads, tmp_path):
    random = np.random.default_rng(0)
    a = random.normal(size=200)
    y, z = np.exp(4 + 1.2 * a + random.normal(0, 0.3, (2, 200))).round(1)
    table = pd.DataFrame(
        {"a": a, "y": np.where(y > 80, ">80", y.astype(str)), "z": np.where(z < 20, "<20", z.astype(str))}
    )
    found = chain_pipeline(table, ["y", "z"], tmp_path, client=threads, log=["y", "z"], **QUICK).verdicts
    assert found["rrmse"][0] < 0.5 and found["verdict"][0] in ("rough", "weak")
    assert "only limits" in found["caveat"][0] and found["caveat"][1] == "none"


def test_errors_count_by_their_stated_precision(threads, tmp_path):
    random = np.random.default_rng(0)
    a, stated = random.normal(size=200), np.tile([0.05, 4], 100)
    cells = [
        f"{value:.3f} ± {error}" for value, error in zip(random.normal(50 + a, stated), stated, strict=True)
    ]
    run = chain_pipeline(pd.DataFrame({"a": a, "y": cells}), "y", tmp_path, client=threads, **QUICK)
    assert run.verdicts["verdict"][0] in ("good", "rough") and run.verdicts["rrmse"][0] < 0.4
    found = run.predict(pd.DataFrame({"a": np.linspace(-1.5, 1.5, 200)}))
    widths = found["y_upper"] - found["y_lower"]
    assert widths.max() < 3 * widths.median()


def test_yes_or_no_is_judged_against_the_base_rate(threads, tmp_path):
    random = np.random.default_rng(0)
    a = random.normal(size=300)
    table = pd.DataFrame({"a": a, "hit": random.normal(a, 0.5) > 1, "noise": random.random(300) < 0.2})
    hit, noise = chain_pipeline(
        table, ["hit", "noise"], tmp_path, client=threads, **QUICK
    ).verdicts.itertuples()
    assert hit.verdict in ("rough", "weak") and hit.auc > 0.9 and hit.log_loss < 0.3
    assert noise.verdict == "no better than the mean" and noise.log_loss == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("name", ["patient", "subj"])
def test_skill_that_comes_from_recognising_a_level_says_so(name, threads, tmp_path):
    random, level = np.random.default_rng(0), np.repeat(np.arange(18), 10)
    table = pd.DataFrame({name: [f"G{at}" for at in level], "w": random.normal(size=180)})
    table["y"] = random.normal(10 + random.normal(size=18)[level], 0.2)
    (found,) = chain_pipeline(table, "y", tmp_path, client=threads, **QUICK).verdicts.itertuples()
    assert found.verdict == "only for similar samples" and f"known levels of {name}" in found.caveat
