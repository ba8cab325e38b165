"""However a table arrives and wherever it is predicted, its rows get the same numbers."""

import shutil
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

from ssel_dask import InputError, Run, StoreError, chain_pipeline, open_run
from ssel_dask.api import predicting
from ssel_dask.predict.replay import Replay
from tests.support import RESPONSES, files, survey

FEATURES = ["x1", "x2", "x3", "x4"]
NEW = survey(0, 48, seed=5).drop(columns=RESPONSES).assign(east=np.arange(48) / 2, plot="007")


@pytest.fixture(scope="module")
def run(threads, tmp_path_factory):
    table = survey(gaps=0.1)
    table["grade"] = np.where(table["Cu"].isna(), None, np.where(table["Cu"] > 10, "pass", "fail"))
    folder = tmp_path_factory.mktemp("run")
    options = {"learners": ["ridge"], "folds": 2, "products": "none"}
    chain_pipeline(table, [*RESPONSES, "grade"], folder, client=threads, **options)
    return open_run(folder)


@pytest.fixture(scope="module")
def expected(run):
    return run.predict(NEW)


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(Replay, "chunk_rows", 20)


def never(*_, **__):
    raise AssertionError("This was not to happen here.")


def test_chosen_responses_and_kept_columns(run, expected):
    found = run.predict(NEW.assign(Zn=1.0), responses="cd,Zn", keep="east,plot,Zn,id")
    own = [name + end for name in ("cd", "Zn") for end in ("", "_lower", "_upper")]
    assert list(found)[:10] == ["id", "east", "plot", "Zn_", *own]
    assert_frame_equal(found[own], expected[own])
    assert_frame_equal(found[["east", "plot"]], NEW[["east", "plot"]], check_dtype=False)
    for options in ({"responses": "Pb"}, {"keep": "north"}, {"top": 0}):
        with pytest.raises(InputError):
            run.predict(NEW, **options)


def test_a_response_with_levels_has_its_word_and_probabilities(expected):
    likelier = np.where(expected["P(grade=pass)"] > expected["P(grade=fail)"], "pass", "fail")
    assert expected["grade"].tolist() == likelier.tolist()
    assert set(likelier) == {"pass", "fail"}


@pytest.mark.parametrize("lazy", [False, True])
def test_top_and_bottom_are_the_ends_of_the_whole_table(lazy, run, expected):
    found = run.predict(dd.from_pandas(NEW, 3) if lazy else NEW, top=3, bottom=2)
    found = found.compute() if lazy else found
    assert list(found) == ["id", "response", "prediction", "lower", "upper"]
    for name, by in {"Zn": "Zn", "cd": "cd", "grade": "P(grade=pass)"}.items():
        ends = pd.concat([expected.nlargest(3, by), expected.nsmallest(2, by)])
        own = found[found["response"] == name]
        assert own["id"].tolist() == ends["id"].tolist()
        np.testing.assert_allclose(own["prediction"], ends[by])
    np.testing.assert_allclose(found["lower"][:3], expected.nlargest(3, "Zn")["Zn_lower"])


def test_workers_read_a_folder_of_parts_and_write_one(run, expected, client, tmp_path, monkeypatch):
    dd.from_pandas(NEW.drop(columns="id"), 2).to_parquet(tmp_path / "new", write_index=False)
    monkeypatch.setattr(predicting, "read_new_rows", never)
    monkeypatch.setattr(Replay, "predict", never)
    found = run.predict(tmp_path / "new", out=f"{tmp_path}/p.parquet/", keep="east", client=client).compute()
    assert found["id"].tolist() == [str(number) for number in range(1, 49)]
    assert found["east"].tolist() == NEW["east"].tolist()
    np.testing.assert_allclose(found["Zn_upper"], expected["Zn_upper"])
    assert sorted(files(tmp_path / "p.parquet")) == [f"part-{number:06}.parquet" for number in range(4)]


def test_workers_that_cannot_see_the_table_are_sent_its_rows(run, expected, threads, tmp_path, monkeypatch):
    def absent(part):
        raise FileNotFoundError(part.path)

    NEW.to_parquet(tmp_path / "new.parquet")
    monkeypatch.setattr(predicting, "read_part", absent)
    monkeypatch.setattr("ssel_dask.api.answering.read_new_rows", never)
    assert_frame_equal(run.predict(tmp_path / "new.parquet", client=threads), expected)


def test_a_folder_of_parts_replaces_only_its_own_and_only_when_whole(run, expected, command):
    NEW.to_csv("new.csv", index=False)
    NEW.assign(x1=[*NEW["x1"][:-1], "oops"]).to_csv("bad.csv", index=False)
    dd.from_pandas(NEW, 2).to_parquet("mine.parquet")
    predict = f"predict {run.location}"
    command(f"{predict} new.csv --out p.parquet/")
    assert_frame_equal(pd.read_parquet("p.parquet"), expected)
    before = files(".")
    command(f"{predict} bad.csv --out p.parquet/", 2)
    assert "--overwrite" in command(f"{predict} new.csv --out mine.parquet/", 2).err
    for table in ("mine.parquet", "'mine.parquet/*.parquet'"):
        for out in ("mine.parquet/", "mine.parquet/part.0.parquet"):
            assert "would be lost" in command(f"{predict} {table} --out {out} --overwrite", 2).err
    assert files(".") == before
    for _ in range(2):
        command(f"{predict} new.csv --out p.parquet/ --top 1")
    assert len(pd.read_parquet("p.parquet")) == 4


def test_kept_text_is_copied_as_it_was_written(run, command):
    NEW.to_csv("new.csv", index=False)
    for out in ("p.csv", "p.parquet"):
        command(f"predict {run.location} new.csv --keep east,plot --out {out}")
    assert Path("p.csv").read_text().splitlines()[2].startswith("s001,0.5,007,")
    assert pd.read_parquet("p.parquet").loc[1, ["east", "plot"]].tolist() == [0.5, "007"]


def test_a_dask_dataframe_gives_a_lazy_one_with_its_index(run, expected, tmp_path):
    table = NEW.set_axis(pd.Index(np.arange(48) * 3, name="station"))
    frame = dd.from_pandas(table, 3)
    with dask.config.set(scheduler=never):
        found = run.predict(frame[frame["east"] >= 8], keep="east")
    assert found.divisions == frame.divisions
    found = found.compute()
    assert_frame_equal(found.drop(columns="east"), expected.set_axis(table.index)[16:])
    assert found["east"].equals(table["east"][16:])
    for out in ("p.parquet/", "q.parquet"):
        run.predict(frame, out=f"{tmp_path}/{out}")
        assert pd.read_parquet(tmp_path / out)["station"].tolist() == table.index.tolist()
    with pytest.raises(InputError, match="x2"):
        run.predict(frame.drop(columns="x2"))


def test_a_lazy_result_never_comes_from_a_run_that_has_changed(run, threads, tmp_path, monkeypatch):
    copy = open_run(shutil.copytree(run.location, tmp_path / "run"))
    lazy = copy.predict(dd.from_pandas(NEW, 1))
    copy.resume(1, client=threads, products="none")
    monkeypatch.setattr("ssel_dask.execution.session._SESSIONS._open", {})  # As on a new worker.
    with pytest.raises(StoreError, match="resumed"):
        lazy.compute()


@pytest.mark.parametrize("lazy", [False, True])
def test_a_raster_stack_gives_a_map(lazy, run):
    layers = {name: (("y", "x4"), NEW[name].to_numpy().reshape(6, 8).copy()) for name in FEATURES[:3]}
    cube = xr.Dataset(layers, {"y": range(6), "x4": np.linspace(-1, 1, 8), "crs": 0}, {"title": "Stack"})
    cube["x2"] = cube["x2"].T
    for name in layers:
        cube[name][{"y": 0, "x4": 1}] = np.nan
    with dask.config.set(scheduler=never):
        found = run.predict(cube.chunk(y=4, x4=5) if lazy else cube)
    assert bool(found.chunks) == lazy and found["grade"].dtype.kind == "U"
    assert found.coords.identical(cube.coords) and found.attrs == cube.attrs
    found, pixels = found.to_dataframe(["y", "x4"]), cube.to_dataframe(["y", "x4"])
    by_row = run.predict(pixels.reset_index()).set_axis(pixels.index).drop(pixels.index[1])
    assert found.iloc[1][["Zn", "Zn_lower"]].isna().all()
    names = ["Zn", "cd_upper", "grade", "P(grade=pass)", "extrapolating"]
    assert_frame_equal(found.drop(pixels.index[1])[names], by_row[names], check_dtype=False)


@pytest.mark.slow
def test_a_long_table_gets_all_cores_unasked(run, expected, monkeypatch):
    monkeypatch.setattr("ssel_dask.execution.cluster.CPU_COUNT", 2)
    monkeypatch.setattr(predicting, "_SECONDS_THAT_REPAY_A_CLUSTER", 0)
    monkeypatch.setattr(Replay, "predict", never)
    assert_frame_equal(run.predict(NEW), expected)


def test_chunks_add_up_to_the_whole(run, monkeypatch):
    whole = run.predict(NEW)
    monkeypatch.setattr(Replay, "chunk_rows", 20)
    chunks = list(run.predict_chunks(NEW))
    assert [len(chunk) for chunk in chunks] == [20, 20, 8]
    assert_frame_equal(pd.concat(chunks, ignore_index=True), whole)


def test_a_run_is_not_made_from_a_path(run):
    with pytest.raises(InputError, match="open_run"):
        Run(run.location)
