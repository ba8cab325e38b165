"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from ssel_dask.api.demo import practice_files, soil_survey
from ssel_dask.cli.commands import commands
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_walkthrough(command):
    verdicts, suspects = [], []
    for line in "".join(blocks("docs/walkthrough.md", "sh")).splitlines():
        if line == "ssel-dask demo":  # Only its files: its fit is slow, and has a test of its own.
            Path("demo-run").mkdir()
            for name, rows in practice_files(*soil_survey()).items():
                rows.to_csv(f"demo-run/{name}", index=False)
        elif line.startswith("ssel-dask "):
            command(line.removeprefix("ssel-dask "))
        else:
            subprocess.run(line, shell=True, check=True)
        if line.startswith("ssel-dask fit"):
            verdicts.append(pd.read_csv("run/verdicts.csv", index_col="response"))
            suspects.append(pd.read_csv("run/suspects.csv"))

    assert Path("assays.csv").read_text().startswith(blocks("docs/walkthrough.md", "text")[0])
    assert f"`{suspects[0]['hint'][0]}`" in (ROOT / "docs/walkthrough.md").read_text()
    assert verdicts[1]["rrmse"]["Zn"] < 0.7 * verdicts[0]["rrmse"]["Zn"]
    assert pd.read_csv("risks.csv")["P(Cd>0.8)"].between(0, 1).all()
    assert 0 < pd.read_csv("panel.csv")["cost"].sum() <= 20
    assert (pd.read_csv("checked/check.csv")["verdict"] == "holds").all()
    picked = soil_survey()[1].reindex(pd.read_csv("next.csv")["SampleID"])["Cd_ppm"].dropna()
    assert (picked > 0.8).mean() > 0.7


def test_the_architecture_names_every_folder_and_no_other():
    package = ROOT / "ssel_dask"
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text()))
    paths = {package / name for name in named - {"ssel_dask/"}}
    assert not {path for path in paths if not path.exists()}
    assert not set(package.glob("[a-z]*")) - paths - {package / "py.typed"}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


@pytest.mark.parametrize(
    "page", ["README.md", pytest.param("docs/python.md", marks=pytest.mark.slow), "docs/from-ssel.md"]
)
def test_python_examples(page, threads, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soil_survey(120)[0].to_csv("soil.csv", index=False)
    with threads.as_current():
        exec("".join(blocks(page, "python")), {})
    assert "Cd_ppm" in capsys.readouterr().out


def test_the_config_example(command):
    soil_survey(60)[0].to_csv("soil.csv", index=False)
    Path("fit.toml").write_text(blocks("docs/command.md", "toml")[0])
    command("fit soil.csv --config fit.toml --out run --learners ridge")
    assert "max_iter 3" in command("status run").out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for line in "".join(blocks(page, "(?:sh|bash|console)")).replace("\\\n", " ").splitlines():
        if line.startswith("ssel-dask "):
            name, *arguments = shlex.split(line, comments=True)[1:]
            commands.commands[name].make_context(name, arguments)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
