"""How far a run has come, whether it is finished, running or interrupted."""

from contextlib import suppress
from typing import Any

import msgspec

from ssel_dask.chain.stopping import REASONS
from ssel_dask.errors import StoreError
from ssel_dask.products.summaries import stitch_table
from ssel_dask.store import Folder, Store
from ssel_dask.store.claim import live_holder
from ssel_dask.store.folders import CLAIMS, HEADER
from ssel_dask.store.header import FORMAT_ATTRIBUTE
from ssel_dask.store.problems import describe_problems
from ssel_dask.store.replacement import is_switched, staging_folder
from ssel_dask.store.stages import Stage


def run_status(folder: Folder) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    holder = live_holder(folder)
    status: dict[str, Any] = {"run": folder.location, "state": "running" if holder else "interrupted"}
    if holder and holder.waiting_for:
        status |= {"state": "waiting", "waiting_for": holder.waiting_for}
    try:
        store = Store(folder)
    except StoreError:
        if folder.names(CLAIMS) and folder.read(HEADER) is None:
            return status  # The fit had only just begun.
        raise
    header = store.header
    if header.published and not holder:
        status["state"] = "finished"
    status |= {
        "run_id": header.run_id,
        "format": (store.root.attributes() or {}).get(FORMAT_ATTRIBUTE),
        "settings": msgspec.to_builtins(header.settings),
        "versions": header.versions,
    }
    if not is_switched(folder):
        with suppress(StoreError):  # Mostly, there is none.
            status["replacement"] = _progress(Store(staging_folder(folder)))
    return status if header.checksums is None else status | _progress(store)


def _progress(store: Store) -> dict[str, Any]:
    inputs, stages = store.inputs, store.committed_iterations()
    progress: dict[str, Any] = {
        "responses": len(inputs.responses),
        "training_rows": int(inputs.training.sum()),
        "prediction_rows": int((~inputs.training).sum()),
        "datasets": inputs.schema.datasets,
        "iterations": [
            {
                "iteration": p.iteration,
                "mean_r2": p.mean_r2,
                "mean_rmse": p.mean_rmse,
                "delta": p.delta,
                "active": len(p.active),
            }
            for p in (stage.progress for stage in stages)
        ],
    }
    last = store.last_iteration if store.header.done else len(stages) - 1
    if stages:
        named = {f"iteration {number}": stage for number, stage in enumerate(stages)}
        if store.fill(last).committed:
            named["fill"] = store.fill(last)
        progress["scores"] = stitch_table(store, last).to_dict("records")
        progress["problems"] = [
            line for stage in named.values() for line in describe_problems(store, stage.outcomes)
        ]
        progress["left_out"] = {
            name: list(pruning.left_out)
            for name, stage in named.items()
            if (pruning := stage.commit.pruning) and pruning.left_out
        }
    if store.header.done:
        return progress | {"stopped_because": REASONS[stages[last].progress.stop or "max_iter"]}
    name, stage = _under_way(store, stages)
    fits = len(store.fitted if stages else inputs.responses)
    return progress | {
        "current": {
            "stage": name,
            "fits_done": fits if stage.committed else stage.count_saved(),
            "fits": fits,
        }
    }


def _under_way(store: Store, iterations: list[Stage]) -> tuple[str, Stage]:
    """The stage that an unfinished run has reached."""
    last = 0
    for max_iter in store.header.sweep_limits:
        stops = (stage.progress.iteration for stage in iterations[last + 1 :] if stage.progress.stop)
        last = min([last + max_iter, *stops])
    if len(iterations) <= last:
        return f"iteration {len(iterations)}", store.iteration(len(iterations))
    if store.settings.fill and not store.fill(last).committed:
        return "fill", store.fill(last)
    return "calibration", store.calibration(last)
