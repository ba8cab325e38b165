import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from ssel_dask import chain_pipeline, open_run
from ssel_dask.errors import UntrustedError
from ssel_dask.predict import replay
from tests.support import QUICK, RESPONSES, survey

OWN = {"lm": LinearRegression(), "knn": KNeighborsRegressor(4)}


@pytest.fixture(scope="module")
def table():
    table = survey(80, 12, gaps=0.25)
    table["soil"] = np.random.default_rng(0).choice(["clay", "sand", "peat"], len(table))
    table.loc[::9, "x3"] = np.nan
    return table


@pytest.fixture(scope="module")
def run(table, client, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    chain_pipeline(table, RESPONSES, out, client=client, bounds={"Cu": (8, 13)}, log=["Zn"])
    return open_run(out)


def assert_deliveries_are_replayed(run, tables):
    stored = pd.read_csv(f"{run.location}/Yo.csv")
    for level, expected in stored.groupby("p"):
        replayed = run.predict(tables, delivery=level).set_index("id").stack()
        actual = replayed[list(zip(expected["id"], expected["response"], strict=True))].to_numpy(float)
        np.testing.assert_allclose(actual, expected["value"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"learners": {"knn": OWN["knn"]}, "ensemble": "rmse", "threshold": 10, "bounds": (9, 17)},
        {"learners": OWN, "ensemble": "r2", "gate": "shadow", "sweep": "gauss-seidel"},
        {"learners": ["ridge", "lightgbm"], "sweep": "gauss-seidel", "log": ["cd"], "max_companions": 1},
    ],
)
def test_replay_reproduces_deliveries_after_gates_resume_and_datasets(options, table, client, tmp_path):
    table = table.assign(**{name: table[name] + 3 * table["x2"].abs() for name in RESPONSES})
    tables = {"wide": table.drop(index=[3, 81]), "narrow": table.drop(columns=["x1", "soil"], index=85)}
    run = chain_pipeline(tables, RESPONSES, tmp_path, client=client, max_iter=1, fill=False, **options)
    run.resume(max_iter=2)
    assert run.stitch["iteration"].max() > 0
    assert set(run.deliveries["dataset"]) == {"wide", "narrow"}
    assert_deliveries_are_replayed(run, {name: rows.loc[80:] for name, rows in tables.items()})


def test_replay_reproduces_the_default_run(run, table):
    assert_deliveries_are_replayed(run, table[80:])
    filled = run.predict(table, fill=True).set_index("id")
    stored = run.predictions.set_index("id")
    assert len(stored) == table[RESPONSES].isna().any(axis=1).sum()
    pd.testing.assert_frame_equal(filled.loc[stored.index], stored, rtol=0, atol=1e-8)


def test_a_training_row_is_known_again_after_rounding(run, table):
    rounded = run.predict(table.round(dict.fromkeys(["x1", "x2", "x3", "x4", *RESPONSES], 4)), fill=True)
    exact = run.predict(table, fill=True)
    np.testing.assert_allclose(rounded[RESPONSES], exact[RESPONSES], atol=0.02)
    assert rounded["extrapolating"].equals(exact["extrapolating"])


def test_columns_are_matched_by_name_and_labels_are_not_read(run, table):
    shuffled = table[table.columns[::-1]].assign(extra="x", Zn="not a number")
    pd.testing.assert_frame_equal(run.predict(shuffled), run.predict(table))
    with pytest.raises(ValueError, match="x2"):
        run.predict(table.drop(columns="x2"))


def test_unseen_categories_and_far_rows(run, table):
    predicted = run.predict(table[80:83].assign(soil=["clay", "loess", "clay"], x1=[0, 0, 60]))
    assert predicted.notna().all().all()
    assert predicted["extrapolating"].tolist() == [False, True, True]
    assert [reason.split()[0] for reason in predicted["extrapolating_reason"]] == ["none", "soil", "x1"]
    assert (predicted["cd_upper"] - predicted["cd_lower"]).idxmax() == 2


def test_intervals_nest_and_keep_to_the_bounds(run, table):
    narrow, wide = (run.predict(table, level=level) for level in (0.5, 0.999))
    assert (wide["cd_lower"] < narrow["cd_lower"]).all()
    assert (narrow["cd_lower"] < narrow["cd"]).all()
    assert (wide["Cu_lower"].min(), wide["Cu_upper"].max()) == (8, 13)


def test_fill_passes_measured_values_and_limits_through(run, table):
    rows = table[80:83].assign(Zn=["<0.01", "12.5", None], cd=[">500", None, None])
    filled, plain = run.predict(rows, fill=True), run.predict(rows)
    limited = filled.loc[0]
    assert 0 <= limited["Zn_lower"] < limited["Zn"] < limited["Zn_upper"] <= 0.01
    assert 500 <= limited["cd_lower"] < limited["cd"] < limited["cd_upper"]
    np.testing.assert_array_equal(filled.iloc[1, 1:4].to_numpy(float), [12.5, np.nan, np.nan])
    assert filled.loc[1, "cd"] != plain.loc[1, "cd"]
    pd.testing.assert_series_equal(filled.loc[2], plain.loc[2])


def test_chunks_on_a_cluster_give_the_same_rows(run, table, client, monkeypatch):
    whole = run.predict(table, fill=True)
    monkeypatch.setattr(replay, "_MOST_ROWS_PER_CHUNK", 13)
    pd.testing.assert_frame_equal(run.predict(table, fill=True, client=client), whole, rtol=0, atol=1e-8)


def test_no_rows_give_an_empty_table(run, table):
    assert run.predict(table[:0]).shape == (0, 12)


def test_members_without_weight_are_dropped_and_carried_ones_stored_once(run):
    from ssel_dask.stages.iteration.records import ResponseModel

    for response in range(3):
        (baseline,), (swept,) = (
            run.store.iteration(t).model(response, ResponseModel).datasets for t in (0, 1)
        )
        assert set(np.array(list(baseline.stack.predictors))[~baseline.stack.weights.used[:-1]]) <= {
            "extra_trees"
        }
        assert not any(predictor.reads == "features" for predictor in swept.stack.predictors.values())


def test_own_estimators_load_only_when_trusted(table, client, tmp_path):
    fitted = chain_pipeline(table, RESPONSES, tmp_path, client=client, **QUICK | {"learners": OWN})
    opened = open_run(tmp_path)
    assert len(opened.stitch) == 3
    for action in (lambda: opened.predict(table), opened.resume):
        with pytest.raises(UntrustedError, match="--trust"):
            action()
    # The models refuse by themselves too, whatever the manifest claims.
    with pytest.raises(UntrustedError):
        rows = replay.NewRows(
            ["a"], [(np.arange(1), np.zeros((1, opened.store.inputs.datasets[0].features.shape[1])))]
        )
        replay.Replay(opened.store, trust=False).predict(rows, replay.Question())
    pd.testing.assert_frame_equal(open_run(tmp_path, trust=True).predict(table), fitted.predict(table))


@pytest.mark.filterwarnings("error")
def test_xarray_opens_the_store(run, table):
    tree = xr.open_datatree(f"{run.location}/store.zarr", engine="zarr", consolidated=False)
    own = tree["label_response"].values == list(tree["response"].values).index("cd")
    cells = pd.Series(tree["label_lower"].values[own], tree["label_row"].values[own])
    np.testing.assert_array_equal(cells.reindex(table.index), table["cd"])
    assert tree["iterations/1/delivery"].shape == (3, len(table))


def test_a_row_without_its_main_feature_gets_an_honest_interval(threads, tmp_path):
    table = survey(1100, 0)
    run = chain_pipeline(table[:100], RESPONSES, tmp_path, client=threads, max_iter=0)
    for lacking, reason in ((["x2"], "x2 is empty"), (["x1", "x2", "x3", "x4"], "most features are empty")):
        predicted = run.predict(table[100:].assign(**dict.fromkeys(lacking, np.nan)))
        observed = table["Zn"][100:].to_numpy()
        assert ((predicted["Zn_lower"] <= observed) & (observed <= predicted["Zn_upper"])).mean() > 0.85
        assert predicted["extrapolating"].all() and reason in predicted["extrapolating_reason"].mode()[0]


def test_a_slipped_decimal_is_flagged_and_not_followed(run, table):
    filled = run.predict(table.loc[[80] * 3].assign(cd=[10, 100, 1e6]), fill=True)
    assert filled["extrapolating"].tolist() == [False, True, True]
    assert filled.loc[1, "Zn"] == filled.loc[2, "Zn"] < 3 * table["Zn"].max()
    assert filled.loc[1, "Zn_lower"] < filled.loc[0, "Zn"]
