import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ssel_dask import __version__
from ssel_dask.cli.commands import commands
from ssel_dask.execution.graphs import Graphs
from ssel_dask.store.formats import FORMAT
from tests.support import ROOT, files, start, survey

FIT = "fit table.csv --responses Zn,cd,Cu --out run --learners ridge --folds 2"


def test_from_a_table_to_predictions(command, tmp_path):
    printed = command(f"{FIT} --max-iter 1 --bounds 0: --bounds Zn=9:11")
    assert printed.out == ""
    for name, verdict, rmse in pd.read_csv("run/verdicts.csv")[["response", "verdict", "rmse"]].to_numpy():
        assert re.search(rf"{name} +{verdict} +\d+ +{rmse:.3g} ", printed.err)
    run_id = json.loads(command("status run --json").out)["run_id"]
    assert run_id in printed.err and run_id in command("status run").out
    assert "\x1b" not in printed.err

    command("resume run --max-iter 1")
    status = json.loads(command("status run --json").out)
    assert (status["state"], len(status["iterations"])) == ("finished", 3)
    assert status["settings"]["bounds"] == {"Zn": [9, 11], "cd": [0, None], "Cu": [0, None]}
    assert "finished" in command("status run").out

    command("predict run table.csv --out new/p.csv --fill --level 0.8")
    command("predict run table.csv --out p.parquet --fill --level 0.8")
    predicted = pd.read_csv("new/p.csv")
    assert list(predicted.columns[:4]) == ["id", "Zn", "Zn_lower", "Zn_upper"]
    pd.testing.assert_frame_equal(predicted, pd.read_parquet("p.parquet"), check_dtype=False)
    assert (
        command("predict run table.csv --out - --fill --level 0.8").out
        == (tmp_path / "new/p.csv").read_text()
    )

    before = files("run")
    for product in ("report.html", "metrics.csv"):
        (tmp_path / "run" / product).unlink()
    command("report run")
    assert files("run") == before


def test_the_closing_table_goes_by_the_rows_to_predict(command):
    table = survey()
    unmeasured = table["Zn"].isna()
    table.loc[unmeasured, ["x1", "x2", "x3", "x4"]] += 5
    table.to_csv("table.csv", index=False)
    printed = command(f"{FIT} --max-iter 0").err
    zinc = pd.read_csv("run/verdicts.csv").iloc[0]
    assert zinc.rmse_new > 1.2 * zinc.rmse
    assert re.search(rf"Zn .* {zinc.rmse:.3g} +{zinc.rmse_new:.3g} +{zinc.rrmse_new:.3g}", printed)

    table[~unmeasured].to_csv("table.csv", index=False)
    printed = command(f"{FIT} --max-iter 0 --overwrite").err
    assert "on your rows" not in printed
    hints = dict(re.findall(r": +ssel-dask (\w+) (.*)", printed))
    assert set(hints) == {"predict", "explain", "suggest", "panel", "check"}
    for name, arguments in hints.items():
        commands.commands[name].make_context(name, arguments.split())


def test_status_names_the_stage_that_was_reached(command, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    for line, step, stage in [
        (FIT, "gate", "iteration 1"),
        (FIT, "fill", "fill"),
        (FIT, "calibration", "calibration"),
        (FIT, None, None),
        ("resume run", "gate", "iteration 2"),
    ]:
        with monkeypatch.context() as patch:
            if step:
                patch.setattr(Graphs, step, full_disk)
            command(line, 1 if step else 0)
        assert json.loads(command("status run --json").out).get("current", {}).get("stage") == stage


def test_status_names_the_members_that_pilots_left_out(command):
    table = survey()
    responses = pd.DataFrame({f"y{n}": table["x1"] * (n + 1) + table["x2"] for n in range(12)})
    table.filter(like="x").join(responses).to_csv("table.csv", index=False)
    command("fit table.csv --responses 'y*' --out run --max-iter 0 --folds 2 --products none")
    members = ", ".join(json.loads(command("status run --json").out)["left_out"]["iteration 0"])
    assert f"left out {members}." in command("status run").out


def test_status_gives_the_runs_own_format(command):
    shutil.unpack_archive(ROOT / "tests/stored_runs/format-1.zip", "old")
    assert "Store format 1" in command("status old").out
    command("resume old --max-iter 1")
    assert json.loads(command("status old --json").out)["format"] == FORMAT


def test_quiet_prints_nothing(command):
    assert command(f"{FIT} --quiet") == ("", "")


def test_a_likely_mistake_is_a_warning_even_when_quiet(command):
    table = survey()
    table.loc[7, "Zn"] *= 10
    table.to_csv("table.csv", index=False)
    (warning,) = command(f"{FIT} --max-iter 0 --quiet").err.splitlines()
    assert f"Zn is {table['Zn'][7]:g} for {table['id'][7]} (decimal slip" in warning


def test_flags_win_over_the_config_file(command, tmp_path):
    (tmp_path / "fit.toml").write_text(
        'responses = ["Zn", "cd"]\nout = "run"\nlearners = "ridge"\nmax-iter = 0\nseed = 3\nlevel = 0.5\n'
        'max_companions = "none"\nfill = false\n[bounds]\nZn = [0, inf]\n'
    )
    command("fit table.csv --config fit.toml --seed 4 --ignore Cu --ignore x4")
    settings = json.loads(command("status run --json").out)["settings"]
    assert [settings[name] for name in ("max_iter", "seed", "max_companions", "fill")] == [0, 4, None, False]
    assert list(pd.read_csv("run/X.csv")) == ["id", "x1", "x2", "x3"]
    (tmp_path / "fit.toml").write_text("max_iter = 1.5")
    assert "whole number" in command(f"{FIT} --config fit.toml", 2).err
    (tmp_path / "fit.toml").write_text("max_itre = 1")
    assert "'max_iter'" in command(f"{FIT} --config fit.toml", 2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit table.csv --out run", "--responses"),
        ("fit nothing.csv --responses Zn --out run", "nothing.csv"),
        ("fit table.csv --responses Zm --out run", "'Zn'"),
        ("fit table.csv --responses Zn --out table.csv", "would be read with them"),
        ("fit table.csv --responses Zn --out .", "not a run"),
        ("fit table.csv --responses Zn --out run --folds 1", "fold"),
        ("fit table.csv --responses Zn --out run --max-companions many", "many"),
        ("evaluate table.csv --responses Zn --out .", "other files"),
        ("status run", "no run"),
        ("resume run", "no run"),
        ("predict run table.csv --out p.csv", "no run"),
    ],
)
def test_bad_input_is_a_short_message_and_status_2(line, message, command, tmp_path):
    before = files(tmp_path)
    printed = command(line, 2).err
    assert message in printed.splitlines()[-1]
    assert "Traceback" not in printed
    assert files(tmp_path) == before


def test_a_fits_fill_option_does_not_make_predict_copy_labels(command, tmp_path):
    (tmp_path / "c.toml").write_text('fill = true\nout = "run"\n[predict]\nout = "p.csv"\n')
    command(f"{FIT} --config c.toml --products none")
    command("predict run table.csv --config c.toml")
    assert pd.read_csv("p.csv")["Zn_lower"].notna().all()
    survey().add_suffix("_ppm").join(survey().filter(like="x")).to_csv("renamed.csv", index=False)
    assert "no measured value" in command("predict run renamed.csv --fill --out p.csv").err


def test_predict_with_quantiles_chances_and_a_second_table(command, tmp_path):
    table = survey()
    table.drop(columns="x4").to_csv("table.csv", index=False)
    for name in ("sites.csv", "new-sites.csv"):
        table[["id", "x4"]].to_csv(name, index=False)
    command(f"{FIT} --join sites.csv --max-iter 0 --folds 2")
    predict = "predict run table.csv --join new-sites.csv --on id"
    command(f"{predict} --quantiles 0.05,0.5 --chance 'Zn>10' --chance 'Zn>10 & cd<9' --out p.csv")
    first = pd.read_csv("p.csv")
    assert (first["Zn_q0.05"] < first["Zn_q0.5"]).all()
    assert (first["P(Zn>10 & cd<9)"] <= first["P(Zn>10)"] + 0.02).all()
    (tmp_path / "c.toml").write_text('quantiles = [0.05]\nchance = "Zn>10"')
    command(f"{predict} --config c.toml --out p.csv")
    second = pd.read_csv("p.csv")
    assert second[["Zn_q0.05", "P(Zn>10)"]].equals(first[["Zn_q0.05", "P(Zn>10)"]])
    for joined in ("sites.csv", "new-sites.csv"):
        assert "would be lost" in command(f"{predict} --out {joined} --overwrite", 2).err


def test_predict_harms_no_file(command, tmp_path):
    command(f"{FIT} --no-fill --max-iter 0")
    command("predict run table.csv --out p.csv")
    survey().drop(columns="x2").to_csv("short.csv", index=False)
    before = files(tmp_path)
    assert "would be lost" in command("predict run table.csv --out ./table.csv", 2).err
    assert "x2" in command("predict run short.csv --out p.csv --overwrite", 2).err
    assert "--fill" in command("predict run table.csv --out p.csv --fill", 2).err
    assert "between 0 and 1" in command("predict run table.csv --out p.csv --level 90", 2).err
    assert "Traceback" in command("predict run short.csv --out p.csv --debug", 2).err
    assert files(tmp_path) == before


def test_a_class_as_a_learner_needs_trust_to_predict(command):
    command(
        "fit table.csv --responses Zn,cd --out run --learners sklearn.svm:SVR,ridge --max-iter 0 --folds 2"
    )
    assert {"SVR", "ridge"} < set(pd.read_csv("run/metrics.csv")["method"])
    assert "--trust" in command("predict run table.csv --out p.csv", 2).err
    command("predict run table.csv --out p.csv --trust")


def test_evaluate_ends_with_verdicts(command):
    evaluate = (
        "evaluate table.csv --responses Zn,cd,Cu --out scores --learners ridge --folds 2 --outer-folds 2"
    )
    command(f"{evaluate} --max-iter 0 --no-fill")
    Path("scores/evaluation.csv").write_text("my,notes\n1,2\n")
    assert "--overwrite" in command(evaluate, 2).err
    printed = command(f"{evaluate} --overwrite")
    assert "Better than the mean, beyond chance:" in printed.out
    scores = pd.read_csv("scores/evaluation.csv")
    assert list(scores) == [
        "response",
        "model",
        "n",
        "rmse",
        "rrmse",
        "r2",
        "coverage",
        "interval_score",
        "crps",
    ]
    assert scores["model"].tolist() == ["mean", "independent", "chain", "fill"] * 3


def test_every_command_has_an_example_and_completes(command):
    for name in commands.commands:
        assert f"ssel-dask {name}" in command(f"{name} --help").out.partition("Example")[2]
    assert "_SSEL_DASK_COMPLETE" in command("completion zsh").out
    assert __version__ in command("--version").out


def test_completion_offers_options(tmp_path):
    shell = {"_SSEL_DASK_COMPLETE": "bash_complete", "COMP_WORDS": "ssel-dask fit --sw", "COMP_CWORD": "2"}
    assert start("-m", "ssel_dask", cwd=tmp_path, **shell).communicate()[0].strip() == "plain,--sweep"


def test_help_and_import_load_nothing_heavy(tmp_path):
    imported = start("-X", "importtime", "-m", "ssel_dask", "fit", "--help", cwd=tmp_path).communicate()[1]
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "ssel_dask.cli" in modules
    assert not modules & {"dask", "sklearn", "pandas", "numpy"}


@pytest.mark.slow
def test_the_demo_predicts_held_out_rows(tmp_path):
    process = start("-m", "ssel_dask", "demo", cwd=tmp_path)
    printed, messages = process.communicate()
    assert process.returncode == 0, messages
    errors = [float(line.split()[2]) for line in printed.splitlines() if "_ppm" in line]
    assert len(errors) == 3 and np.max(errors) < 0.6
    left = {file.name for file in (tmp_path / "demo-run").iterdir()}
    assert {"report.html", "survey.csv", "sites.csv", "assays.csv", "later-assays.csv"} <= left
    expected, found, at_random = map(float, re.findall(r"[\d.]*\d", printed.partition("It expects")[2])[:3])
    assert found > 2 * at_random and abs(found - expected) < 3


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\n"
        "from sklearn.linear_model import Ridge\n"
        "from ssel_dask import chain_pipeline\n"
        "from tests.support import RESPONSES, survey\n"
        "class Mine(Ridge): pass\n"
        "before = dict(os.environ)\n"
        "run = chain_pipeline(survey(), RESPONSES, 'run', workers=2, learners={'mine': Mine()})\n"
        "print(len(run.predict(survey())), before == dict(os.environ))\n"
    )
    assert start("script.py", cwd=tmp_path).communicate() == ("70 True\n", "")
