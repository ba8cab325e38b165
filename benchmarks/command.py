"""Cold commands on one set: the wait for a fit, the store's size, and predict's memory as rows grow."""

import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd

from benchmarks.meter import Meter
from benchmarks.sets import load_set
from benchmarks.summary import markdown

_AUTOGLUON_SCRIPT = """
import sys
import pandas as pd
from autogluon.tabular import TabularPredictor

table, responses = pd.read_csv("table.csv").drop(columns="id"), sys.argv[1:]
features = table.drop(columns=responses)
for name in responses:
    predictor = TabularPredictor(name, problem_type="regression", verbosity=0)
    predictor.fit(features.join(table[name]).dropna(subset=name))
    predictor.predict(features[table[name].isna()]).to_csv("predicted.csv")
"""


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: a tiny made-up set.")
@click.option("--set", "name", default="jura", show_default=True)
@click.option("--rows", default="10000,100000,400000", show_default=True, help="Sizes to predict.")
@click.option("--autogluon-python", help="The Python of an environment that has AutoGluon.")
def main(data: Path | None, name: str, rows: str, autogluon_python: str | None) -> None:
    found, figures = load_set(data, name), {}
    table = found.table[["id", *found.features, *found.responses]].copy()
    table.loc[found.table["fold"] == 0, found.responses] = None
    with tempfile.TemporaryDirectory() as folder:

        def measure(title: str, *command: str) -> None:
            with Meter() as meter:
                subprocess.run(command, cwd=folder, check=True)
            figures[title] = {"wall s": meter.wall, "CPU s": meter.cpu, "peak MB": meter.peak_mb}

        ours = sys.executable, "-m", "ssel_dask"
        table.to_csv(f"{folder}/table.csv", index=False)
        measure(
            "fit", *ours, "fit", "table.csv", "--responses", ",".join(found.responses), "--out", "run", "-q"
        )
        stored = sum(
            file.stat().st_size for file in Path(folder, "run/store.zarr").rglob("*") if file.is_file()
        )
        if autogluon_python:
            measure("an AutoGluon script", autogluon_python, "-c", _AUTOGLUON_SCRIPT, *found.responses)
        for count in map(int, rows.split(",")):
            table[found.features].sample(count, replace=True, random_state=0).to_csv(
                f"{folder}/new.csv", index=False
            )
            measure(
                f"predict {count:,} rows", *ours, "predict", "run", "new.csv", "--out", "predicted.csv", "-q"
            )
    click.echo(markdown(pd.DataFrame(figures).T))
    click.echo(f"\nStore: {stored / 1e6 / len(found.responses):.2f} MB a response")


if __name__ == "__main__":
    main()
