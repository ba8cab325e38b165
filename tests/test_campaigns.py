"""Goals, drawn candidates and batches, on alloys whose properties are known."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.campaigns import at_random, hypervolume, mixture_campaign, ours
from ssel_dask import InputError, chain_pipeline
from ssel_dask.decisions.campaign import DesignSpace, Goal
from ssel_dask.decisions.campaign.improvement import Improvement

FEATURES = ["Al", "Ti", "Ni", "T", "route", "humidity"]
SPACE = {"vary": ["Al=0:20", "Ti=0:10", "T=600:900", "route=cast,wrought"], "sum": "Al,Ti,Ni=100"}


def recipes(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform([2, 1, 650, 30], [14, 7, 850, 70], (rows, 4)).round(1))
    table.columns = ["Al", "Ti", "T", "humidity"]
    table["Ni"], table["route"] = 100 - table["Al"] - table["Ti"], random.choice(["cast", "wrought"], rows)
    return table[FEATURES].assign(id=[f"s{seed}-{row}" for row in range(rows)])


def measured(table, noise=1):
    """Aluminium trades elongation for strength, wrought alloys are stronger, and humidity does nothing."""
    errors = noise * np.random.default_rng(len(table)).normal(size=(2, len(table)))
    strength = 500 + 30 * table["Al"] + 20 * table["Ti"] + 80 * (table["route"] == "wrought")
    return table.assign(YS=strength + 20 * errors[0], El=20 - 1.5 * table["Al"] + table["T"] / 40 + errors[1])


OLD = measured(recipes(30, 0))


@pytest.fixture(scope="module")
def fit(threads, tmp_path_factory):
    def fit(table, responses="YS,El", **options):
        folder = tmp_path_factory.mktemp("campaign")
        return chain_pipeline(
            table, responses, folder, client=threads, learners="ridge", max_iter=0, **options
        )

    return fit


@pytest.fixture(scope="module")
def run(fit):
    return fit(OLD)


@pytest.mark.parametrize(("goal", "sign"), [("max YS", 1), ("min YS", -1)])
def test_the_first_pick_is_the_best_and_comes_with_its_recipe_and_prediction(run, goal, sign):
    new = recipes(200, 1)
    picks, truth = run.suggest(new, budget=3, goal=goal), sign * measured(new, 0).set_index("id")["YS"]
    assert picks["id"][0] in truth.nlargest(3).index and len(picks) == 3
    pd.testing.assert_frame_equal(
        picks.set_index("id")[FEATURES],
        new.set_index("id").loc[picks["id"]],
        check_dtype=False,
        check_index_type=False,
    )
    predicted = run.predict(new).set_index("id").loc[picks["id"], ["YS", "YS_lower", "YS_upper"]]
    np.testing.assert_allclose(picks[["prediction", "lower", "upper"]], predicted)
    best, levels = (sign * OLD["YS"]).max(), (np.arange(200) + 0.5) / 200
    draws = sign * run.predict(picks[FEATURES][:1], quantiles=levels).filter(like="YS_q").to_numpy()
    assert picks["gain"][0] == pytest.approx(np.maximum(draws - best, 0).mean(), rel=0.05)
    assert picks["chance"][0] == pytest.approx((draws > best).mean(), abs=0.02)


def test_conditions_on_responses_and_features_bind(run):
    picks = run.suggest(recipes(400, 1), budget=6, goal="max YS & El>30 & route=cast & T<=800")
    assert set(picks["route"]) == {"cast"} and picks["T"].max() <= 800
    truth = measured(picks.drop_duplicates("id"), 0)
    assert len(truth) == 3 and truth["El"].mean() == pytest.approx(30.5, abs=1.5)


@pytest.mark.parametrize("goal", ["max YS", "YS>1000 & El>15"])
def test_copies_of_one_candidate_do_not_fill_a_batch(run, goal):
    grid = (
        recipes(100, 1)
        .drop(columns=["id", "humidity"])
        .merge(pd.Series(range(40, 60, 3), name="humidity"), "cross")
    )
    picks = run.suggest(grid, budget=4 * (goal.count("&") + 1), goal=goal)
    assert len(picks.drop_duplicates(["Al", "Ti", "T"])) == 4


def test_what_was_made_is_not_suggested_under_another_key(fit):
    run, said = fit(pd.concat([OLD, OLD[:15].assign(id=OLD["id"] + "b", YS=OLD["YS"] + 5).dropna()])), []
    listed = pd.concat([OLD[FEATURES].assign(id=OLD["id"] + " again"), recipes(4, 1)])
    picks = run.suggest(listed, budget=99, goal="YS>600", listener=said.append)
    assert sorted(picks["id"]) == [f"s1-{row}" for row in range(4)]
    assert any(str(each).endswith("already made and measured: 30.") for each in said)


def test_a_batch_is_chosen_for_its_price(run):
    rows = recipes(30, 1).assign(
        Al=8.0, Ti=4.0, Ni=88.0, T=[850] * 5 + [700] * 25, YS=[None] * 5 + [830] * 25
    )
    options = {"budget": 26, "cost": {"YS": 25}, "goal": "YS>600 & El>24"}
    assert run.suggest(rows, **options)["id"].nunique() == 25
    # The one dear sample is worth more than the one cheap sample that would crowd it out.
    assert set(run.suggest(rows[4:6], **options | {"goal": "YS>600 & El>27"})["id"]) == {"s1-4"}


def test_a_trade_off_spreads_along_the_front_and_beats_what_is_measured(run):
    picks = run.suggest(budget=12, goal=["max YS", "max El"], **SPACE).drop_duplicates("id")
    assert np.ptp(picks["Al"]) > 8 and picks["humidity"].nunique() == 1
    before, new = (measured(each, 0)[["YS", "El"]].to_numpy() - [500, 10] for each in (OLD, picks))
    assert hypervolume(new) > 1.2 * hypervolume(before)


def test_scalarisations_give_the_hypervolume(run):
    improvement = Improvement(run.store, Goal.of("max YS & min El", run.store))
    known = OLD[["YS", "El"]].to_numpy() * [1, -1]
    scaled = (np.vstack([known, [1200, -25]]) - known.min(axis=0)) / np.ptp(known, axis=0)
    assert improvement.best.mean() * improvement.unit == pytest.approx(hypervolume(scaled[:-1]), rel=0.03)
    improvement.add_values(np.array([[[1200.0], [25]]]))
    assert improvement.best.mean() * improvement.unit == pytest.approx(hypervolume(scaled), rel=0.03)


def test_drawn_recipes_keep_to_their_ranges_and_sums_and_reach_the_best_corner(run):
    drawn = DesignSpace(run.store, SPACE["vary"], SPACE["sum"], None).spread(1)
    assert drawn["Al"].between(0, 20).all() and drawn["Ti"].between(0, 10).all() and drawn.index.is_unique
    np.testing.assert_allclose(drawn[["Al", "Ti", "Ni"]].sum(axis=1), 100)
    simplex = DesignSpace(run.store, (), "Al,Ti,Ni=100", None).spread(1)[["Al", "Ti", "Ni"]]
    np.testing.assert_allclose((simplex > 50).mean(), 0.25, atol=0.03)
    best = run.suggest(budget=1, goal="max YS", **SPACE).iloc[0]
    assert best["Al"] > 19 and best["Ti"] > 9 and best["route"] == "wrought"


def test_each_row_of_a_table_is_tried_with_the_varied_features(run):
    alloys = recipes(3, 1)[["Al", "Ti", "Ni"]]
    picks = run.suggest(alloys, budget=99, goal="max El", vary={"T": [700, 800]})
    assert len(picks) == len(picks.merge(alloys)) == 6 and picks["T"][0] == 800


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "max Ys2"}, "'Ys2', which is not a response"),
        ({"goal": "max YS & min YS"}, "Keep one"),
        ({"goal": "T<700"}, "names no response"),
        ({"goal": "max YS & route>cast"}, "no order"),
        ({"goal": "max YS & route!=cats"}, "and not 'cats'"),
        ({"goal": "max YS & T<hot"}, "with a number"),
        ({"goal": None, "vary": "T=1:2"}, "need a goal"),
        ({"vary": "T=900:600"}, "lower end first"),
        ({"vary": "YS=1:2"}, "not one of the run's features"),
        ({"vary": "route=cats"}, "not cats"),
        ({"vary": ["Al=0:10", "Ti=0:10"], "sum": "Al,Ti=100"}, "Widen"),
        ({"sum": "Al,route=1"}, "numeric features"),
    ],
)
def test_a_bad_goal_or_design_is_refused(run, options, message):
    with pytest.raises(InputError, match=message):
        run.suggest(budget=4, **{"goal": "max YS"} | options)


def test_the_command_says_how_to_give_candidates_and_never_overwrites_results(run, command):
    line = f"suggest {run.location} --budget 3 --goal 'max YS' --out next.csv"
    assert "--vary" in command(line).err
    command(line := f"{line} --vary T=600:900 --vary Al=0:20 --vary Ti=2,4 --sum Al,Ti,Ni=100")
    command(line)
    picks = pd.read_csv("next.csv")
    assert len(picks) == 3 and set(picks["Ti"]) <= {2, 4}
    picks.assign(result=1000).to_csv("next.csv", index=False)
    assert "--overwrite" in command(line, 2).err


def test_a_goal_may_name_levels(fit):
    table = measured(recipes(80, 2))
    grades = pd.cut(table["El"], [0, 24, 30, 99], labels=["poor", "fair", "fine"]).astype(str)
    table = table.assign(El=grades, YS=np.where(table["YS"] > 850, "strong", "weak"))
    run = fit(table, levels=["El=poor,fair,fine", "YS=weak,strong"])
    picks = run.suggest(recipes(200, 1), budget=8, goal="max El & YS=strong")
    truth = measured(picks.drop_duplicates("id"), 0)
    assert (truth["YS"] > 800).all() and truth["El"].mean() > 27
    assert set(picks["prediction"]) <= {"strong", "fair", "fine"}
    assert sorted(run.panel()["response"]) == ["El", "YS"] and len(run.suggest(recipes(2, 1), budget=9)) == 4


def test_the_file_goes_back_into_a_fit(run, fit, tmp_path):
    picks = run.suggest(budget=6, goal="max YS & El>25", out=tmp_path / "next.csv", **SPACE)
    truth = measured(picks, 0)
    results = np.where(picks["response"] == "YS", truth["YS"], truth["El"])
    pd.read_csv(tmp_path / "next.csv").assign(result=results).to_csv(tmp_path / "next.csv", index=False)
    again = fit([OLD, tmp_path / "next.csv"])
    assert again.verdicts["n"].tolist() == [33, 33]
    assert not set(again.suggest(budget=6, goal="max YS & El>25", **SPACE)["id"]) & set(picks["id"])


@pytest.mark.slow
def test_a_campaign_on_a_mixture_beats_random_recipes():
    with ours(max_iter=0, fill=False) as suggest:
        assert mixture_campaign(suggest, 0) > 1.1 * mixture_campaign(at_random, 0)


def test_the_goal_steers_what_is_drawn_and_what_is_held(run):
    picks = run.suggest(budget=2, goal="max YS & route=wrought & Al>=7 & Al<=7.001", vary="Al=0:20")
    assert len(picks) and set(picks["route"]) == {"wrought"} and picks["Al"].between(7, 7.001).all()
    assert set(run.suggest(budget=2, goal="max YS & route=cast", vary="Al=0:20")["route"]) == {"cast"}
    for goal, message in [("T>900", "--vary T="), ("Al>30", "No value of --vary Al")]:
        with pytest.raises(InputError, match=message):
            run.suggest(budget=2, goal=f"max YS & {goal}", vary="Al=0:20")


def test_a_sum_of_some_parts_keeps_the_whole_mixture(run):
    picks = run.suggest(budget=3, goal="max YS", sum="Al,Ti=12")
    np.testing.assert_allclose(picks[["Al", "Ti"]].sum(axis=1), 12)
    np.testing.assert_allclose(picks["Ni"], 88)


def test_a_goal_without_skill_is_warned_of(fit):
    run = fit(OLD.assign(El=np.random.default_rng(1).normal(size=30)))
    for name, warned in [("El", True), ("YS", False)]:
        said = []
        run.suggest(recipes(9, 1), budget=1, goal=f"max {name}", listener=said.append)
        assert ("no better than the mean" in str(said)) == warned


@pytest.mark.parametrize(("goal", "sign"), [("max YS", 1), ("min YS", -1)])
def test_a_limit_is_not_the_best_value_so_far(fit, goal, sign):
    old = measured(recipes(80, 3))
    cells = np.select([old["YS"] > 900, old["YS"] < 800], [">900", "<800"], old["YS"].astype(str))
    run, new = fit(old.assign(YS=cells)), recipes(300, 1)
    truth, best = sign * measured(new, 0)["YS"], (sign * old["YS"]).max()
    beyond_the_limit = new[truth.between(sign * 850 + 80, best - 80)]
    assert run.suggest(beyond_the_limit, budget=1, goal=goal)["chance"][0] < 0.05
    far = recipes(1, 1).assign(
        Al=8 + sign * 8, Ti=4 + sign * 4, Ni=88 - sign * 12, route=["cast", "wrought"][sign > 0]
    )
    assert run.suggest(far, budget=1, goal=goal)["chance"][0] > 0.1


@pytest.mark.parametrize(("goal", "sign"), [("max YS", 1), ("min YS", -1)])
def test_a_lucky_rough_reading_is_not_the_best_value_so_far(fit, goal, sign):
    old, new = measured(recipes(60, 3)).assign(sd=20.0), recipes(300, 1)
    lucky = measured(recipes(1, 4)).assign(YS=850 + sign * 600, sd=400.0)

    def best_pick(table):
        return fit(table, "YS", sd="YS=sd", ignore="El").suggest(new, budget=1, goal=goal).iloc[0]

    without, beside = best_pick(old), best_pick(pd.concat([old, lucky]))
    assert without["chance"] > 0.3
    assert beside["chance"] == pytest.approx(without["chance"], abs=0.15)
