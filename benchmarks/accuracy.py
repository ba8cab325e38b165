"""ssel-dask's defaults beside its peers, on the same folds and cores."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import pandas as pd

from benchmarks.contest import OURS, RELEASE
from benchmarks.interval_peers import INTERVAL_PEERS
from benchmarks.peers import PEERS
from benchmarks.sets import recorded_scores
from benchmarks.summary import summarise
from benchmarks.tasks import CENSORING

_HERE = Path(__file__).resolve().parent


@contextmanager
def _path_to(checkout: str | None) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as first:
        if checkout:
            shutil.copytree(Path(checkout, "ssel_dask"), Path(first, "ssel_dask"))
        yield os.pathsep.join([first, str(_HERE.parent)])


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: one tiny made-up set.")
@click.option("--sets", help="Names, with commas. Default: every set in the folder.")
@click.option(
    "--tasks", default="predict,fill,sparse", show_default=True, help=f"Also {', '.join(CENSORING)}."
)
@click.option("--folds", default="0,1,2", show_default=True)
@click.option("--contenders", help="Default: ssel-dask and every peer that is installed.")
@click.option("--cores", default=1, show_default=True)
@click.option("--release", type=click.Path(exists=True), help="A checkout of an earlier release, as a peer.")
@click.option("--autogluon-python", help="The Python of another environment that has AutoGluon.")
@click.option(
    "--out", type=Path, default="benchmark-results", help="Scores there are reused: empty it after a change."
)
def main(
    data: Path | None,
    sets: str | None,
    tasks: str,
    folds: str,
    contenders: str | None,
    cores: int,
    release: str | None,
    autogluon_python: str | None,
    out: Path,
) -> None:
    names = (
        sets.split(",") if sets else [f.stem for f in sorted(data.glob("*.json"))] if data else ["made-up"]
    )
    abilities = {name: tasks.split(",") for name in [OURS, *[RELEASE] * bool(release)]}
    for task in set(PEERS) & set(tasks.split(",")):
        for peer in PEERS[task] | (INTERVAL_PEERS if task == "predict" else {}):
            abilities.setdefault(peer, []).append(task)
    if not (autogluon_python or importlib.util.find_spec("autogluon")):
        abilities.pop("autogluon", None)
    out.mkdir(parents=True, exist_ok=True)
    for name in names:
        for contender in contenders.split(",") if contenders else abilities:
            file = (
                out.resolve()
                / f"{name}.{contender}.{'-'.join(sorted(abilities[contender]))}.{folds}.{cores}.csv"
            )
            if not file.exists():
                click.echo(f"{name}: {contender}", err=True)
                job = {
                    "contender": contender,
                    "tasks": abilities[contender],
                    "folder": data and str(data.resolve()),
                    "name": name,
                    "folds": list(map(int, folds.split(","))),
                    "cores": cores,
                    "out": str(file),
                }
                python = (contender == "autogluon" and autogluon_python) or sys.executable
                command = [python, "-P", str(_HERE / "contest.py"), json.dumps(job)]
                # Of the release's checkout only its package is on the path: its benchmarks are not these.
                with _path_to(release if contender == RELEASE else None) as path:
                    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
    recorded = recorded_scores(data).rename(columns={"cpu_seconds": "cpu"})
    recorded["contender"] = recorded["peer"] + " (recorded)"
    measured = [pd.read_csv(file, dtype={"response": str}) for file in sorted(out.glob("*.csv"))]
    scores = pd.concat([*measured, recorded] if len(recorded) else measured, ignore_index=True)
    click.echo(summarise(scores.drop_duplicates(["contender", "task", "set", "fold", "response"])))


if __name__ == "__main__":
    main()
