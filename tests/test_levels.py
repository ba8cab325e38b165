"""Yes/no and graded responses: their probabilities, from the link to the answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal, norm
from sklearn.metrics import log_loss, roc_auc_score

from ssel_dask import InputError, chain_pipeline, evaluate, open_run
from ssel_dask.labels import Labels
from ssel_dask.predict.question import Condition
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.stack.family import Ordinal
from ssel_dask.stack.stack import certain

QUICK = {"learners": "ridge", "max_iter": 0}
YES_NO, GRADES = Ordinal(("0", "1")), ["poor", "fair", "fine"]


def linked(family, values, y, new, groups=None):
    link = family.calibrate(certain(values), Labels.exactly(y.astype(float)), groups, family.bounds)
    return link.distribution(certain(new), family.bounds).probabilities


def test_levels_answer_the_questions_that_numbers_do():
    numbers, rates = np.array([0.0, 1, 4]), np.full(3, 1 / 3)
    found = LevelDistribution(np.array([[0.2, 0.5, 0.3], [0, 1, 0], [np.nan] * 3]), numbers, rates)
    expected = {
        "mean": (found.mean(), [1.7, 1]),
        "deviation": (found.deviation(), [2.41**0.5, 0]),
        "likeliest": (found.likeliest(), [1, 1]),
        "least": (found.quantile([0])[:, 0], [0, 1]),
        "high": (found.quantile([0.71])[:, 0], [4, 1]),
        "below": (found.below(1, inclusive=False), [0.2, 0]),
        "through": (found.below(1, inclusive=True), [0.7, 1]),
        "crps": (found.crps(np.ones(3)), [0.04 + 3 * 0.09, 0]),
        "score": (found.normal_scores(Labels.exactly(np.ones(3)), 0.5), [norm.ppf(0.45), 0]),
        "far away": (found.widened(1e9, (0, 4)).probabilities[:, 0], [1 / 3, 1 / 3]),
    }
    for name, (answer, right) in expected.items():
        assert answer == pytest.approx([*right, np.nan], nan_ok=True), name
    assert found.within(Labels.exactly(np.array([np.nan, 4, 0]))).mean().tolist() == pytest.approx(
        [1.7, 4, 0]
    )


def test_the_link_mends_estimates_that_are_too_timid():
    random = np.random.default_rng(0)
    truth = expit(random.normal(-1, 2, 4_000))
    timid = 0.3 + (truth - 0.3) / 2
    assert np.abs(linked(YES_NO, timid, random.random(4_000) < truth, timid)[:, 1] - truth).mean() < 0.025


def test_a_hundred_rows_cannot_make_anything_certain():
    values = np.linspace(0, 1, 100)
    found = linked(YES_NO, values, values > 0.5, np.array([-5.0, 0, 1, 5]))
    assert found[:, 1] == pytest.approx([0.01, 0.01, 0.99, 0.99], abs=0.002)


def test_copies_of_a_row_are_no_more_evidence():
    values, ends = np.linspace(0, 1, 30), np.array([0.0, 1])
    once = linked(YES_NO, values, values > 0.5, ends)
    copies = linked(YES_NO, values.repeat(9), values.repeat(9) > 0.5, ends, np.arange(30).repeat(9))
    assert copies == pytest.approx(once, abs=1e-3)


def test_a_level_that_was_never_seen_keeps_a_small_probability():
    values = np.linspace(0, 2, 60)
    found = linked(Ordinal(tuple(GRADES)), values, 2 * (values > 1), values)
    assert found.sum(axis=1) == pytest.approx(1)
    assert 1 / 63 <= found[:, 1].min() < found[:, 1].mean() < 0.1


def test_an_estimate_that_betrays_its_fold_earns_nothing():
    """Out of fold, the mean of the others is low exactly where the label is high."""
    y = (np.random.default_rng(0).random(40) < 0.5).astype(float)
    labels, others = Labels.exactly(y), (y.sum() - y) / 39
    ours, base = (
        YES_NO.log_losses(each, labels).mean()
        for each in YES_NO.cross_fitted(others, labels, np.arange(40), None)
    )
    assert ours >= base - 1e-3


def test_the_scores_are_the_textbook_ones():
    random = np.random.default_rng(0)
    chance = random.uniform(0.1, 0.9, 50).round(1)
    y = (random.random(50) < chance).astype(float)
    assert YES_NO.auc(chance, Labels.exactly(y)) == pytest.approx(roc_auc_score(y, chance))
    losses = YES_NO.log_losses(np.column_stack([1 - chance, chance]), Labels.exactly(y))
    assert losses.mean() == pytest.approx(log_loss(y, chance))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("grade>=fair", [(0, ">=", 1)]),
        ("grade = FINE", [(0, ">=", 2)]),
        ("grade=fair & pH<7", [(0, ">=", 1), (0, "<=", 1), (2, "<", 7)]),
        ("grade>0.5", [(0, ">", 0.5)]),
        ("MIC=<4", [(1, "<=", 0)]),
        ("MIC==>8", [(1, ">=", 1)]),
    ],
)
def test_a_condition_may_name_a_level(text, terms):
    assert (
        list(Condition.of(text, ["grade", "MIC", "pH"], {"grade": GRADES, "MIC": ["<4", ">8"]}).terms)
        == terms
    )


def test_a_level_that_does_not_exist_is_named():
    with pytest.raises(InputError, match=r"'good' is not a level.*poor, fair, fine"):
        Condition.of("grade>=good", ["grade"], {"grade": GRADES})


def panel(rows, seed=0):
    """Three results whose hidden errors have a correlation of 0.8, and a coin."""
    random = np.random.default_rng(seed)
    x, shared, *own = random.normal(size=(6, rows))
    hidden = [x + 0.8**0.5 * shared + 0.2**0.5 * each for each in own]
    return pd.DataFrame(
        {
            "x": x,
            "size": hidden[0],
            "ames": np.where(hidden[1] > 0, "pass", "fail"),
            "grade": np.array(GRADES)[np.digitize(hidden[2], [-0.6, 0.6])],
            "coin": (own[3] > 0.5).astype(int),
        }
    )


PANEL = {"responses": ["size", "ames", "grade", "coin"], "levels": "grade=poor,fair,fine", **QUICK}


@pytest.fixture(scope="module")
def run(threads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    chain_pipeline(panel(900), out=folder, client=threads, fill=True, **PANEL)
    return open_run(folder)


def test_each_level_gets_its_probability(run):
    x = np.array([-1.5, 0, 1.5])
    found = run.predict(pd.DataFrame({"x": x}), chance=["ames=fail", "grade>=fair"])
    assert found.columns.is_unique
    assert found["P(ames=pass)"].tolist() == pytest.approx(norm.cdf(x), abs=0.06)
    assert found["P(grade=fair)"].tolist() == pytest.approx(norm.cdf(0.6 - x) - norm.cdf(-0.6 - x), abs=0.06)
    assert found["P(grade>=fair)"].tolist() == pytest.approx(1 - found["P(grade=poor)"])
    assert found["grade"].tolist() == GRADES
    assert found.loc[1, ["grade_lower", "grade_upper"]].tolist() == ["poor", "fine"]
    assert found["coin"].tolist() == pytest.approx(found["P(coin=1)"])
    assert found["coin"].tolist() == pytest.approx([norm.sf(0.5)] * 3, abs=0.05)


def test_levels_and_numbers_err_together(run):
    conditions = ["ames=pass & size>0", "ames=pass & grade=fine", "ames=pass & coin=1"]
    found = run.predict(pd.DataFrame({"x": [0.0]}), chance=conditions).iloc[0]
    both = multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    expected = [both.cdf([0, 0]), both.cdf([0, -0.6]), norm.sf(0.5) / 2]
    assert [found[f"P({each})"] for each in conditions] == pytest.approx(expected, abs=0.04)


def test_fill_passes_a_level_through_and_sharpens_the_others(run):
    new = panel(1_500, seed=1)
    found = run.predict(new.assign(ames=None), fill=True)
    assert found["grade"].tolist() == new["grade"].tolist()
    assert (found["P(grade=fine)"] == (new["grade"] == "fine")).all()
    alone, filled = (log_loss(new["ames"], each["P(ames=pass)"]) for each in (run.predict(new), found))
    assert filled < 0.7 * alone
    assert found["P(ames=pass)"][found["P(ames=pass)"] > 0.8].mean() == pytest.approx(
        (new["ames"] == "pass")[found["P(ames=pass)"] > 0.8].mean(), abs=0.02
    )


def test_verdicts_go_by_the_base_rate(run):
    verdicts, new = run.verdicts.set_index("response"), panel(3_000, seed=2)
    chance = run.predict(new)["P(ames=pass)"]
    assert verdicts.loc["ames", "auc"] == pytest.approx(roc_auc_score(new["ames"], chance), abs=0.03)
    assert verdicts.loc["ames", "log_loss"] == pytest.approx(log_loss(new["ames"], chance), abs=0.04)
    assert verdicts["verdict"].eq("no better than the mean").tolist() == [False, False, False, True]
    assert verdicts.loc["size", ["auc", "log_loss"]].isna().all()


def test_evaluate_scores_levels_by_log_loss(threads):
    found = evaluate(panel(300), outer_folds=2, client=threads, **PANEL)
    scores = found.scores.set_index(["response", "model"])
    assert scores.loc[("ames", "mean"), "log_loss"] == pytest.approx(np.log(2), abs=0.02)
    assert scores.loc[("ames", "chain"), ["log_loss", "auc"]].tolist() == pytest.approx([0.5, 0.83], abs=0.06)
    assert found.verdicts["better_than_mean"].eq("yes").tolist() == [True, True, True, False]


def test_no_skill_is_claimed_for_coins(threads, tmp_path):
    random = np.random.default_rng(0)
    coins = pd.DataFrame(random.random((60, 24)) < np.linspace(0.08, 0.5, 24)).astype(int).add_prefix("y")
    table = pd.DataFrame(random.normal(size=(60, 5))).add_prefix("x").join(coins)
    verdicts = chain_pipeline(
        table, list(coins), tmp_path, client=threads, learners="ridge", max_iter=1
    ).verdicts
    assert set(verdicts["verdict"]) <= {"no better than the mean", "not fitted"}
    assert verdicts["auc"].mean() < 0.55


def test_a_clean_split_of_a_hundred_rows_is_not_taken_for_certainty(threads, tmp_path):
    x = np.random.default_rng(0).normal(size=100)
    run = chain_pipeline(pd.DataFrame({"x": x, "hit": 1 * (x > 0)}), "hit", tmp_path, client=threads, **QUICK)
    found = run.predict(pd.DataFrame({"x": [-1.2, 1.2]}), chance="hit>0.5")
    assert (
        pytest.approx(np.tile([0.02, 0.98], (2, 1)), abs=0.011) == found[["hit", "P(hit>0.5)"]].to_numpy().T
    )
    assert found[["hit_lower", "hit_upper"]].to_numpy().tolist() == [[0, 0], [1, 1]]


def test_levels_are_no_parts_of_a_total(tmp_path):
    table = panel(30).assign(rest=lambda t: 1 - t["coin"])[["x", "coin", "rest"]]
    with pytest.raises(InputError, match="'coin' has levels"):
        chain_pipeline(table, ["coin", "rest"], tmp_path, total="coin,rest=1")


def test_ssels_ensembles_keep_their_numbers(threads, tmp_path):
    table = panel(60)[["x"]].assign(hit=lambda t: 1.0 * (t["x"] > 0), fold=np.arange(60) % 3)
    table.loc[50:, "hit"] = np.nan
    options = {"responses": "hit", "folds": "fold", "ensemble": "rmse", "client": threads, **QUICK}
    nudged = table.assign(hit=table["hit"] + 1e-12 * table.index)
    for name, each in {"levels": table, "numbers": nudged}.items():
        chain_pipeline(each, out=tmp_path / name, **options)
    ours, plain = (pd.read_csv(tmp_path / name / "Yo.csv") for name in ("levels", "numbers"))
    pd.testing.assert_frame_equal(ours, plain, atol=1e-6)
