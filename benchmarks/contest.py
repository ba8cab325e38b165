"""One contender on one set, in a process of its own so that its memory is its own."""

import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.meter import Meter, cpu_seconds
from benchmarks.sets import Set, load_set, made_up

Row = dict[str, Any]

_BLANKED = 0.7


def _scores(data: Set, train: pd.DataFrame, test: pd.DataFrame, predicted: Any) -> Iterator[Row]:
    for name in data.scored:
        measured = test[name].notna().to_numpy()
        observed = test[name].to_numpy()[measured]
        values = np.asarray(predicted[name], dtype=float)[measured]
        if unanswered := np.isnan(values).sum():
            print(f"{name}: the mean stands in for {unanswered} missing predictions", file=sys.stderr)
        values = np.nan_to_num(values, nan=train[name].mean())
        rmse, guess = (np.sqrt(np.mean((observed - v) ** 2)) for v in (values, train[name].mean()))
        row = {"response": name, "n": len(observed), "rmse": rmse, "rrmse": rmse / guess}
        if f"{name}_lower" in predicted:
            inside = test[name].between(predicted[f"{name}_lower"], predicted[f"{name}_upper"])
            row["coverage"] = inside[measured].mean()
        yield row


def run_peer(name: str, task: str, data: Set, folds: list[int], cores: int) -> Iterator[Row]:
    from benchmarks.peers import PEERS

    warnings.simplefilter("ignore")
    for fold in folds:
        train, test = data.split(fold)
        with threadpool_limits(cores), Meter() as meter:
            predicted = PEERS[task][name](data, train, test, cores)
        cost = _cost(meter, meter.cpu, len(data.scored))
        for row in _scores(data, train, test, predicted):
            yield {"contender": name, "task": task, "fold": fold, **row, **cost}


def _cost(meter: Meter, cpu: float, responses: int) -> Row:
    """Times are for one response."""
    return {
        "cpu": cpu / responses,
        "wall": meter.wall * cpu / max(meter.cpu, 1e-9) / responses,
        "peak_mb": meter.peak_mb,
    }


def run_ssel_dask(tasks: list[str], data: Set, folds: list[int], cores: int) -> Iterator[Row]:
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
        for fold in folds:
            train, test = data.split(fold)
            if {"predict", "fill"} & set(tasks):
                yield from _fit(data, train, test, client, f"{out}/{fold}", fold, "predict", "fill" in tasks)
            if "sparse" in tasks:
                blank = np.random.default_rng(fold).random((len(train), len(data.responses))) < _BLANKED
                train[data.responses] = train[data.responses].mask(blank)
                yield from _fit(data, train, test, client, f"{out}/sparse{fold}", fold, "sparse", False)


def _fit(
    data: Set,
    train: pd.DataFrame,
    test: pd.DataFrame,
    client: Any,
    out: str,
    fold: int,
    task: str,
    fill: bool,
) -> Iterator[Row]:
    from ssel_dask import chain_pipeline
    from ssel_dask.predict.replay import Question, Replay
    from ssel_dask.products.wide import prediction_frame
    from ssel_dask.tables import read_new_rows

    marks: dict[str, float] = {}

    def mark(event: object) -> None:
        if (word := str(event).split()[0]) in ("Fill:", "Writing"):
            marks[word] = cpu_seconds()

    group = "group" if "group" in train else None
    with Meter() as meter:
        run = chain_pipeline(
            train,
            data.responses,
            out,
            client=client,
            features=data.features,
            group=group,
            fill=fill,
            listener=mark,
        )
        chain = run.predict(test)
    fill_cpu = marks["Writing"] - marks["Fill:"] if fill else 0
    schema = run.store.inputs.schema

    def replayed(question: Question, last: int | None = None) -> pd.DataFrame:
        (rows,) = read_new_rows(test, schema, measured=True, chunk_rows=len(test) + 1)
        return prediction_frame(
            schema, rows.keys, Replay(run.store, False, last).predict(rows, question), None
        )

    count, reported = len(data.responses), run.stitch.set_index("response")["rmse"]
    store_mb = sum(file.stat().st_size for file in Path(out, "store.zarr").rglob("*")) / 2**20 / count
    results = [
        ("ssel-dask", task, chain, _cost(meter, meter.cpu - fill_cpu, count) | {"store_mb": store_mb}),
        ("iteration-0", task, replayed(Question(), 0), {}),
    ]
    if fill:
        filled = replayed(Question(fill=True, hide_each=True))
        results.append(("ssel-dask", "fill", filled, _cost(meter, meter.cpu, count)))
    for contender, scored_task, predicted, cost in results:
        for row in _scores(data, train, test, predicted):
            claim = {"reported_rmse": reported.get(row["response"])} if predicted is chain else {}
            yield {"contender": contender, "task": scored_task, "fold": fold, **row, **cost, **claim}


def main(
    contender: str, tasks: list[str], folder: str | None, name: str, folds: list[int], cores: int, out: str
) -> None:
    data = load_set(Path(folder) if folder else None, name)
    if contender == "ssel-dask":
        rows = list(run_ssel_dask(tasks, data, folds, cores))
    else:
        rows = [row for task in tasks for row in run_peer(contender, task, data, folds, cores)]
    pd.DataFrame(rows).assign(set=name).to_csv(out, index=False)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
