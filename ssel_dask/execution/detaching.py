"""A task that outlives the client, and that sends tasks of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, fire_and_forget, get_worker, secede
from distributed.core import Status

from ssel_dask.execution.cluster import Cluster

_POLL_SECONDS = 0.1
_BEFORE_ANY_FIT = 100


def hand_over(
    cluster: Cluster, name: str, has_begun: Callable[[], bool], function: Callable[..., None], *arguments: Any
) -> None:
    """Returns once the task has begun. The scheduler starts it again if its worker dies."""
    future = cluster.client.submit(function, *arguments, key=f"loop-{name}", priority=_BEFORE_ANY_FIT)
    while not has_begun() and not future.done():
        time.sleep(_POLL_SECONDS)
    fire_and_forget(future)
    if future.done():
        future.result()
    if cluster.leave_running:
        cluster.leave_running()


@contextmanager
def from_within(stop_afterwards: bool) -> Iterator[Cluster]:
    """The cluster that this task runs on. The task gives up its thread, so one worker is enough."""
    worker = get_worker()
    secede()
    # Dask's worker_client would stay on as the process's default. This name selects the worker's certificate.
    with Client(
        worker.scheduler.address, security=worker.security, name="worker", set_as_default=False
    ) as client:
        try:
            yield Cluster(client)
        finally:
            if stop_afterwards and not is_leaving():
                with suppress(OSError):
                    client.sync(client.scheduler.terminate)


def is_leaving() -> bool:
    """Whether this task's worker is being stopped, as at the end of a batch job's time."""
    return get_worker().status in (Status.closing, Status.closed)
