"""Quantiles, chances, floors, limits and totals, from the table to the answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

from ssel_dask import ChainRegressor, InputError, chain_pipeline, evaluate
from ssel_dask.predict.question import Condition

QUICK = {"learners": "ridge", "max_iter": 0}


def twins(rows, seed=0):
    """Two responses whose errors have a correlation of 0.9."""
    x, shared, a, b = np.random.default_rng(seed).normal(size=(4, rows))
    return pd.DataFrame(
        {"x": x, "A": x + 0.9**0.5 * shared + 0.1**0.5 * a, "B>": 0.9**0.5 * shared + 0.1**0.5 * b - x}
    )


@pytest.fixture(scope="module")
def run(threads, tmp_path_factory):
    return chain_pipeline(
        twins(600), ["A", "B>"], tmp_path_factory.mktemp("run"), client=threads, fill=True, **QUICK
    )


def test_quantiles_are_calibrated_and_agree_with_the_interval(run):
    new = twins(3_000, seed=1)
    found = run.predict(new, quantiles="0.05,0.5,0.8")
    assert list(found)[1:7] == ["A", "A_lower", "A_upper", "A_q0.05", "A_q0.5", "A_q0.8"]
    np.testing.assert_allclose(found["A_q0.05"], found["A_lower"])
    for level in (0.05, 0.5, 0.8):
        assert (new["A"] <= found[f"A_q{level}"]).mean() == pytest.approx(level, abs=0.04)


def test_a_joint_chance_knows_that_errors_are_dependent(run):
    conditions = ["A>0", "A>0 & B>>=0", "A>0 & B><0", "a>-1 & A<=1"]
    found = run.predict(pd.DataFrame({"x": [0.0]}), chance=conditions).iloc[0]
    both = multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]]).cdf([0, 0])
    expected = [0.5, both, 0.5 - both, 2 * norm.cdf(1) - 1]
    assert [found[f"P({condition})"] for condition in conditions] == pytest.approx(expected, abs=0.06)


def test_a_measured_value_decides_its_term_and_informs_the_others(run):
    rows = pd.DataFrame({"x": 0.0, "A": [2.0, -2.0], "B>": np.nan})
    found = run.predict(rows, fill=True, chance=["A>=2", "B>>0", "A>=2 & B>>0"])
    assert found["P(A>=2)"].tolist() == [1, 0]
    assert found["P(B>>0)"].tolist() == pytest.approx([1, 0], abs=0.02)
    assert found["P(A>=2 & B>>0)"].tolist() == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("kept", [["A"], []])
def test_fills_are_covered_however_much_is_known(run, kept):
    new = twins(2_000, seed=2)
    found = run.predict(new[["x", *kept]], fill=True)
    assert 0.87 < new["B>"].between(found["B>_lower"], found["B>_upper"]).mean() < 0.95
    assert (found["B>_upper"] - found["B>_lower"]).mean() == pytest.approx(1.45 if kept else 3.3, rel=0.2)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"chance": "C>1"}, "'C', which is not a response"),
        ({"chance": "A=1"}, "not a condition"),
        ({"chance": "A>1&B>>2"}, "join several with ' & '"),
        ({"chance": "A>nan"}, "not a condition"),
        ({"quantiles": [95]}, "between 0 and 1"),
        ({"quantiles": "half"}, "between 0 and 1"),
    ],
)
def test_a_bad_question_is_named(run, asked, cause):
    with pytest.raises(InputError, match=cause):
        run.predict(twins(2), **asked)


def test_a_limit_far_from_the_prediction_is_no_exact_value(run):
    found = run.predict(pd.DataFrame({"x": [0.0], "A": ">500", "B>": np.nan}), fill=True).iloc[0]
    assert 500 < found["A_lower"] < 550 and found["A_upper"] > 900 and found["extrapolating"]


def test_only_the_responses_that_are_asked_for_are_given(run):
    whole = run.predict(twins(5), chance="A>0")
    some = run.predict(twins(5), chance="A>0", responses="B>")
    pd.testing.assert_frame_equal(some, whole.drop(columns=["A", "A_lower", "A_upper"]))


def test_a_name_may_hold_the_word_that_joins_terms():
    assert Condition.of("Oil & grease>5 & pH<=7", ["pH", "Oil & grease"]).terms == ((1, ">", 5), (0, "<=", 7))


def test_the_estimator_gives_quantiles_and_chances(threads):
    table = twins(100)
    model = ChainRegressor(client=threads, **QUICK).fit(table[["x"]], table[["A", "B>"]])
    quantiles = model.predict_quantiles(table[["x"]], [0.05, 0.5, 0.95])
    assert quantiles.shape == (100, 2, 3)
    np.testing.assert_allclose(quantiles[:, :, ::2], model.predict_interval(table[["x"]]))
    assert model.predict_chance(table[["x"]][:3], ["A>0", "A<1"]).shape == (3, 2)
    assert model.predict_chance(table[["x"]][:1], f"A>{quantiles[0, 0, 2]}") == pytest.approx(
        [0.05], abs=1e-3
    )


def test_evaluate_scores_the_distribution(threads):
    scores = evaluate(twins(400), "A", ignore="B>", outer_folds=2, client=threads, **QUICK).scores.set_index(
        "model"
    )
    # The values for a standard normal error.
    assert scores.loc["chain", ["interval_score", "crps"]].tolist() == pytest.approx([4.125, 0.564], rel=0.15)
    assert (
        scores.loc["mean", ["interval_score", "crps"]] > scores.loc["chain", ["interval_score", "crps"]]
    ).all()


def test_evaluate_scores_a_large_table_on_each_responses_own_rows(threads, monkeypatch):
    table = twins(120).assign(A=lambda t: t["A"].mask(t.index % 3 == 0))
    options = {"outer_folds": 2, "client": threads, "fill": False, **QUICK}
    small = evaluate(table, ["A", "B>"], **options).scores
    monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *sizes: True)
    pd.testing.assert_frame_equal(evaluate(table, ["A", "B>"], **options).scores, small, rtol=0.02)
    assert small["n"].tolist() == [80] * 3 + [120] * 3


def test_a_noisy_rock_type_gets_wide_intervals(threads, tmp_path):
    random = np.random.default_rng(0)
    x, noisy = random.normal(size=2_600), random.random(2_600) < 0.3
    y = random.normal(20 + 3 * x, np.where(noisy, 2, 0.3))
    table = pd.DataFrame({"x": x, "rock": np.where(noisy, "B", "A"), "y": y})
    found = chain_pipeline(table[:600], "y", tmp_path, client=threads, **QUICK).predict(table[600:])
    covered = (found["y_lower"] <= y[600:]) & (y[600:] <= found["y_upper"])
    assert covered.groupby(noisy[600:]).mean().between(0.84, 0.96).all()


def ore(rows, seed=0):
    """A quiet background, and a zone of high and erratic grades."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 3))
    zone = np.clip(4 * (x[:, 0] - 0.3), 0, 1)
    grade = np.exp(4 * zone + (0.15 + zone) * random.normal(size=rows))
    return pd.DataFrame(x, columns=list("abc")).assign(Ag=grade), np.exp(4 * zone + (0.15 + zone) ** 2 / 2)


@pytest.mark.parametrize("log", [None, "Ag"])
def test_a_skewed_response_gets_its_background_and_its_peaks_right(log, threads, tmp_path):
    new, means = ore(2_000, seed=1)
    found = chain_pipeline(ore(600)[0], "Ag", tmp_path, client=threads, log=log).predict(new)
    background, peaks = new["a"] < 0.2, new["a"] > 0.6
    assert found["Ag_lower"].min() >= 0
    assert (found["Ag"] / means)[background].median() == pytest.approx(1, abs=0.25)
    assert found["Ag"][peaks].mean() == pytest.approx(means[peaks].mean(), rel=0.2)
    for part in (background, peaks):
        assert (new["Ag"] > found["Ag_upper"])[part].mean() < 0.09
        assert (new["Ag"] < found["Ag_lower"])[part].mean() < 0.09


@pytest.mark.parametrize("ensemble", ["stacked", "rmse"])
def test_there_is_a_floor_only_where_the_labels_show_one(ensemble, threads, tmp_path):
    random, said = np.random.default_rng(0), []
    x = random.uniform(0, 10, 100)
    warmth = 21 - 2 * x + random.normal(0, 0.3, 100)
    table = pd.DataFrame({"x": x, "T": warmth, "Cu": np.exp(warmth / 5), "rain": (warmth - 5).clip(0)})
    options = {"client": threads, "ensemble": ensemble, "listener": said.append, **QUICK}
    table["lifted"] = table["Cu"]
    run = chain_pipeline(table, list(table)[1:], tmp_path, bounds="lifted=:", **options)
    found = run.predict(pd.DataFrame({"x": [12.0]}), chance="T<0").iloc[0]
    assert found["T"] == pytest.approx(-3, abs=0.3) and found["P(T<0)"] > 0.7
    assert found[["Cu_lower", "rain_lower"]].tolist() == [0, 0] and found["lifted"] < 0
    (notice,) = {event.text for event in said if "below 0" in getattr(event, "text", "")}
    assert "Cu" in notice and "rain" in notice and "lifted" not in notice


@pytest.mark.parametrize(("side", "limit"), [("<", 5.5), (">", 6.5), ("<", -6.5)])
def test_a_limit_is_learnt_as_one(side, limit, threads, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 2))
    truth = pd.Series(np.sign(limit) * 6 + x[:, 0] + 0.3 * random.normal(size=500))
    censored = truth < limit if side == "<" else truth > limit
    table = pd.DataFrame(x, columns=["a", "b"]).assign(
        y=truth.astype(object).mask(censored, f"{side}{limit}")
    )
    run = chain_pipeline(table[:300], "y", tmp_path, client=threads, fill=True, **QUICK)
    found, beyond = run.predict(table[300:], fill=True).set_axis(table.index[300:]), censored[300:]
    assert np.sqrt(np.mean((run.predict(table[300:])["y"] - truth[300:].to_numpy()) ** 2)) < 0.36
    # A prediction on the right side of a limit is no error, so the reported one is below the noise.
    assert run.verdicts.loc[0, "rmse"] < 0.3
    ends = found.loc[beyond, ["y", "y_lower", "y_upper"]]
    assert (ends <= limit if side == "<" else ends >= limit).all().all()
    assert truth[300:][beyond].between(ends["y_lower"], ends["y_upper"]).mean() > 0.75


def test_a_tail_that_a_limit_hides_is_not_called_good(threads, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    y = np.exp(4 + 1.2 * x + 0.5 * random.normal(size=200))
    table = pd.DataFrame({"x": x, "y": np.where(y > 80, ">80", y.round(1).astype(str))})
    verdict = chain_pipeline(table, "y", tmp_path, client=threads, max_iter=0).verdicts.iloc[0]
    assert verdict["verdict"] in ("rough", "weak") and "limits" in verdict["caveat"]


def test_a_censored_cell_is_filled_better_than_by_half_its_limit(threads, tmp_path):
    random = np.random.default_rng(0)
    x, shared = random.normal(size=(2, 300, 1))
    truth = pd.DataFrame(np.exp(x / 2 + shared + random.normal(0, 0.3, (300, 3))), columns=list("ABC"))
    table = truth.assign(x=x, A=truth["A"].astype(object).mask(low := truth["A"] < 0.5, "<0.5"))
    run = chain_pipeline(
        table, list("ABC"), tmp_path, client=threads, fill=True, learners="ridge", max_iter=0
    )
    errors = [np.square(truth["A"][low] - guess).mean() for guess in (run.predictions["A"].to_numpy(), 0.25)]
    assert errors[0] < 0.85 * errors[1]


def test_a_response_that_was_never_detected_stays_below_its_limit(threads, tmp_path):
    run = chain_pipeline(twins(30).assign(Au="<0.01"), ["A", "Au"], tmp_path, client=threads, **QUICK)
    found = run.predict(twins(1), chance=["Au>0.0049", "Au>0.0051", "Au>0.01"]).filter(like="Au").iloc[0]
    assert found.tolist() == pytest.approx([0.005, 0.0005, 0.0095, 0.51, 0.49, 0], rel=0.01, abs=1e-5)
    assert "every measured value is <0.01" in run.problems.loc[0, "cause"]


def soils(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    parts = np.exp(1.5 * x + 0.4 * random.normal(size=x.shape))
    shares = pd.DataFrame(100 * parts / parts.sum(axis=1, keepdims=True), columns=["sand", "silt", "clay"])
    return pd.DataFrame(x, columns=list("abc")).join(shares)


def test_parts_sum_to_their_whole_in_predictions_and_fills(threads, tmp_path):
    parts, table = ["sand", "silt", "clay"], soils(120)
    table[parts] = table[parts].mask(np.random.default_rng(0).random((120, 3)) < 0.25)
    options = {"client": threads, "learners": "extra_trees,ridge", "max_iter": 0}
    run = chain_pipeline(table, parts, tmp_path, total="sand,silt,clay=100", **options)
    new = soils(50, seed=1).assign(silt=np.nan, clay=np.nan)
    filled = run.predict(new, fill=True)
    for found in (run.predictions, run.predict(new), filled):
        np.testing.assert_allclose(found[parts].sum(axis=1), 100)
        assert found.filter(regex="sand|silt|clay").stack().dropna().between(0, 100).all()
    np.testing.assert_array_equal(filled["sand"], new["sand"])
    assert (filled["silt_upper"] <= 100 - filled["sand"] + 1e-6).all()
    run.predict(new, out=tmp_path / "new.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new.csv")[parts], run.predict(new)[parts])


def test_a_part_known_only_as_a_loose_limit_does_not_fix_the_others(threads, tmp_path):
    options = {"total": "sand,silt,clay=100", "fill": True, "client": threads, **QUICK}
    run = chain_pipeline(soils(150), ["sand", "silt", "clay"], tmp_path, **options)
    rows = pd.DataFrame({"a": 0.0, "b": 0.0, "c": 0.0, "sand": 40, "silt": [None, "<60"], "clay": None})
    found = run.predict(rows, fill=True)
    widths = found["clay_upper"] - found["clay_lower"]
    assert 0.8 < widths[1] / widths[0] < 1.6
    assert found["clay"][1] == pytest.approx(found["clay"][0], abs=5)


def test_what_a_total_settles_has_no_chance_and_is_not_bought(threads, tmp_path):
    parts = ["sand", "silt", "clay"]
    options = {"total": "sand,silt,clay=100", "fill": True, "learners": "ridge", "max_iter": 0}
    run, new = chain_pipeline(soils(80), parts, tmp_path, client=threads, **options), soils(30, seed=1)
    sandy = new.assign(sand=60.1, silt=np.nan, clay=np.nan)
    assert not run.predict(sandy, fill=True, chance="silt>39.9")["P(silt>39.9)"].any()
    found = run.predict(new, chance=["sand>50 & silt>50", "sand>30 & silt>30"]).filter(like="P(")
    assert found.any().tolist() == [False, True]
    assert not run.predict(new, chance="sand<0")["P(sand<0)"].any()
    clashing = run.predict(sandy.assign(silt=30, clay="<1"), fill=True, chance="clay<1")
    assert (clashing["P(clay<1)"] == 1).all() and clashing["extrapolating"].all()
    assert (run.check(new)["coverage_fill"] == 1).all()
    for goal in (None, "clay>20"):
        assert run.suggest(new.assign(clay=np.nan), budget=9, goal=goal).empty
    assert len(run.suggest(sandy.assign(clay="<20"), budget=9)) == 9
    assert not run.predict(sandy, fill=True, chance="silt<19 & clay<19").filter(like="P(").any(axis=None)
    assert run.suggest(sandy, budget=9, goal="silt>5 & clay>5")["row"].is_unique
    assert run.suggest(sandy, budget=60)["row"].is_unique


@pytest.mark.parametrize(
    ("total", "cause"),
    [("sand,silt,clay=1", "usually sum to 100"), ("sand=100", "two or more"), ("sand,silt", "two or more")],
)
def test_a_total_that_cannot_be_right_is_refused(total, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        chain_pipeline(soils(20), ["sand", "silt", "clay"], tmp_path, total=total)


def test_evaluate_replaces_only_its_own_tables(threads, tmp_path):
    options = {"out": tmp_path, "ignore": "B>", "outer_folds": 2, "client": threads, **QUICK}
    for _ in range(2):
        evaluate(twins(20), "A", **options)
    twins(20).to_csv(table := tmp_path / "evaluation.csv", index=False)
    for source, cause in ((table, "is an input table"), (twins(20), "did not write it")):
        with pytest.raises(InputError, match=cause):
            evaluate(source, "A", **options)
    assert list(pd.read_csv(table)) == ["x", "A", "B>"]


def test_a_total_does_not_hand_a_hidden_part_back(threads):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=200), "A": random.uniform(0, 100, 200)})
    table["B"] = (100 - table["A"]).mask(random.random(200) < 0.65)
    scores = evaluate(table, ["A", "B"], total="A,B=100", outer_folds=2, client=threads, **QUICK).scores
    assert 0.7 < scores.query("response == 'A' and model == 'fill'")["rrmse"].item() < 0.9


def test_a_total_fixes_a_censored_part_which_is_listed_with_the_gaps(threads, tmp_path):
    whole = soils(80)
    table = whole.assign(sand=whole["sand"].astype(object).mask(whole["sand"] < 10, "<10"))
    run = chain_pipeline(
        table, list(whole)[3:], tmp_path, total="sand,silt,clay=100", fill=True, client=threads, **QUICK
    )
    for column in ("sand", "sand_lower", "sand_upper"):
        np.testing.assert_allclose(run.predictions[column], whole["sand"][whole["sand"] < 10], atol=1e-6)


def test_limits_on_both_sides_of_noise_earn_no_score(threads, tmp_path):
    random = np.random.default_rng(0)
    table = (
        pd.DataFrame(random.normal(size=(250, 3))).add_prefix("x").assign(y=random.choice(["<5", ">6"], 250))
    )
    table.loc[200:, "y"] = None
    run = chain_pipeline(table, "y", tmp_path, client=threads, **QUICK)
    assert run.stitch.loc[0, "r2"] < 0.03 and run.verdicts.loc[0, "rmse_new"] >= 0
    assert run.predictions["y"].between(1, 25).all()
