"""Which files a run gets, and who writes them."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ssel_dask import InputError, chain_pipeline
from ssel_dask.api import publishing
from ssel_dask.events import FitFinished
from ssel_dask.predict.replay import Replay
from ssel_dask.store.folders import LocalFolder
from tests.support import RESPONSES, files, products, survey

SMALL = {"learners": ["ridge"], "folds": 2}
TABLE = survey(60, 30, gaps=0.2)


def written(folder):
    return {file.name for file in Path(folder).iterdir()} - {"store.zarr"}


def test_only_the_named_products_are_written_and_none_goes_stale(threads, tmp_path):
    with pytest.raises(InputError, match="'verdicts'"):
        chain_pipeline(TABLE, RESPONSES, tmp_path, products="verdict")
    run = chain_pipeline(TABLE, RESPONSES, tmp_path, client=threads, products="none", **SMALL)
    assert written(tmp_path) == set()
    run.report("convergence,Yo.csv")
    assert written(tmp_path) == {"convergence.csv", "Yo.csv"}
    run.resume(1, products=["stitch"])
    assert written(tmp_path) == {"convergence.csv", "Yo.csv", "stitch.csv"}
    assert pd.read_csv(tmp_path / "convergence.csv")["iter"].tolist() == [1, 2]


def test_tasks_write_each_product_once_and_pieces_add_up_to_the_whole(threads, tmp_path, monkeypatch):
    writing, writers, screened = LocalFolder.writing, [], []

    def watched(folder, key):
        writers.append((key, threading.current_thread()))
        return writing(folder, key)

    screen = publishing.block_suspects
    monkeypatch.setattr(LocalFolder, "writing", watched)
    for module in ("api.publishing", "decisions.suspects.listing"):
        monkeypatch.setattr(f"ssel_dask.{module}.block_suspects", lambda *a: screened.append(a) or screen(*a))
    run = chain_pipeline(TABLE, RESPONSES, tmp_path, client=threads, **SMALL)
    by_tasks = [key for key, thread in writers if "/" not in key and thread is not threading.main_thread()]
    assert sorted(by_tasks) == sorted(written(tmp_path))
    assert len(screened) == 1

    whole = files(tmp_path)
    monkeypatch.setattr(publishing, "_RESPONSES_PER_PIECE", 1)
    run.report()
    assert files(tmp_path) == whole


def test_a_large_table_gets_its_dense_files_on_request(threads, tmp_path, monkeypatch):
    options = {"client": threads, "max_iter": 0, "fill": False, **SMALL}
    small, heard = chain_pipeline(TABLE, RESPONSES, tmp_path / "small", **options), []
    monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *_: True)
    monkeypatch.setattr("ssel_dask.store.manifest._PROBED_ROWS", 5)
    monkeypatch.setattr(publishing, "_RESPONSES_PER_PIECE", 2)
    monkeypatch.setattr(Replay, "chunk_rows", 25)
    large = chain_pipeline(TABLE, RESPONSES, tmp_path / "large", listener=heard.append, **options)
    (end,) = (event for event in heard if isinstance(event, FitFinished))
    dense = {f"{name}.csv" for name in end.left_out}
    assert written(small.location) - written(large.location) == {
        *dense,
        "response_long.csv",
        "residuals_oof.csv",
    }
    assert_frame_equal(pd.read_parquet(tmp_path / "large/residuals_oof.parquet"), small.residuals)

    large.report(end.left_out)
    assert all(
        products(large.location)[name] == products(small.location)[name] for name in ("X.csv", "Xo.csv")
    )
    for name, order in {"predictions": ["id"], "Y": ["id"], "Yo": ["id", "response", "p"]}.items():
        ours, theirs = (
            pd.read_csv(f"{run.location}/{name}.csv").sort_values(order, ignore_index=True)
            for run in (large, small)
        )
        assert list(ours) == list(theirs) and ours[order].equals(theirs[order])
        # A gap of a training row comes from the final model, and in a small table from a fold's.
        column, new = "value" if name == "Yo" else "Zn", ours["id"] >= "s060"
        np.testing.assert_allclose(ours[column][new], theirs[column][new])
        assert ours[column].corr(theirs[column]) > 0.9
    assert len(large.deliveries) == len(small.deliveries)
    with pytest.raises(InputError, match="response_long"):
        large.report("response_long")
