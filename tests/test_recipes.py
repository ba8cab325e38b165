"""The recipes that suggest writes can be made, and go back into a fit as they are."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import InputError, chain_pipeline

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"id": range(1, 41), "x": RANDOM.uniform(0, 10, 40).round(2), "t": np.arange(40) % 24 + 1}
)
TABLE["y"] = (TABLE["x"] + TABLE["t"] / 2 + RANDOM.normal(0, 0.1, 40)).round(2)
RAIN = pd.DataFrame({"site": list("ABCDE"), "rain": [1.0, 5, 2, 8, 3]})


@pytest.fixture
def fit(threads, tmp_path):
    def fit(tables, **options):
        quick = {"client": threads, "learners": "ridge", "max_iter": 0, "overwrite": True}
        return chain_pipeline(tables, "y", tmp_path / "run", **quick | options)

    return fit


@pytest.fixture
def round_trip(fit, tmp_path):
    def round_trip(text, asked, **options):
        """The picks, and their features as the next fit reads them."""
        (old := tmp_path / "old.csv").write_text(text)
        run, out = fit(old, **options), tmp_path / "next.csv"
        before = run.store.inputs.schema.encodings[0].names
        for _ in range(2):  # It knows its own file.
            run.suggest(**{"goal": "max y", "budget": 2, "out": out} | asked)
        picks = pd.read_csv(out, dtype=str)
        picks.assign(result=picks["prediction"]).to_csv(out, index=False)
        inputs = fit([old, out], **options).store.inputs
        assert inputs.schema.encodings[0].names == before and inputs.training.sum() == 42
        return picks, pd.DataFrame(inputs.datasets[0].features[:][40:], columns=before)

    return round_trip


@pytest.mark.parametrize("unit", ["h", " %"])
def test_units_in_cells(round_trip, unit):
    text = TABLE.assign(t=TABLE["t"].astype(str) + unit).to_csv(index=False)
    _, read = round_trip(text, {"vary": ["x=0:10", f"t=1{unit}:30{unit}"], "goal": f"max y & t<=24{unit}"})
    assert read["t"].max() == 24


def test_a_unit_may_be_spelt_in_any_way_but_is_never_converted(fit):
    run = fit(TABLE.assign(t=TABLE["t"].astype(str) + " mg/kg"))
    assert run.suggest(goal="max y", budget=1, vary="t=2e1ppm,3 mg/kg")["t"].tolist() == ["20 mg/kg"]
    for other in ("20 ppb", "<20 ppm"):
        with pytest.raises(InputError, match="in mg/kg"):
            run.suggest(goal="max y", budget=1, vary=f"t={other}")


def test_a_row_of_units(round_trip):
    text = TABLE.to_csv(index=False).replace("\n", "\n,mm,h,%\n", 1)
    assert round_trip(text, {"vary": "x=8mm,9mm"})[1]["x"].tolist() == [9, 8]


@pytest.mark.parametrize("stated", ["", "h"])
def test_a_row_of_units_beside_units_in_cells(round_trip, stated):
    text = TABLE.assign(t=TABLE["t"].astype(str) + "h").to_csv(index=False)
    picks, _ = round_trip(text.replace("\n", f"\n,mM,{stated},MPa\n", 1), {"vary": ["x=8,9", "t=20"]})
    assert picks["x"].astype(float).tolist() == [9, 8] and set(picks["t"]) == {"20 h"}


@pytest.mark.parametrize(
    "asked", [{"vary": "wet=true,false"}, {"vary": "x=0:10", "goal": "max y & wet=true"}]
)
def test_true_and_false(round_trip, asked):
    wet = TABLE["id"] % 3 == 0
    _, read = round_trip(TABLE.assign(wet=wet, y=TABLE["y"] + 5 * wet).to_csv(index=False), asked)
    assert read["wet"][0] == 1


def test_weights_and_folds(round_trip):
    text = TABLE.assign(w=3, f=TABLE["id"] % 4).to_csv(index=False)
    picks, _ = round_trip(text, {"vary": "x=0:10"}, weight="w", folds="f")
    assert picks["w"].astype(float).tolist() == [3, 3]


def test_candidates_without_a_key_get_new_ones_that_end_in_their_row_number(round_trip):
    picks, _ = round_trip(TABLE.to_csv(index=False), {"table": pd.DataFrame({"x": [1, 9, 9, 5], "t": 30})})
    assert [key.rpartition("-")[2] for key in picks["id"]] == ["2", "4"]


def test_a_joined_run_takes_its_recipes_back(round_trip):
    table = TABLE.assign(site=list("ABCDE") * 8, y=TABLE["y"] + np.tile(2 * RAIN["rain"], 8))
    picks, read = round_trip(table.to_csv(index=False), {"vary": "site=A,D"}, join=RAIN)
    assert read["rain"].tolist() == RAIN.set_index("site")["rain"][picks["site"]].tolist()


def test_joined_columns_follow_their_key(fit):
    table = TABLE.assign(site=list("ABCDE") * 8, y=TABLE["y"] + np.tile(2 * RAIN["rain"], 8))
    run = fit(table, join=RAIN)
    for asked in [{"vary": "site=a,D"}, {"vary": "x=1,2", "table": RAIN[["site"]]}, {"vary": "x=1,2"}]:
        picks = run.suggest(goal="max y", budget=9, **asked)
        assert len(picks.merge(RAIN)) == len(picks) > 1
    assert set(run.suggest(goal="max y & rain>6", budget=2, vary="x=0:9")["site"]) == {"D"}
    with pytest.raises(InputError, match="Vary site instead"):
        run.suggest(goal="max y", budget=2, vary="rain=1:9")
    new = pd.DataFrame({"site": ["Z"], "rain": [9.0]})
    assert set(run.suggest(new, goal="max y", budget=2, vary="x=0:9")["rain"]) == {9}
    with pytest.raises(InputError, match="do not give rain for site=Z"):
        run.suggest(new[["site"]], goal="max y", budget=2, vary="x=0:9")


def test_drawn_candidates_that_all_fail_a_condition_are_told_to_be_other_ones(fit):
    run, said = fit(TABLE.assign(site=list("ABCDE") * 8), join=RAIN), []
    assert run.suggest(goal="max y & rain>6", budget=2, vary="site=A,B", listener=said.append).empty
    assert "None of the 2 candidates" in str(said) and "other values of --vary" in str(said[-1])


def test_a_column_of_the_first_table_may_be_varied_though_it_follows_the_key(fit):
    run = fit(TABLE.assign(site=list("ABCD") * 10, oven=[100, 100, 150, 150] * 10), join=RAIN)
    picks = run.suggest(goal="y>1", budget=2, vary=["oven=110,120", "site=D"])
    assert sorted(picks["oven"]) == [110, 120] and set(picks["rain"]) == {8}


def test_a_key_that_occurs_once_brings_its_joined_columns(fit):
    names = [f"L{each}" for each in range(25)]
    ligands = pd.DataFrame({"lig": names, "cone": np.arange(25.0) ** 2, "kind": ["P"] * 24 + ["N"]})
    run = fit(TABLE.assign(lig=names + names[:15]), join=ligands, features="*,lig")
    picks = run.suggest(goal="y>1", budget=3, vary="lig=L1,L20,L24")
    assert len(picks.merge(ligands)) == 3


def test_joined_columns_are_one_real_site_s_when_the_site_is_the_group(fit):
    table = TABLE.assign(site=list("ABCDEDCB") * 4 + list("DDAABCEE"))
    sites = RAIN.assign(alt=[10, 900, 20, 800, 30])
    run = fit(table, join=sites, group="site")
    for site, asked in [
        ("D", {}),
        ("B", {"goal": "max y & alt>850"}),
        ("E", {"table": pd.DataFrame({"site": ["e"]})}),
    ]:
        picks = run.suggest(**{"goal": "max y", "budget": 1, "vary": "x=0:9"} | asked)
        assert picks.merge(sites)["site"].tolist() == [site]
    with pytest.raises(InputError, match=r"rain came by --join.*Give a table that lists site"):
        run.suggest(goal="max y", budget=2, vary="rain=1:9")


def test_a_join_may_add_the_key_of_the_next(fit):
    sites = RAIN.assign(region=list("nnssw"))
    regions = pd.DataFrame({"region": list("nsw"), "tax": [0.5, 0.25, 0.75]})
    run = fit(TABLE.assign(site=list("ABCDE") * 8), join=[sites, regions], ignore="region")
    picks = run.suggest(goal="y>1", budget=2, vary="site=A,E")
    assert dict(zip(picks["site"], picks["tax"], strict=True)) == {"A": 0.5, "E": 0.75}


def test_features_that_were_joined_by_the_samples_key_may_be_varied(fit):
    run = fit(TABLE.drop(columns="t"), join=TABLE[["id", "t"]])
    assert run.suggest(goal="max y", budget=1, vary="t=5,30")["t"].tolist() == [30]


def test_a_goal_tells_apart_categories_that_differ_by_case(fit):
    run = fit(TABLE.assign(dopant=["Co", "CO"] * 20))
    new = pd.DataFrame({"x": 5, "t": 5, "dopant": ["CO", "Co"]})
    assert run.suggest(new, goal="max y & dopant=Co", budget=2)["dopant"].tolist() == ["Co"]


def test_one_molecule_is_bought_once_and_brings_its_joined_columns(fit):
    pytest.importorskip("rdkit")
    sizes = pd.DataFrame({"smiles": ["C" * size + "O" for size in range(1, 9)], "price": np.arange(8.0) ** 2})
    table = TABLE.assign(smiles=np.tile(sizes["smiles"], 5))
    picks = fit(table, smiles="smiles").suggest(goal="y>1", budget=4, vary="smiles=CCCCl,ClCCC,C(Cl)CC,CCN")
    assert sorted(picks["smiles"]) == ["CCCCl", "CCN"]
    picks = fit(table, smiles="smiles", join=sizes).suggest(goal="y>1", budget=4, vary="smiles=CO,CCCO")
    assert sorted(picks["price"]) == [0, 4]


def test_a_recipe_that_is_sure_to_meet_the_goal_is_suggested(fit):
    picks = fit(TABLE).suggest(goal="y>3", budget=1, vary=["x=9", "t=20"])
    assert picks["chance"].tolist() == [pytest.approx(1)]
