"""What a mechanism is worth: switch it off, and compare with the defaults on held-out rows.

python -m benchmarks.ablation --data FOLDER --quick --off pilots,huber-weights --release OLD_CHECKOUT
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.contest import Row, scores
from benchmarks.mechanisms import MECHANISMS
from benchmarks.sets import Set, load_set, made_up

DEFAULTS, RELEASE = "defaults", "release"
QUICK_SETS = "andro,slump,edm,jura,enb,scpf,mpea,nci60,kiba"

_QUICK_ROWS, _QUICK_RESPONSES = 900, 24
_SMALL_ROWS = 200
_FIGURES = ["error", "fill", "interval score", "fill's interval score", "CPU"]


def cut_down(data: Set) -> Set:
    table = data.table.sample(min(len(data.table), _QUICK_ROWS), random_state=0).sort_index()
    responses = data.responses[:: -(-len(data.responses) // _QUICK_RESPONSES)]
    return replace(data, table=table[table[responses].notna().any(axis=1)], responses=responses)


def measure(data: Set, fold: int, client: object) -> Iterator[Row]:
    """A default fit with fill. For fill, each measured cell is hidden in turn."""
    from ssel_dask import chain_pipeline
    from ssel_dask.predict.question import Question

    train, test = data.split(fold)
    options = {"features": data.features, "group": "group" if "group" in train else None, "fill": True}
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        run = chain_pipeline(train, data.responses, out, client=client, listener=lambda _: None, **options)
        cpu, claimed = time.process_time() - started, run.stitch.set_index("response")["rmse"]
        found = []
        for question in (Question(), Question(fill=True, hide_each=True)):
            forecasts = [each for _, each in run.forecasts(test, question, listener=lambda _: None)]
            columns = {
                name + ending: line
                for response, name in enumerate(data.responses)
                for lines in [np.hstack([each.response_columns(response)[:3] for each in forecasts])]
                for ending, line in zip(("", "_lower", "_upper"), lines, strict=True)
            }
            found.append(scores(data.responses, train, test, columns))
    for chain, fill in zip(*found, strict=True):
        unit = chain["rmse"] / chain["rrmse"] if chain["rmse"] else np.nan
        figures = [chain["rrmse"], fill["rrmse"]]
        figures += [each.get("interval_score", np.nan) / unit for each in (chain, fill)]
        yield {
            "set": data.name,
            "fold": fold,
            "response": chain["response"],
            "rows": len(train),
            **dict(zip(_FIGURES, [*figures, cpu], strict=True)),
            "claimed": claimed.get(chain["response"], np.nan) / unit,
            "coverage": chain.get("coverage"),
        }


def run_variant(variant: str, arguments: argparse.Namespace) -> pd.DataFrame:
    """In this process, so that its worker sees the switch."""
    from ssel_dask.execution.embedded import embedded_client

    switch = MECHANISMS.get(variant, nullcontext)
    with embedded_client(1, processes=False, dashboard=False) as client, switch():
        list(measure(made_up(45, 2), 0, client))  # Imports are not timed.
        sets = [load_set(arguments.data, name) for name in arguments.sets.split(",")]
        return pd.DataFrame(
            row
            for data in sets
            for fold in map(int, arguments.folds.split(","))
            for row in measure(cut_down(data) if arguments.quick else data, fold, client)
        )


def compare(variant: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """By set, ratios over responses and folds. ``claimed`` is over the variant's own error."""
    both = variant.merge(reference, on=["set", "fold", "response"], suffixes=("", " ref"))
    means = both.groupby("set", sort=False).mean(numeric_only=True)
    ratios = pd.DataFrame({name: means[name] / means[f"{name} ref"] for name in _FIGURES})
    # A thin response can have an interval score a hundred times the usual one.
    for name in _FIGURES[2:4]:
        ratios[name] = np.exp(np.log(both[name] / both[f"{name} ref"]).groupby(both["set"]).mean())
    ratios["claimed"], ratios["coverage"] = means["claimed"] / means["error"], means["coverage"]
    logs = np.log(ratios)
    ratios.loc[f"under {_SMALL_ROWS} rows"] = np.exp(logs[means["rows"] < _SMALL_ROWS].mean())
    ratios.loc["all"] = np.exp(logs.mean())
    return ratios


def results(variant: str, arguments: argparse.Namespace, folder: Path) -> pd.DataFrame:
    if not (file := folder / f"{variant}.csv").exists():
        root = Path(__file__).parents[1]
        # Without the working folder on the path, a release's checkout comes first.
        with tempfile.TemporaryDirectory() as path:
            Path(path, "benchmarks").symlink_to(root / "benchmarks")
            package = arguments.release if variant == RELEASE else root
            subprocess.run(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "benchmarks.ablation",
                    *sys.argv[1:],
                    "--run",
                    variant,
                    str(file),
                ],
                env=os.environ | {"PYTHONPATH": os.pathsep.join([path, str(package)])},
                check=True,
            )
    return pd.read_csv(file, dtype={"response": str})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder of sets. Default: a tiny made-up one.")
    parser.add_argument("--sets", default=QUICK_SETS)
    parser.add_argument("--folds", default="0,1", help="Choose on 0 and 1, and confirm on 2.")
    parser.add_argument("--quick", action="store_true", help="Cut long and wide sets down.")
    parser.add_argument("--off", default="", help=f"'all', or some of: {', '.join(MECHANISMS)}.")
    parser.add_argument("--release", help="A checkout of an earlier release, to compare the defaults with.")
    parser.add_argument("--keep", type=Path, help="Keep each variant's results here, and reuse them.")
    parser.add_argument("--by-set", action="store_true")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.sets = arguments.sets if arguments.data else "made-up"
    if arguments.run:
        run_variant(arguments.run[0], arguments).to_csv(arguments.run[1], index=False)
        return
    off = list(MECHANISMS) if arguments.off == "all" else list(filter(None, arguments.off.split(",")))
    if unknown := set(off) - MECHANISMS.keys():
        parser.error(f"no mechanism is called {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        pairs = {"defaults ÷ release": (DEFAULTS, RELEASE)} if arguments.release else {}
        pairs |= {f"without {name}": (name, DEFAULTS) for name in off}
        tables = {
            title: compare(*(results(variant, arguments, folder) for variant in pair))
            for title, pair in (pairs or {DEFAULTS: (DEFAULTS, DEFAULTS)}).items()
        }
    table = pd.concat(tables)
    print((table if arguments.by_set else table.xs("all", level=1)).round(3).to_string())


if __name__ == "__main__":
    main()
