"""Small tables, and ways to compare runs."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

RESPONSES = ["Zn", "cd", "Cu"]
QUICK = {"learners": ["ridge"], "max_iter": 2, "patience": 9}
ROOT = Path(__file__).parents[1]


def survey(rows=60, predict=10, responses=RESPONSES, gaps=0.0, seed=0):
    """Correlated responses of four features. The last ``predict`` rows have no labels."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows + predict, 4))
    shared = np.sin(2 * x[:, :1]) + x[:, 1:2] + random.normal(0, 0.4, (len(x), 1))
    y = 10 + shared * random.uniform(1, 2, len(responses)) + x @ random.normal(0, 0.4, (4, len(responses)))
    y += random.normal(0, 0.2, y.shape)
    hidden = random.random(y.shape) < gaps
    hidden[np.arange(len(y)), random.integers(len(responses), size=len(y))] = False
    y[hidden], y[rows:] = np.nan, np.nan
    table = pd.DataFrame(np.hstack([x, y]), columns=["x1", "x2", "x3", "x4", *responses])
    table.insert(0, "id", [f"s{row:03}" for row in range(len(x))])
    return table


def products(folder):
    return {file.name: file.read_bytes() for file in sorted(Path(folder).glob("*.csv"))}


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in Path(folder).rglob("*") if f.is_file()}


def start(*arguments, cwd, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Stalling(Ridge):
    """Logs each fit, and stalls on those with companions for as long as the file ``hold`` exists.

    The folder comes from the environment, so that the settings are those of an undisturbed run.
    """

    def fit(self, X, y):
        if folder := os.environ.get("STALL_IN"):
            with Path(folder, "fits").open("a") as log:
                log.write(f"{X.shape[1]}\n")
            if X.shape[1] > 4 and Path(folder, "hold").exists():
                Path(folder, f"stalled-{os.getpid()}").touch()
                wait_until(lambda: not Path(folder, "hold").exists())
        return super().fit(X, y)
