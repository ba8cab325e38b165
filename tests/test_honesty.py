"""On responses that are pure correlated noise nothing beats the mean, so a run must not say that it did."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline, evaluate
from tests.support import RESPONSES, survey


def correlated_noise(rows, responses, gaps=0.0, group_size=1, seed=0):
    random = np.random.default_rng(seed)
    group = np.arange(rows) // group_size

    def draw(columns):
        return random.normal(size=(rows, columns))[group] + 0.3 * random.normal(size=(rows, columns))

    labels = draw(2) @ random.normal(size=(2, responses)) + 0.3 * draw(responses)
    labels[random.random(labels.shape) < gaps] = np.nan
    names = [f"y{index}" for index in range(responses)]
    table = pd.DataFrame(np.hstack([draw(5), labels]), columns=[*"abcde", *names])
    return table.assign(hole=group), names


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"rows": 100, "responses": 12}, {}),
        pytest.param({"rows": 100, "responses": 12}, {"folds": 20}, marks=pytest.mark.slow),
        ({"rows": 100, "responses": 12}, {"folds": 20, "learners": ["ridge"], "sweep": "gauss-seidel"}),
        ({"rows": 240, "responses": 12, "gaps": 0.6, "group_size": 4}, {}),
        pytest.param({"rows": 60, "responses": 300}, {}, marks=pytest.mark.slow),
    ],
    ids=["5 folds", "20 folds", "a named learner", "sparse and grouped", "300 responses"],
)
def test_noise_is_reported_as_noise(shape, options, client, tmp_path):
    table, names = correlated_noise(**shape)
    run = chain_pipeline(table, names, tmp_path, client=client, group="hole", fill=False, **options)
    reported = run.stitch.set_index("response")["rmse"] / table[names].std(ddof=0)
    assert reported.mean() >= 0.96
    assert (run.verdicts["verdict"] == "no better than the mean").mean() >= 0.9


def test_repeated_rows_do_not_turn_noise_into_signal(threads):
    table, names = correlated_noise(30, 2)
    table = pd.concat([table.drop(columns="hole")] * 3)
    found = evaluate(table, names, outer_folds=3, client=threads, learners="extra_trees", max_iter=0)
    assert found.verdicts["chain_over_mean"].min() > 0.85
    assert (found.verdicts["reported_rmse"].to_numpy() > 0.8 * table[names].std()).all()


def test_ssels_ensemble_on_tiny_folds_earns_no_verdict(threads, tmp_path):
    table, names = correlated_noise(40, 4)
    events = []
    options = {"ensemble": "rmse", "folds": 40, "learners": "ridge", "ignore": "hole"}
    run = chain_pipeline(table, names, tmp_path, client=threads, listener=events.append, **options)
    assert set(run.verdicts["verdict"]) == {"no better than the mean"}
    assert any("too good" in str(event) for event in events)


@pytest.mark.parametrize("rows", [6, pytest.param(12, marks=pytest.mark.slow)])
def test_a_handful_of_rows_rarely_earns_a_verdict_by_chance(rows, threads, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 103))).add_prefix("c")
    run = chain_pipeline(table, list(table)[3:], tmp_path, client=threads, learners="ridge", max_iter=0)
    assert (run.verdicts["verdict"] != "no better than the mean").sum() <= 6


@pytest.mark.slow
def test_evaluate_tells_signal_from_noise(client):
    table = survey(150, 0, gaps=0.2).assign(noise=np.random.default_rng(5).normal(size=150))
    found = evaluate(table, [*RESPONSES, "noise"], outer_folds=3, client=client)
    verdicts, scores = found.verdicts.set_index("response"), found.scores.set_index(["model", "response"])
    assert verdicts["better_than_mean"].tolist() == ["yes", "yes", "yes", "no"]
    assert verdicts.loc["noise", "helped_by_chain"] != "yes"
    assert (scores.loc["fill", "rmse"] < scores.loc["chain", "rmse"])[RESPONSES].all()
    assert scores.loc["chain", "n"].tolist() == table[[*RESPONSES, "noise"]].count().tolist()
    assert 0.85 <= scores.loc[["chain", "fill"], "coverage"].mean() <= 0.96


@pytest.mark.slow
def test_outer_folds_keep_groups_whole_even_unnamed(threads):
    table, names = correlated_noise(120, 2, group_size=6)
    options = {"outer_folds": 3, "client": threads, "learners": ["extra_trees"], "max_iter": 0}
    table["scattered"] = np.arange(120) % 3
    leaky, found, named = (
        evaluate(table, names, **options | {"ignore": "scattered"} | role)
        .scores.query("model == 'chain'")["rrmse"]
        .mean()
        for role in (
            {"ignore": "hole", "outer_folds": "scattered"},
            {"ignore": "hole,scattered"},
            {"group": "hole"},
        )
    )
    assert leaky < 0.8 and min(found, named) > 0.93


def test_a_hidden_cell_cannot_influence_its_own_fill_or_interval(threads, monkeypatch):
    """Change one held-out label: the cell's own predictions stay, and its row's other fills move."""
    from ssel_dask.api import evaluation

    seen, predict = [], evaluation._predict
    monkeypatch.setattr(
        evaluation, "_predict", lambda *arguments: seen.append(predict(*arguments)) or seen[-1]
    )
    table = survey(60, 0).assign(outer=np.arange(60) % 2)
    changed = table.assign(Zn=table["Zn"] + 2 * (table.index == 0))
    for version in (table, changed):
        evaluate(version, RESPONSES, outer_folds="outer", client=threads, learners=["ridge"], fill=True)
    before, after = seen[0], seen[2]
    for model in ("mean", "independent", "chain", "fill"):
        np.testing.assert_array_equal(before[model][:3, 0], after[model][:3, 0])
    assert before["fill"][0, 30] != after["fill"][0, 30]  # The same row's next response.


def test_log_estimates_the_mean_and_takes_zeros(threads, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 2))
    y = np.exp(x[:, 0] + random.normal(size=3000)).round(1)
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(np.arange(3000) < 2000, y, np.nan)})
    run = chain_pipeline(table, ["y"], tmp_path, client=threads, log="y", learners=["ridge"], max_iter=0)
    predicted = run.predictions
    assert (y[:2000] == 0).any()
    assert predicted["y"].mean() == pytest.approx(np.exp(x[2000:, 0] + 0.5).mean(), rel=0.1)
    assert predicted["y_lower"].min() >= 0
    assert 0.87 <= ((predicted["y_lower"] <= y[2000:]) & (y[2000:] <= predicted["y_upper"])).mean() <= 0.94
    widths = predicted["y_upper"] - predicted["y_lower"]
    assert widths[x[2000:, 0] > 1].mean() > 3 * widths[x[2000:, 0] < -1].mean()


def independent_noise(rows, group_size, seed):
    """Six positive responses with gaps, which say nothing of each other either."""
    random, group = np.random.default_rng(seed), np.arange(rows) // group_size
    values = random.normal(size=(rows, 9))[group] + 0.5 * random.normal(size=(rows, 9))
    table = pd.DataFrame(values, columns=[*"abc", *"uvwxyz"]).assign(hole=group)
    table[[*"uvwxyz"]] = np.exp(table[[*"uvwxyz"]] / 2).mask(random.random((rows, 6)) < 0.1)
    return table


@pytest.mark.parametrize("log", [None, "*"])
@pytest.mark.parametrize(
    ("rows", "group_size", "folds", "extreme"),
    [
        (60, 12, 5, 1),
        *(pytest.param(*many, marks=pytest.mark.slow) for many in [(60, 1, 20, 1), (24, 1, 24, 1)]),
        (50, 1, 5, 1_000),
    ],
    ids=["5 groups", "20 folds", "leave one out", "one extreme row"],
)
def test_fill_and_the_log_scale_claim_nothing_on_noise(
    rows, group_size, folds, extreme, log, client, tmp_path
):
    table = independent_noise(rows, group_size, seed=rows + folds)
    table.loc[7, [*"uvwxyz"]] = extreme
    verdicts = chain_pipeline(
        table, [*"uvwxyz"], tmp_path, client=client, group="hole", folds=folds, log=log
    ).verdicts
    assert verdicts[["rrmse", "rrmse_fill"]].mean().min() >= 0.95
    assert set(verdicts["verdict"]) == {"no better than the mean"}
