"""The time that ``predict`` takes on a long table, with intervals, by the number of workers.

    python -m benchmarks.predicting --rows 1000000 --workers 1 2

It runs the command, so the same script measures another release that is first on the path.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

FEATURES, RESPONSES, TRAINING_ROWS = 12, 6, 500


def command(*arguments: object, folder: str) -> tuple[float, float]:
    """Its wall and CPU seconds, the workers' included."""
    start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "ssel_dask", *map(str, arguments), "-q"], cwd=folder, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_tables(folder: str, rows: int, suffix: str) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(TRAINING_ROWS + rows, FEATURES)).round(4)
    hidden = np.tanh(x[:TRAINING_ROWS] @ random.normal(0, 0.4, (FEATURES, 4)))
    y = hidden @ random.normal(size=(4, RESPONSES)) + random.normal(0, 0.2, (TRAINING_ROWS, RESPONSES))
    table = pd.DataFrame(x).add_prefix("x").rename_axis("id").reset_index()
    table[:TRAINING_ROWS].join(pd.DataFrame(y).add_prefix("y")).to_csv(f"{folder}/train.csv", index=False)
    getattr(table[TRAINING_ROWS:], f"to_{suffix}")(f"{folder}/new.{suffix}", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--format", choices=["csv", "parquet"], default="parquet")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_tables(folder, asked.rows, asked.format)
        command("fit", "train.csv", "--responses", "y*", "--out", "run", folder=folder)
        for workers in asked.workers:
            files = (f"new.{asked.format}", "--out", f"predicted.{asked.format}")
            wall, cpu = command("predict", "run", *files, "--workers", workers, folder=folder)
            print(f"{asked.rows:,} rows, {workers} workers: {wall:.1f} s, {cpu:.1f} CPU s")


if __name__ == "__main__":
    main()
