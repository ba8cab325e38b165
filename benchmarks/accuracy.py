"""ssel-dask's defaults beside its peers, on the same folds and cores."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd

from benchmarks.peers import PEERS
from benchmarks.sets import recorded_scores
from benchmarks.summary import summarise


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: one tiny made-up set.")
@click.option("--sets", help="Names, with commas. Default: every set in the folder.")
@click.option("--tasks", default="predict,fill,sparse", show_default=True)
@click.option("--folds", default="0,1,2", show_default=True)
@click.option("--contenders", help="Default: ssel-dask and every peer that is installed.")
@click.option("--cores", default=1, show_default=True)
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
    autogluon_python: str | None,
    out: Path,
) -> None:
    names = (
        sets.split(",") if sets else [f.stem for f in sorted(data.glob("*.json"))] if data else ["made-up"]
    )
    abilities = {"ssel-dask": tasks.split(",")}
    for task in set(PEERS) & set(tasks.split(",")):
        for peer in PEERS[task]:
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
                command = [python, "-m", "benchmarks.contest", json.dumps(job)]
                subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    recorded = recorded_scores(data).rename(columns={"cpu_seconds": "cpu"})
    recorded["contender"] = recorded["peer"] + " (recorded)"
    measured = [pd.read_csv(file, dtype={"response": str}) for file in sorted(out.glob("*.csv"))]
    scores = pd.concat([*measured, recorded] if len(recorded) else measured, ignore_index=True)
    click.echo(summarise(scores.drop_duplicates(["contender", "task", "set", "fold", "response"])))


if __name__ == "__main__":
    main()
