"""One fit on a warm cluster, with its time split into fitting, other work and scheduling."""

import sys
import time
import uuid
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client, get_task_stream
from sklearn.dummy import DummyRegressor

from benchmarks.meter import Meter
from benchmarks.sets import Set
from ssel_dask import chain_pipeline
from ssel_dask.store import folder_at

# A user's workers have the package, and not the benchmarks.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Sleeper(DummyRegressor):
    def __init__(self, seconds: float = 1.0) -> None:
        super().__init__()
        self.seconds = seconds

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Sleeper":
        time.sleep(self.seconds)
        self.feature_importances_ = np.ones(X.shape[1])
        return super().fit(X, y)


def _fitting_seconds() -> float:
    """On a worker: the time inside fits since the last call."""
    import threading

    from ssel_dask.stages.iteration.response import ResponseFit

    if not hasattr(ResponseFit, "spent"):
        ResponseFit.spent, inside = [], threading.local()

        def timed(method: Any) -> Any:
            def wrapper(*arguments: Any) -> Any:
                if getattr(inside, "fit", False):
                    return method(*arguments)
                inside.fit, start = True, time.perf_counter()
                try:
                    return method(*arguments)
                finally:
                    inside.fit = False
                    ResponseFit.spent.append(time.perf_counter() - start)

            return wrapper

        ResponseFit.run, ResponseFit.cells = timed(ResponseFit.run), timed(ResponseFit.cells)
    spent, ResponseFit.spent = sum(ResponseFit.spent), []
    return spent


@dataclass
class Timing:
    figures: dict[str, float]
    stage_seconds: dict[str, float]
    """From each stage's submission to its last fit."""
    busy_seconds: dict[int, float]
    """Thread time in each iteration's fits."""


def timed_fit(client: Client, data: Set, parent: str, **options: Any) -> Timing:
    """Fitting is the chain's fits. Joint models, fill, storage and products are other work."""
    name, threads = uuid.uuid4().hex, sum(client.nthreads().values())
    started: dict[str, float] = {}
    ended: dict[str, float] = {}

    def listen(event: Any) -> None:
        if hasattr(event, "title") or str(event).startswith("Writing"):
            started[getattr(event, "title", "products")] = time.perf_counter()
        elif hasattr(event, "count"):
            ended[next(reversed(started))] = time.perf_counter()

    client.run(_fitting_seconds)
    with get_task_stream(client) as stream, Meter() as meter:
        out = f"{parent}/{name}"
        chain_pipeline(
            data.table, data.responses, out, client=client, features=data.features, listener=listen, **options
        )
        products = time.perf_counter() - started["products"]
    fitting = sum(client.run(_fitting_seconds).values()) / threads
    folder = folder_at(parent)
    objects = len(folder.keys_under(f"{name}/store.zarr"))
    folder.remove(name)

    in_tasks, busy = 0.0, {}
    for task in stream.data:
        seconds = sum(
            span["stop"] - span["start"] for span in task["startstops"] if span["action"] == "compute"
        )
        in_tasks += seconds / threads
        if task["key"][0].startswith("fit_response"):
            busy[task["key"][1]] = busy.get(task["key"][1], 0) + seconds
    figures = {
        "wall s": meter.wall,
        "fitting s": fitting,
        "other work s": in_tasks - fitting + products,
        "scheduling s": meter.wall - in_tasks - products,
        "CPU s": meter.cpu,
        "peak MB": meter.peak_mb,
        "objects": objects,
    }
    return Timing(figures, {title: ended[title] - started[title] for title in ended}, busy)
