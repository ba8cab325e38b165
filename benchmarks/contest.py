"""One contender on one set, in a process of its own so that its memory is its own."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.meter import Meter, cpu_seconds
from benchmarks.sets import Set, load_set, made_up
from benchmarks.tasks import SPOILT, prepared

Row = dict[str, Any]

OURS, RELEASE = "ssel-dask", "release"

_FEWEST_SCORED = 3


def scores(names: list[str], train: pd.DataFrame, test: pd.DataFrame, predicted: Any) -> Iterator[Row]:
    for name in names:
        if (measured := test[name].notna().to_numpy()).sum() < _FEWEST_SCORED:
            continue
        observed = test[name].to_numpy()[measured]
        values, lower, upper, chance = (
            np.asarray(predicted[column], dtype=float)[measured] if column in predicted else None
            for column in (name, f"{name}_lower", f"{name}_upper", f"{name}_chance")
        )
        values = np.nan_to_num(values, nan=train[name].mean())
        rmse, guess = (np.sqrt(np.mean((observed - v) ** 2)) for v in (values, train[name].mean()))
        row = {"response": name, "n": len(observed), "rmse": rmse, "rrmse": rmse / guess}
        if lower is not None and not np.isnan(lower).any():
            row |= _interval_scores(observed, values, lower, upper)
        if chance is not None:
            row["brier"] = np.mean((chance - (observed > train[name].quantile(0.75))) ** 2)
        yield row


def _interval_scores(observed: np.ndarray, values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Row:
    """Of 90% intervals. ``inside N`` and ``rows N`` count in each fifth of the predictions."""
    below, above = observed < lower, observed > upper
    missed = (lower - observed).clip(0) + (observed - upper).clip(0)
    fifths = np.argsort(np.argsort(values, kind="stable")) * 5 // len(values)
    return {
        "coverage": np.mean(~below & ~above),
        "interval_score": np.mean(upper - lower + 20 * missed),
        "below": below.sum(),
        "above": above.sum(),
        **{f"inside {fifth}": np.sum((missed == 0) & (fifths == fifth)) for fifth in range(5)},
        **{f"rows {fifth}": np.sum(fifths == fifth) for fifth in range(5)},
    }


def run_peer(name: str, task: str, data: Set, folds: list[int], cores: int) -> Iterator[Row]:
    from benchmarks.interval_peers import INTERVAL_PEERS
    from benchmarks.peers import PEERS

    warnings.simplefilter("ignore")
    for fold in folds:
        train, test = data.split(fold)
        with threadpool_limits(cores), Meter() as meter:
            predicted = (PEERS[task] | INTERVAL_PEERS)[name](data, train, test, cores)
        cost = _cost(meter, meter.cpu, len(data.scored))
        for row in scores(data.scored, train, test, predicted):
            yield {"contender": name, "task": task, "fold": fold, **row, **cost}


def _cost(meter: Meter, cpu: float, responses: int) -> Row:
    """Times are for one response."""
    return {
        "cpu": cpu / responses,
        "wall": meter.wall * cpu / max(meter.cpu, 1e-9) / responses,
        "peak_mb": meter.peak_mb,
    }


def run_ssel_dask(contender: str, tasks: list[str], data: Set, folds: list[int], cores: int) -> Iterator[Row]:
    from ssel_dask import chain_pipeline
    from ssel_dask.execution.embedded import embedded_client

    with (
        embedded_client(cores, processes=True, dashboard=False) as client,
        tempfile.TemporaryDirectory() as out,
    ):
        client.wait_for_workers(cores)
        warm = made_up(40, 2 * cores)
        chain_pipeline(
            warm.table, warm.responses, f"{out}/warm", client=client, features=warm.features, fill=True
        )
        fits = [task for task in tasks if task in SPOILT] + ["predict"] * bool(
            {"predict", "fill"} & set(tasks)
        )
        for fold in folds:
            for task in fits:
                fill = task == "predict" and "fill" in tasks
                for row in _fit(
                    contender, task, fill, client, f"{out}/{task}{fold}", *prepared(data, task, fold)
                ):
                    yield row | {"fold": fold}


def _fit(
    contender: str,
    task: str,
    fill: bool,
    client: Any,
    out: str,
    data: Set,
    train: pd.DataFrame,
    given: pd.DataFrame,
    test: pd.DataFrame,
) -> Iterator[Row]:
    from ssel_dask import chain_pipeline

    marks: dict[str, float] = {}

    def mark(event: object) -> None:
        marks.setdefault(str(event).split()[0], cpu_seconds())

    options = {"features": data.features, "group": "group" if "group" in train else None, "fill": fill}
    with Meter() as meter:
        run = chain_pipeline(given, data.responses, out, client=client, listener=mark, **options)
    fill_cpu = marks.get("Calibration:", marks["Writing"]) - marks["Fill:"] if fill else 0
    count, reported = len(data.responses), run.stitch.set_index("response")["rmse"]
    store_mb = sum(file.stat().st_size for file in Path(out, "store.zarr").rglob("*")) / 2**20 / count
    chain = run.predict(test) if contender == RELEASE else _with_chances(run, data, train, test)
    results = [(contender, task, chain, _cost(meter, meter.cpu - fill_cpu, count) | {"store_mb": store_mb})]
    if contender == OURS:
        results.append(("iteration-0", task, _replayed(run, test, last=0), {}))
    if fill:
        results.append(
            (
                contender,
                "fill",
                _replayed(run, test, fill=True, hide_each=True),
                _cost(meter, meter.cpu, count),
            )
        )
    for name, scored_task, predicted, cost in results:
        for row in scores(data.responses, train, test, predicted):
            claim = {"reported_rmse": reported.get(row["response"])} if predicted is chain else {}
            yield {"contender": name, "task": scored_task, **row, **cost, **claim}


def _with_chances(run: Any, data: Set, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    conditions = {
        f"{name}>{float(train[name].quantile(0.75))}": name for name in data.scored if train[name].count()
    }
    predicted = run.predict(test, chance=list(conditions), listener=lambda _: None)
    return predicted.rename(columns={f"P({text})": f"{name}_chance" for text, name in conditions.items()})


def _replayed(run: Any, test: pd.DataFrame, last: int | None = None, **asked: bool) -> dict[str, np.ndarray]:
    """What ``predict`` does not offer: an earlier iteration, or each measured cell hidden in turn."""
    from ssel_dask import __version__
    from ssel_dask.tables import read_new_rows

    first_release = __version__ == "0.1.0"
    replay = import_module("ssel_dask.replay" if first_release else "ssel_dask.predict.replay")
    (rows,) = read_new_rows(test, run.store.inputs.schema, measured=True, chunk_rows=len(test) + 1)
    answer = replay.Replay(run.store, False, last).predict(rows, replay.Question(**asked))
    columns = np.hstack([answer.values, answer.lower, answer.upper]) if first_release else answer.columns
    names = [name + ending for name in run.responses for ending in ("", "_lower", "_upper")]
    if getattr(run.store.inputs.schema, "levels", None):
        from ssel_dask.predict.question import column_names

        names = column_names(run.store.inputs.schema, replay.Question())
    return dict(zip(names, columns.reshape(len(names), -1), strict=True))


def main(
    contender: str, tasks: list[str], folder: str | None, name: str, folds: list[int], cores: int, out: str
) -> None:
    data = load_set(Path(folder) if folder else None, name)
    if contender in (OURS, RELEASE):
        rows = list(run_ssel_dask(contender, tasks, data, folds, cores))
    else:
        rows = [row for task in tasks for row in run_peer(contender, task, data, folds, cores)]
    pd.DataFrame(rows).assign(set=name).to_csv(out, index=False)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
