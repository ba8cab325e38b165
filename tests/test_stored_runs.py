"""A run that a release stored opens, whole, in every later one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from ssel_dask import chain_pipeline, open_run
from ssel_dask.store.formats import READABLE
from tests.support import files

RECALIBRATED = r"_lower$|_upper$|^extrapolating|^verdict$"


@pytest.fixture(params=READABLE)
def folder(request, tmp_path):
    archive = Path(__file__).parent / f"stored_runs/format-{request.param}.zip"
    shutil.unpack_archive(archive, folder := tmp_path / str(request.param))
    return folder


def assert_as_stored(actual, expected, folder):
    """Format 1's intervals, flags and grades are worked out again."""
    if folder.name == "1":
        expected = expected.drop(columns=list(expected.filter(regex=RECALIBRATED)))
    pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=1e-6, atol=1e-6, check_dtype=False)


def test_it_predicts_what_it_did_and_is_not_changed_by_that(folder):
    before, run, rows = files(folder), open_run(folder), pd.read_csv(folder / "table.csv")[::4]
    assert_as_stored(run.predict(rows), pd.read_csv(folder / "predicted.csv"), folder)
    assert_as_stored(run.predict(rows.assign(x2=0.5), fill=True), pd.read_csv(folder / "filled.csv"), folder)
    assert run.predict(rows, quantiles=[0.5], chance="Zn>3 & cd>10").notna().all().all()
    assert files(folder) == before


@pytest.mark.parametrize("fill", [False, True])
def test_its_intervals_are_about_as_wide_as_they_were(folder, fill):
    rows, stored = (
        pd.read_csv(folder / "table.csv")[::4],
        pd.read_csv(folder / ("filled.csv" if fill else "predicted.csv")),
    )
    now = open_run(folder).predict(rows.assign(x2=0.5) if fill else rows, fill=fill)
    assert (
        0.7
        < (now["cd_upper"] - now["cd_lower"]).mean() / (stored["cd_upper"] - stored["cd_lower"]).mean()
        < 1.6
    )


def test_its_products_are_rebuilt(folder):
    expected, store = (
        {file: pd.read_csv(file) for file in folder.glob("*.csv") if file.stem != "suspects"},
        files(folder / "store.zarr"),
    )
    (folder / "Yo.csv").unlink()
    assert Path(open_run(folder).report()).exists()
    for file, table in expected.items():
        assert_as_stored(pd.read_csv(file), table, folder)
    assert files(folder / "store.zarr") == store


def test_it_resumes(folder, threads):
    run, table = open_run(folder), pd.read_csv(folder / "table.csv")
    before = run.stitch
    assert len(run.resume(1, client=threads).convergence) == 2
    assert (run.stitch["r2"] >= before["r2"] - 1e-4).all()
    stored = run.predictions.set_index("id")
    replayed = open_run(folder).predict(table, fill=True).set_index("id").loc[stored.index]
    pd.testing.assert_frame_equal(replayed[["Zn", "cd"]], stored[["Zn", "cd"]])
    assert run.predict(table[:3].assign(Zn="<2", cd=None), fill=True)["cd"].between(6, 14).all()


@pytest.mark.parametrize("folder", [1], indirect=True)
def test_another_releases_fit_is_not_taken_for_this_ones(folder, threads):
    table = pd.read_csv(folder / "table.csv")
    with pytest.raises(ValueError, match=r"0\.1\.0 fitted it"):
        chain_pipeline(
            table, ["Zn", "cd"], folder, group="hole", bounds={"cd": (6, 14)}, folds=3, client=threads
        )
