"""Explanations against a known additive truth, and their CPU time beside the fit's.

python -m benchmarks.explanations [--data FOLDER] [--set jura]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client

from benchmarks.meter import Meter
from benchmarks.sets import load_set
from ssel_dask import chain_pipeline
from ssel_dask.execution.embedded import embedded_client
from ssel_dask.report import render_report

_EXPLAINED_ROWS = 100
_NOISE = 0.3


def additive(rows: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table, and the true part of each feature that has one. ``echo`` only correlates with ``linear``."""
    random = np.random.default_rng(seed)
    names = ["linear", "wave", "square", "skewed", "echo", "noise1", "noise2", "noise3"]
    table = pd.DataFrame(random.normal(size=(rows, len(names))), columns=names)
    table["skewed"] = np.exp(table["skewed"] / 2)
    table["echo"] = 0.8 * table["linear"] + 0.6 * table["echo"]
    table["rock"] = random.choice(["granite", "shale", "chalk"], rows)
    parts = pd.DataFrame(
        {
            "linear": 2 * table["linear"],
            "wave": 1.5 * np.sin(2 * table["wave"]),
            "square": 0.7 * table["square"] ** 2,
            "skewed": -1.5 * table["skewed"],
            "rock": table["rock"].map({"granite": 1.0, "shale": 0.0, "chalk": -1.0}),
        }
    )
    table["y"] = parts.sum(axis=1) + random.normal(0, _NOISE, rows)
    return table.assign(id=np.arange(rows).astype(str)), parts


def against_truth(client: Client, rows: int, seed: int) -> pd.DataFrame:
    """Each feature's error, over its part's deviation or, if it has none, over the smallest part's."""
    table, parts = additive(rows + _EXPLAINED_ROWS, seed)
    with tempfile.TemporaryDirectory() as folder:
        run = chain_pipeline(table[:rows], ["y"], folder, client=client, listener=lambda _: None)
        found = run.explain(table[rows:]).pivot(index="id", columns="feature", values="contribution")
    found = found.loc[table["id"][rows:]].drop(columns="(baseline)")
    truth = (parts[rows:] - parts[:rows].mean()).reindex(columns=found.columns, fill_value=0)
    errors = np.sqrt(((found - truth.to_numpy()) ** 2).mean())
    deviations = parts.std().reindex(found.columns)
    return pd.DataFrame({"deviation": deviations, "error": errors / deviations.fillna(deviations.min())})


def cpu_times(client: Client, data: Path | None, name: str) -> dict[str, float]:
    chosen, fit, explain, effects, report = load_set(data, name), Meter(), Meter(), Meter(), Meter()
    with tempfile.TemporaryDirectory() as folder:
        options = {"features": chosen.features, "client": client, "listener": lambda _: None}
        with fit:
            run = chain_pipeline(chosen.table, chosen.responses, folder, **options)
        with explain:
            run.explain(chosen.table[:_EXPLAINED_ROWS])
        with effects:
            run.effects()
        with report:
            render_report(run.store)
    return {"fit": fit.cpu, "explain": explain.cpu, "effects": effects.cpu, "report": report.cpu}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder of benchmark sets. Default: a made-up table.")
    parser.add_argument("--set", default="jura")
    parser.add_argument("--rows", type=int, default=600, help="Training rows of the additive table.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with embedded_client(workers=1, processes=False, dashboard=False) as client:
        print(against_truth(client, options.rows, options.seed).round(3).to_string(na_rep="none"), "\n")
        times = cpu_times(client, options.data, options.set)
    for step, seconds in times.items():
        print(f"{step:8} {seconds:6.2f} CPU s, {seconds / times['fit']:.2f} of the fit")


if __name__ == "__main__":
    main()
