"""Contributions and effect curves, against truths that are known."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from ssel_dask import InputError, chain_pipeline, open_run
from ssel_dask.explain.background import representative_rows
from ssel_dask.explain.effects import LocalSteps
from ssel_dask.explain.shapley import shapley_values
from ssel_dask.explain.variables import Variable
from tests.support import RESPONSES, survey


@pytest.fixture(scope="module")
def fit(tmp_path_factory, threads):
    def fit(table, responses, **options):
        options = {"learners": ["ridge"], "folds": 3, "max_iter": 0, "products": "none", **options}
        return chain_pipeline(table, responses, tmp_path_factory.mktemp("run"), client=threads, **options)

    return fit


@pytest.fixture(scope="module")
def linear(fit):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(200, 4)), columns=["a", "b", "idle", "noise"])
    table["rock"] = random.choice(["granite", "shale", "chalk"], 200)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=200), "D")
    parts = pd.DataFrame({"a": 2 * table["a"], "b": -table["b"]})
    parts["rock"] = table["rock"].map({"granite": 1.0, "shale": 0.0, "chalk": -2.0})
    table["y"] = parts.sum(axis=1) + random.normal(0, 0.1, 200)
    table["id"] = [f"s{row}" for row in range(200)]
    return fit(table, ["y", "noise"]), table, parts - parts.mean()


def assert_sums_to_predictions(run, found, table, columns=None):
    sums = found.groupby(["id", "response"])["contribution"].sum().unstack()
    predicted = run.predict(table).set_index("id").loc[sums.index, columns or sums.columns]
    np.testing.assert_allclose(sums, predicted, rtol=1e-5, atol=1e-6)


def test_sampled_values_are_shapleys_for_pairwise_interactions():
    def predict(x):
        return (x[:, 0] * x[:, 1] + np.sin(x[:, 2] + x[:, 3]) * x[:, 0] + np.nan_to_num(x[:, 4]))[:, None]

    x, background = np.split(np.random.default_rng(0).normal(size=(7, 6)), [3])
    x[0, 4], x[1], background[:2, 4] = np.nan, background[3], np.nan
    players = np.array([0, 1, 2, 2, 3, 4])
    exact = np.zeros((3, 5))
    for row in range(3):
        for order in permutations(range(5)):
            mixed = [np.where(np.isin(players, order[:step]), x[row], background) for step in range(6)]
            exact[row, order] += np.diff([predict(each).mean() for each in mixed]) / 120
    baseline, found = shapley_values(predict, x, background, players)
    np.testing.assert_allclose(found[:, :, 0], exact, atol=1e-12)
    np.testing.assert_allclose(baseline + found.sum(axis=1), predict(x))


def test_the_background_has_the_tables_means_far_closer_than_random_rows():
    x = np.random.default_rng(0).normal(size=(500, 8))
    x[:, 0], x[::3, 1] = np.exp(x[:, 0]), np.nan
    offsets = (np.nanmean(x[representative_rows(x, 32)], axis=0) - np.nanmean(x, axis=0)) / np.nanstd(
        x, axis=0
    )
    assert np.abs(offsets).max() < 0.1


def test_a_curve_ignores_what_the_model_does_where_there_are_no_samples():
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, 500)
    reference = np.column_stack([a, a + random.normal(0, 0.1, 500)])
    steps = LocalSteps(Variable("a", "number", np.array([0])), reference, 20, 10)
    x = steps.rows()
    curve = steps.curve(2 * x[:, 0] + 100 * (np.abs(x[:, 0] - x[:, 1]) > 2))
    np.testing.assert_allclose(curve.effects, 2 * (curve.values - a.mean()), atol=1e-9)


def test_contributions_are_the_true_parts_and_noise_gets_no_explanation(linear):
    run, table, parts = linear
    events = []
    found = run.explain(listener=events.append)
    assert list(found) == ["id", "response", "feature", "value", "contribution"]
    assert set(found["response"]) == {"y"}
    assert "not explained: noise" in events[0].text
    wide = found.pivot(index="id", columns="feature").loc[table["id"]]
    assert set(wide["contribution"]) == {"(baseline)", "a", "b", "idle", "rock", "day"}
    for name, part in parts.items():
        assert np.abs(wide["contribution", name] - part.to_numpy()).max() < 0.1 * part.std()
    assert wide["contribution", "idle"].abs().max() < 0.05
    assert wide["value", "a"].tolist() == table["a"].tolist()
    assert wide["value", "rock"].tolist() == table["rock"].tolist()
    assert wide["value", "day"].tolist() == table["day"].astype(str).tolist()
    assert_sums_to_predictions(run, found, table)
    assert run.explain(table[:2], responses="noise").empty

    alone = run.explain(table[[False] * 7 + [True] + [False] * 192])
    np.testing.assert_allclose(alone["contribution"], found.query("id == 's7'")["contribution"], atol=1e-6)


def test_effects_are_the_true_curves(linear):
    run, table, parts = linear
    found = run.effects()
    assert list(found) == ["response", "feature", "value", "effect"]
    curves = dict(list(found.groupby("feature", sort=False)))
    assert list(curves)[:3] == ["a", "rock", "b"]
    expected = 2 * (curves["a"]["value"].astype(float) - table["a"].mean())
    np.testing.assert_allclose(curves["a"]["effect"], expected, atol=0.1)
    expected = parts["rock"].groupby(table["rock"]).first()[curves["rock"]["value"]]
    np.testing.assert_allclose(curves["rock"]["effect"], expected, atol=0.1)
    assert set(run.effects("y", features=1)["feature"]) == {"a"}
    with pytest.raises(InputError, match="'z' is not one of"):
        run.effects("z")


def test_the_sum_is_exact_through_the_chain_with_any_learner_and_several_datasets(fit):
    table = survey(70, 6, gaps=0.2)
    table["cd"] = np.square(table["Cu"] - 10) + table["x3"]
    table.loc[72, "x2"] = np.nan
    tables = {"all": table[:-3], "few": table.drop(columns=["x1", "x4"])}
    learners = {"ridge": "ridge", "near": KNeighborsRegressor(3)}
    run = fit(tables, RESPONSES, learners=learners, max_iter=2, patience=9, log=["Zn"])
    assert run.stitch["iteration"].max() > 0
    new = {name: each[68:] for name, each in tables.items()}
    found = run.explain(new)
    assert found["id"].nunique() == 8
    assert_sums_to_predictions(run, found, new)
    assert not found.query("id == 's075' and feature == 'x1'")["contribution"].any()
    with pytest.raises(Exception, match="trust"):
        open_run(run.location).explain()


def test_a_spectrum_is_explained_by_band_and_numbered_features_are_not(fit):
    random = np.random.default_rng(0)
    amounts, wavelengths = random.normal(size=(80, 3)), np.arange(1100, 1580, 5)
    peaks = np.exp(-(((wavelengths - np.array([[1150], [1350], [1500]])) / 15) ** 2))
    spectra = pd.DataFrame(
        amounts @ peaks + random.normal(0, 0.02, (80, 96)), columns=[f"nm{w}" for w in wavelengths]
    )
    others = pd.DataFrame(random.normal(size=(80, 48))).add_prefix("x")
    table = pd.concat([spectra, others], axis=1).assign(y=amounts[:, 1], id=list(map(str, range(80))))
    run = fit(table, ["y"])
    found = run.explain(table[:5])
    assert found["feature"].nunique() == 1 + 24 + 48
    peak = {"nm1320 to nm1335", "nm1340 to nm1355", "nm1360 to nm1375"}
    assert set(found.groupby("feature")["contribution"].std().nlargest(3).index) == peak
    assert set(run.effects(features=3)["feature"]) == peak
    assert_sums_to_predictions(run, found, table[:5])


def test_molecules_are_explained_by_descriptor_and_substructure(fit):
    smiles = ["C" * length + end for length in range(2, 14) for end in ("", "O", "N", "Cl", "(Cl)Cl", "OC")]
    table = pd.DataFrame({"id": smiles, "smiles": smiles, "y": [3.0 * text.count("Cl") for text in smiles]})
    run = fit(table, ["y"], smiles="smiles")
    found = run.explain(table[4:5])
    assert_sums_to_predictions(run, found, table[4:5])
    lines = found.set_index("feature")
    assert lines.loc["smiles: MolWt", "value"] == pytest.approx(98.96, abs=0.01)
    assert lines.loc["smiles: [Cl]", "value"] == 2
    assert lines.loc["smiles: [Cl]", "contribution"] > lines["contribution"].quantile(0.75)


def test_a_yes_or_no_response_is_explained_as_its_probability(fit):
    table = survey(120, 0).drop(columns=RESPONSES)
    table["ames"] = np.where(table["x1"] + 0.3 * table["x2"] > 0.4, "positive", "negative")
    run = fit(table, ["ames"])
    found = run.explain(table[:10])
    assert_sums_to_predictions(run, found, table[:10], ["P(ames=positive)"])
    assert found.loc[0, ["feature", "value"]].tolist() == ["(baseline)", "P(ames=positive)"]


def test_the_command_writes_what_the_method_returns_and_keeps_other_files(linear, command):
    run, table, _ = linear
    table[:3].to_csv("new.csv", index=False)
    expected = run.explain("new.csv")
    for name, read in (("why.csv", pd.read_csv), ("why.csv", pd.read_csv), ("why.parquet", pd.read_parquet)):
        command(f"explain {run.location} new.csv --out {name} --responses y")
        assert read(name)["feature"].tolist() == expected["feature"].tolist()
        np.testing.assert_allclose(read(name)["contribution"], expected["contribution"], atol=1e-9)
    command(f"explain {run.location} --out all.csv")
    assert pd.read_csv("all.csv")["id"].unique().tolist() == table["id"].tolist()
    assert "--overwrite" in command(f"explain {run.location} new.csv --out table.csv", 2).err
