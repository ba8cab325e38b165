"""A command's table replaces only what it was meant to."""

import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest

from tests.support import files

FIT = "fit table.csv --responses Zn,cd,Cu --out run --learners ridge --max-iter 0 --folds 2"


@pytest.fixture
def fitted(command):
    command(FIT)
    shutil.copy("table.csv", "new.csv")


def test_inputs_and_runs_are_safe_however_they_are_spelt(fitted, command, tmp_path):
    shutil.copytree("run", "other")
    Path("here").symlink_to(tmp_path)
    refused = [("new.csv", "other/predictions.csv", "run's own"), ("new.csv", "run/YO.csv", "run's own")]
    for number, (file, cause) in enumerate(
        [("new.csv", "an input table"), ("table.csv", "training table"), ("run/predictions.csv", "run's own")]
    ):
        Path(f"soft{number}.csv").symlink_to(file)
        os.link(file, f"hard{number}.csv")
        spellings = [file, f"./run/../{file}", f"here/{file}", f"soft{number}.csv", f"hard{number}.csv"]
        spellings += [f"file://{tmp_path}/{file}", f"local://{tmp_path}/{file}"]
        refused += [("new.csv", out, cause) for out in spellings]
        if not number:
            refused += [(table, file, cause) for table in (*spellings, f"simplecache::{spellings[-2]}")]
    Path("header.csv").symlink_to("run/store.zarr/zarr.json")
    refused += [("new.csv", out, "inside a store") for out in ("run/store.zarr/p.csv", "header.csv")]
    before = files(tmp_path)
    for table, out, cause in refused:
        assert cause in command(f"predict run {table} --out {out} --overwrite", 2).err, (table, out)
    assert files(tmp_path) == before
    assert not [name for name, data in files("run/store.zarr/sources").items() if b"table" in data]


@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_only_its_own_output_is_replaced_unasked_and_the_mode_stays(out, fitted, command):
    read, write = (getattr(pd, f"read_{out[2:]}"), getattr(pd.DataFrame, f"to_{out[2:]}"))
    Path(out).touch(0o600)
    command(f"predict run new.csv --out {out}")
    command(f"predict run new.csv --out {out} --fill")
    predicted = read(out)
    for theirs in (predicted.assign(note="mine"), pd.read_csv("new.csv"), None):
        Path(out).write_bytes(b"\xff\x00mine") if theirs is None else write(theirs, out, index=False)
        before = Path(out).read_bytes()
        assert "--overwrite" in command(f"predict run new.csv --out {out}", 2).err
        assert Path(out).read_bytes() == before
    command(f"predict run new.csv --out {out} --fill --overwrite")
    assert read(out).equals(predicted)
    assert stat.S_IMODE(Path(out).stat().st_mode) == 0o600


def test_a_fits_overwrite_option_is_not_predicts(fitted, command):
    Path("c.toml").write_text("overwrite = true")
    Path("mine.csv").write_text("mine")
    assert "--overwrite" in command("predict run new.csv --out mine.csv --config c.toml", 2).err


def test_a_name_that_promises_another_format_is_refused(fitted, command):
    for out in ("map.tif", "o.zarr", "o.zarr/", "cube.nc", "p.feather", "p.csv.gz", "p.XLSX"):
        assert ".csv or .parquet" in command(f"predict run new.csv --out {out}", 2).err
        assert not Path(out).exists()


def test_nothing_is_written_among_the_parts_of_an_input(command):
    os.mkdir("in.parquet")
    pd.read_csv("table.csv").to_parquet("in.parquet/0.parquet")
    fit = FIT.replace("table.csv", "in.parquet")
    command(fit)
    for line in [
        "predict run in.parquet/ --out in.parquet/p.parquet/",
        "predict run table.csv --out in.parquet/p.parquet",
        "predict run 't*.csv' --out then.csv",
        fit.replace("--out run", "--out in.parquet/run"),
    ]:
        assert "would be read with them" in command(line, 2).err
    assert os.listdir("in.parquet") == ["0.parquet"]
    command("predict run 't*.csv' --out p.csv")
