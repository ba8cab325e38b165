"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from ssel_dask.api.demo import soil_survey
from ssel_dask.cli.commands import commands
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_walkthrough(command):
    for line in "".join(blocks("docs/walkthrough.md", "sh")).splitlines():
        match shlex.split(line):
            case ["cp", source, copy]:
                shutil.copy(source, copy)
            case ["head", "-n", count, source, ">", copy]:
                Path(copy).write_text("".join(Path(source).read_text().splitlines(True)[: int(count)]))
            case _:
                command(line.removeprefix("ssel-dask "))
    assert len(Path("filled.csv").read_text().splitlines()) == 6


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/from-ssel.md"])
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
