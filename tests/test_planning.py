"""Panels and suggestions, on tables whose best answers are known."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.planning import HeldOut
from benchmarks.sets import Set
from ssel_dask import InputError, chain_pipeline, open_run
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.panel import panel_steps, recommended
from ssel_dask.decisions.prices import read_prices
from ssel_dask.predict.replay import Replay
from ssel_dask.stack.gaussian import FactorGaussian
from tests.support import files, survey

NAMES = ["a1", "a2", "a3", "b1", "b2", "easy"]
QUICKEST = {"learners": ["ridge"], "max_iter": 0}


def families(rows, seed=0):
    """Three responses share one hidden cause, two share another, and the features all but tell the last."""
    random = np.random.default_rng(seed)
    x, hidden = random.normal(size=(2, rows, 2))
    y = np.column_stack([hidden[:, [0, 0, 0, 1, 1]] + 0.7 * x[:, :1], 2 * x[:, 1]])
    table = pd.DataFrame(10 + y + random.normal(0, 0.2, y.shape), columns=NAMES)
    return table.assign(x1=x[:, 0], x2=x[:, 1], id=[f"s{seed}-{row}" for row in range(rows)])


def blank(table, names=NAMES):
    return table.assign(**dict.fromkeys(names, np.nan))


def cells(suggestions):
    return list(zip(suggestions["id"], suggestions["response"], strict=True))


@pytest.fixture(scope="module")
def fit(threads, tmp_path_factory):
    def fit(table, responses=NAMES, **options):
        return chain_pipeline(
            table, responses, tmp_path_factory.mktemp("run"), client=threads, **QUICKEST, **options
        )

    return fit


@pytest.fixture(scope="module")
def filling(fit):
    return fit(families(95), fill=True)


@pytest.fixture(scope="module")
def unfilled(fit):
    return fit(pd.concat([families(95), blank(families(5, 9))], ignore_index=True))


@pytest.fixture(params=["filling", "unfilled"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def held_out(filling):
    table = pd.concat([families(95).assign(fold=1), families(300, 1).assign(fold=0)])
    return HeldOut(filling, Set("families", table, ["x1", "x2"], NAMES, NAMES), 0, draws=4)


@given(st.integers(0, 999), st.integers(0, 3), st.lists(st.booleans(), min_size=5, max_size=5))
def test_factors_give_what_the_whole_covariance_does(seed, factors, flags):
    random, measured = np.random.default_rng(seed), np.array([False, *flags])
    dependence = FactorGaussian(random.normal(size=(6, factors)), random.uniform(0.05, 1, 6))
    covariance = dependence.loadings @ dependence.loadings.T + np.diag(dependence.noise)
    prices = random.uniform(0.5, 2, 6)

    def variances(known):
        told = covariance[:, known] @ np.linalg.solve(covariance[known][:, known], covariance[known])
        return (covariance - told).diagonal()[~known]

    def total(known):
        return np.sqrt(variances(known)).sum()

    sample = Conditioned(dependence, measured)
    np.testing.assert_allclose(sample.variances[~measured], variances(measured), atol=1e-8)
    gains = np.array([total(measured) - total(measured | (np.arange(6) == each)) for each in range(6)])
    best = (gains / prices).argmax()
    assert sample.best(np.sqrt, prices, ~measured) == (best, pytest.approx(gains[best]))


def test_a_panel_takes_one_of_each_family_first(run):
    panel = run.panel()
    assert list(panel) == ["response", "cost", "rrmse_left"]
    assert [name[0] for name in panel["response"][:2]] == ["a", "b"]
    assert sorted(panel["response"]) == NAMES
    assert (panel["rrmse_left"].diff()[1:] < 0).all() and panel["rrmse_left"].iloc[-1] == 0
    advised = recommended(panel_steps(run.store))
    assert [NAMES[step.response] for step in advised] == panel["response"][:2].tolist()
    assert advised[-1].error == pytest.approx(panel["rrmse_left"][1] * 6 / 4)


def test_a_panel_never_buys_the_last_part_of_a_total(fit):
    table = families(40).assign(rest=lambda table: 100 - table["a1"] - table["b1"])
    panel = fit(table, ["a1", "b1", "rest"], total="a1,b1,rest=100").panel()
    assert len(panel) == 2 and panel["rrmse_left"][1] == 0


def test_the_error_left_is_what_fill_makes_on_new_rows(run, held_out):
    panel = run.panel()
    real = held_out.errors([np.isin(NAMES, list(panel["response"][:size])) for size in (1, 2, 3)])
    np.testing.assert_allclose(panel["rrmse_left"][:3], real, rtol=0.15)


@pytest.mark.parametrize("fill", [False, True])
def test_chance_correlations_promise_nothing(fit, fill):
    names = [f"y{i}" for i in range(12)]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 13)), columns=[*names, "x"])
    left = fit(noise, names, fill=fill).panel()["rrmse_left"]
    assert left[5] == pytest.approx(0.5, abs=0.05)


def test_picks_beat_more_random_ones(held_out):
    assert list(held_out.panels())[-1]["random picks to match, times"] > 1.25
    assert min(score["random picks to match, times"] for score in held_out.suggestions()) > 1.5


def test_a_panel_minds_prices_and_a_budget(filling):
    panel = filling.panel(cost=["a3=2", "a*=50", "b?=3"], budget=6)
    assert panel["response"][0] == "a3" and panel["cost"].tolist() == [2, 3, 1]
    assert filling.panel(cost={"easy": 0})["response"][0] == "easy"
    assert filling.panel(budget=0.5).empty


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("a1", "NAME=PRICE"),
        ("a1=-1", "0 or more"),
        ("a1=nan", "0 or more"),
        ({"a1": None}, "0 or more"),
        ("a9=1", "a9"),
    ],
)
def test_a_bad_price_is_refused(cost, message):
    with pytest.raises(InputError, match=message):
        read_prices(cost, NAMES)


def test_a_name_may_hold_an_equals_sign_or_brackets():
    assert read_prices(["T=300=4", "Au [ppm]=2"], ["T=300", "Au [ppm]", "Au p"]).tolist() == [4, 2, 1]


def test_a_pick_discounts_its_family(run):
    suggestions = run.suggest(blank(families(10, 2)), budget=20)
    assert list(suggestions) == ["id", "response", "cost", "gain"]
    assert len({(key, name[0]) for key, name in cells(suggestions) if name != "easy"}) == 20
    assert suggestions["gain"].is_monotonic_decreasing


def test_so_does_a_value_that_is_already_measured(run):
    suggestions = run.suggest(blank(families(10, 2), NAMES[1:]), budget=10)
    assert suggestions["id"].is_unique and suggestions["response"].str.startswith("b").all()


def test_suggestions_keep_to_the_budget_and_to_the_gaps(filling):
    rows = blank(families(4, 2), ["a1", "b1", "easy"])
    everything = filling.suggest(rows, budget=1e6)
    assert sorted(cells(everything)) == [(key, name) for key in rows["id"] for name in ["a1", "b1", "easy"]]
    assert len(filling.suggest(rows, budget=0.3, cost="*=0.1")) == 3
    priced = filling.suggest(blank(rows), budget=23, cost={"a*": 10, "b*": 100, "easy": 3})
    assert priced["cost"].tolist() == [10, 10, 3]
    assert list(filling.suggest(rows, budget=0)) == list(filling.suggest(budget=5)) == list(everything)
    assert filling.suggest(budget=5).empty
    with pytest.raises(InputError, match="budget"):
        filling.suggest(rows, budget=-1)


@pytest.mark.parametrize("goal", [None, "a1>10 & b1>10"])
def test_chunks_change_nothing(filling, monkeypatch, goal):
    rows = blank(families(12, 2), NAMES[:-1])
    whole = filling.suggest(rows, budget=6, goal=goal)
    monkeypatch.setattr(Replay, "chunk_rows", 5)
    pd.testing.assert_frame_equal(filling.suggest(rows, budget=6, goal=goal), whole)


def test_a_goal_takes_the_likeliest_samples_whole(filling):
    goal, rows = "a1>10.5 & easy>10", families(200, 3)
    asked = blank(rows, ["a1", "easy"])
    suggestions = filling.suggest(asked, budget=41, goal=goal)
    chances = filling.predict(asked, fill=True, chance=goal).set_index("id")[f"P({goal})"].nlargest(20)
    assert list(suggestions) == [
        "id",
        "response",
        "cost",
        "gain",
        "chance",
        "prediction",
        "lower",
        "upper",
        "x1",
        "x2",
    ]
    assert sorted(cells(suggestions)) == sorted(
        (key, name) for key in chances.index for name in ("a1", "easy")
    )
    np.testing.assert_allclose(suggestions["chance"][::2], chances)
    found = rows.set_index("id").loc[chances.index].eval(goal).sum()
    assert suggestions["gain"].sum() == pytest.approx(found, abs=2) and found >= 18


def test_a_goal_passes_over_what_is_settled(run):
    rows = blank(families(6, 2)).assign(a1=["12", "9", "<9", ">11", "<12", "12"], b1=[*[None] * 5, 12])
    suggestions = run.suggest(rows, budget=99, goal=["a1>11", "b1>9", "b1<12.5"])
    assert sorted(cells(suggestions)) == [("s2-0", "b1"), ("s2-3", "b1")]


def test_the_own_table_with_limits_a_composite_key_and_responses_without_a_model(fit):
    table = families(40).astype({"a1": object}).assign(rare=np.nan, same=5.0, hole="h", id=range(40))
    table.loc[:5, "a1"], table.loc[6:8, "b1"], table.loc[0, "rare"] = "<9", np.nan, 1
    run, said = fit(table, [*NAMES, "rare", "same"], key=["hole", "id"]), []
    suggestions = run.suggest(budget=99, listener=said.append)
    assert list(suggestions)[:3] == ["hole", "id", "response"]
    assert sorted(cells(suggestions)) == [("6", "b1"), ("7", "b1"), ("8", "b1")]
    assert "rare, same" in str(said[0])
    assert sorted(run.panel()["response"]) == NAMES
    with pytest.raises(InputError, match="rare has no model"):
        run.suggest(budget=5, goal="rare>1")


def test_a_value_on_a_prediction_row_is_not_bought_again(fit):
    table = pd.concat([families(30).assign(set="train"), blank(families(2, 1), ["b1"]).assign(set="predict")])
    run = fit(table, set_column="set", fill=False)
    assert sorted(cells(run.suggest(budget=99))) == [("s1-0", "b1"), ("s1-1", "b1")]


def test_one_response_and_a_key_named_like_a_column(fit):
    run = fit(survey(30, 3).rename(columns={"id": "cost"}), ["Zn"], key="cost", features="x*")
    assert run.panel().to_numpy().tolist() == [["Zn", 1, 0]]
    assert sorted(run.suggest(budget=9)["cost_"]) == ["s030", "s031", "s032"]


def test_several_datasets(fit):
    table, new = survey(gaps=0.2), survey(0, 4, seed=1)
    left, right = (["id", *features, "Zn", "cd", "Cu"] for features in (["x1", "x2"], ["x3", "x4"]))
    run = fit({"left": table[left][:65], "right": table[right][5:]}, ["Zn", "cd", "Cu"])
    suggestions = run.suggest(budget=999)
    assert len(suggestions) == table.isna().sum().sum() and (suggestions["gain"] > 0).all()
    assert len(run.suggest({"left": new[left][:3], "right": new[right][1:]}, budget=99)) == 12
    assert run.panel()["rrmse_left"].between(0, 1).all()


def test_a_run_of_the_first_format(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored_runs/format-1.zip", tmp_path)
    before, run = files(tmp_path), open_run(tmp_path)
    assert 0 < run.panel()["rrmse_left"][0] < run.verdicts["rrmse"].mean()
    assert (run.suggest(budget=3)["gain"] > 0).sum() == 3
    assert run.suggest(tmp_path / "table.csv", budget=3, goal="cd>10")["chance"].between(0.5, 1).sum() == 3
    assert files(tmp_path) == before


def test_the_commands(command, unfilled):
    run = unfilled.location
    said = command(f"panel {run} --cost 'b*=2' --out plan.csv").err
    assert "Measure these 2 of 6, for 3 a sample" in said and "--fill" in said
    pd.testing.assert_frame_equal(pd.read_csv("plan.csv"), unfilled.panel(cost="b*=2"), check_dtype=False)
    command(f"panel {run} --out plan.csv")
    assert "--overwrite" in command(f"suggest {run} --budget 4 --out plan.csv", 2).err
    assert "4 values on 4 samples" in command(f"suggest {run} --budget 4 --out plan.csv --overwrite").err

    blank(families(9, 2)).drop(columns="x2").to_csv("new.csv", index=False)
    families(9, 2)[["id", "x2"]].to_csv("more.csv", index=False)
    line = f"suggest {run} new.csv --join more.csv --budget 2 --goal 'easy>10'"
    assert "to meet easy>10" in command(f"{line} --out plan.csv").err
    assert set(pd.read_csv("plan.csv")["id"]) == set(families(9, 2).nlargest(2, "x2")["id"])
    assert "input table" in command(f"{line} --out more.csv --overwrite", 2).err
    assert "no rows to join to" in command(f"suggest {run} --join more.csv --budget 2 --out -", 2).err
