"""The benchmarks run, tiny, so that they cannot rot. Nothing here judges a time."""

import pandas as pd
import pytest

from tests.support import ROOT, start

pytestmark = pytest.mark.slow


def run(*arguments):
    process = start("-m", *arguments, cwd=ROOT)
    printed, messages = process.communicate()
    assert process.returncode == 0, messages
    return printed


def test_accuracy(tmp_path):
    contenders = "ssel-dask,hist-boosting,knn-imputer,quantile-forest"
    tasks = "predict,fill"
    printed = run(
        "benchmarks.accuracy", "--folds", 0, "--contenders", contenders, "--tasks", tasks, "--out", tmp_path
    )
    assert all(f"÷ {peer}" in printed for peer in contenders.split(",")[1:])
    scores = pd.concat(map(pd.read_csv, tmp_path.glob("*ssel-dask*"))).groupby("task")["rrmse"].mean()
    assert scores["predict"] < 1 and scores["fill"] < 1


def test_scaling(tmp_path):
    run("benchmarks.scaling", "rows", "--shrink", 2_000, "--out", tmp_path)
    figures = pd.read_csv(tmp_path / "rows.csv")
    assert figures["size"].tolist() == [30, 60]
    assert (figures[["fitting s", "other work s"]] > 0).all().all()
    assert (tmp_path / "scaling.png").exists()


def test_command():
    assert "predict 50 rows" in run("benchmarks.command", "--rows", 50)


def test_ablation():
    ratios = run("benchmarks.ablation", "--folds", 0, "--off", "processes").splitlines()[-1].split()
    assert ratios[:2] == ["without", "processes"] and float(ratios[2]) != 1
