"""A run that a release stored opens, whole, in every later one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from ssel_dask import open_run
from ssel_dask.store.header import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / f"stored_runs/format-{request.param}.zip", tmp_path)
    return tmp_path


def assert_close(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-7, atol=1e-7, check_dtype=False)


def test_it_predicts_what_it_did(folder):
    run, rows = open_run(folder), pd.read_csv(folder / "table.csv")[::4]
    assert_close(run.predict(rows), pd.read_csv(folder / "predicted.csv"))
    assert_close(run.predict(rows.assign(x2=0.5), fill=True), pd.read_csv(folder / "filled.csv"))


def test_its_products_are_rebuilt(folder):
    expected = {file: pd.read_csv(file) for file in folder.glob("*.csv")}
    (folder / "Yo.csv").unlink()
    assert Path(open_run(folder).report()).exists()
    for file, table in expected.items():
        assert_close(pd.read_csv(file)[table.columns], table)


def test_it_resumes(folder, threads):
    run = open_run(folder)
    before = run.stitch
    assert len(run.resume(1, client=threads).convergence) == 2
    assert (run.stitch["r2"] >= before["r2"] - 1e-4).all()
