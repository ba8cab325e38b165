"""Benchmark tables: real ones from a folder, or made-up ones of any size."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

_MOST_SCORED = 6


@dataclass(frozen=True)
class Set:
    name: str
    table: pd.DataFrame
    """With ``id``, ``fold`` and, if grouped, ``group``."""
    features: list[str]
    responses: list[str]
    scored: list[str]
    """Peers fit only these. ssel-dask fits every response."""

    def split(self, fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        held_out = self.table["fold"] == fold
        return self.table[~held_out].reset_index(drop=True), self.table[held_out].reset_index(drop=True)


def recorded_scores(folder: Path | None) -> pd.DataFrame:
    """Peers' earlier scores on the same folds, if the folder has them."""
    columns = ["peer", "task", "set", "fold", "response", "rrmse", "cpu_seconds"]
    if folder is None or not (folder / "peers.csv").exists():
        return pd.DataFrame(columns=columns)
    return pd.read_csv(folder / "peers.csv", dtype={"response": str})


def load_set(folder: Path | None, name: str) -> Set:
    if folder is None:
        return made_up(90, 3)
    about = json.loads((folder / f"{name}.json").read_text())
    table = pd.read_csv(folder / about["file"], dtype={"id": str})
    found = Set(name, table, about["features"], about["responses"], evenly_spaced(about["responses"]))
    recorded = recorded_scores(folder)
    return replace(found, scored=list(recorded["response"][recorded["set"] == name].unique()) or found.scored)


def evenly_spaced(names: list[str]) -> list[str]:
    return [names[index] for index in sorted(set(np.linspace(0, len(names) - 1, _MOST_SCORED, dtype=int)))]


def made_up(rows: int, responses: int, features: int = 12, seed: int = 0) -> Set:
    """Responses that mix a few hidden, partly unexplained, factors."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    hidden = np.tanh(x @ random.normal(0, 1.5 / np.sqrt(features), (features, 8))) + random.normal(
        0, 0.25, (rows, 8)
    )
    y = hidden @ random.normal(size=(8, responses)) + random.normal(0, 0.5, (rows, responses))
    inputs, outputs = [f"x{i}" for i in range(features)], [f"y{i}" for i in range(responses)]
    labels = pd.DataFrame({"id": np.arange(rows).astype(str), "fold": np.arange(rows) % 3})
    table = pd.concat([labels, pd.DataFrame(np.hstack([x, y]), columns=inputs + outputs)], axis=1)
    return Set("made-up", table, inputs, outputs, evenly_spaced(outputs))
