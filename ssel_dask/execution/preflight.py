"""Before the first fit: can every machine of the user's cluster do this run's work?"""

import uuid
from collections.abc import Callable
from typing import Any

import cloudpickle
from distributed import Client

from ssel_dask.errors import ClusterError
from ssel_dask.execution.session import Job
from ssel_dask.store import folder_at

_ROUNDS = 3
_MOST_CAUSES = 5


def check_cluster(client: Client, job: Job) -> None:
    if not client.nthreads():
        # An adaptive cluster starts a worker only for a task.
        client.submit(int, key=f"first_worker-{uuid.uuid4().hex}").result()
    _check_dask(client)
    probe, payload = _probe(), cloudpickle.dumps(job)
    if cause := client.run_on_scheduler(probe, payload, False):
        raise ClusterError(f"The scheduler {cause}.")
    for _ in range(_ROUNDS):
        answers = client.run(probe, payload, True, on_error="return")
        # A worker that leaves during the check answers with an exception, and is no concern.
        causes = {worker: cause for worker, cause in answers.items() if isinstance(cause, str)}
        if not causes:
            return
        # If the store is having an outage, this waits for its end, and the workers are not at fault.
        if job.location:
            folder_at(job.location).read(job.proof)
    raise _blame(causes, len(answers))


def _check_dask(client: Client) -> None:
    """First, because a function that another Python pickled can crash the process that runs it."""
    found = client.get_versions()
    assert isinstance(found, dict)
    ours = _dask_versions(found["client"])

    def mismatch(machine: dict[str, Any]) -> str | None:
        for name, version in _dask_versions(machine).items():
            if version != ours[name]:
                return (
                    f"has {name} {version}, and this machine has {ours[name]}. "
                    "Install the same versions everywhere, or use one image"
                )
        return None

    if cause := mismatch(found["scheduler"]):
        raise ClusterError(f"The scheduler {cause}.")
    if causes := {worker: cause for worker, its in found["workers"].items() if (cause := mismatch(its))}:
        raise _blame(causes, len(found["workers"]))


def _dask_versions(machine: dict[str, Any]) -> dict[str, str]:
    packages = machine["packages"]
    python = ".".join(packages["python"].split(".")[:2])
    return {"Python": python, "dask": packages["dask"], "distributed": packages["distributed"]}


def _blame(causes: dict[str, str], workers: int) -> ClusterError:
    """A line for each of the first few causes, however many workers share it."""
    sharing: dict[str, list[str]] = {}
    for worker, cause in sorted(causes.items()):
        sharing.setdefault(cause, []).append(worker)
    lines = [
        f"Worker {first}{f', like {len(others)} more,' if others else ''} {cause}."
        for cause, (first, *others) in list(sharing.items())[:_MOST_CAUSES]
    ]
    return ClusterError("\n".join([f"{len(causes)} of {workers} workers cannot do this run's work.", *lines]))


def _probe() -> Callable[[bytes, bool], object]:
    """A nested function is sent by value, so it also runs where this package is missing."""

    async def probe(payload: bytes, on_worker: bool) -> str | None:
        import asyncio
        import pickle

        def check() -> str | None:
            try:
                from ssel_dask.execution import tasks  # noqa: F401
                from ssel_dask.execution.session import obstacle

                job = pickle.loads(payload)
                if not on_worker:
                    return None
                cause = obstacle(job)
            except Exception as error:
                return (
                    f"cannot load ssel-dask ({type(error).__name__}: {error}). "
                    "Install this machine's version on the scheduler and on every worker"
                )
            try:
                if job.learners and not cause:
                    job.learners.load(trust=True)
            except Exception as error:
                return (
                    f"cannot load your learners ({error.__cause__ or error}). "
                    "Install the module that defines them on every worker"
                )
            return cause

        return await asyncio.to_thread(check)

    return probe
