"""Saying what a call waits for, when the user's cluster can do no work."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from distributed import Client

_POLL_SECONDS = 1.5
_SILENT_SECONDS = 15
"""Dask's heartbeats are at most 5 seconds apart, below a thousand workers."""
_SAMPLED_WORKERS = 5

_NO_WORKER = "a worker: the cluster has no workers yet, or has lost them all. Start one"
_PAUSED = (
    "memory: every worker is paused at its memory limit. Add a worker, or restart them with a higher "
    "--memory-limit"
)
_SILENT_WORKERS = "the workers, which have all gone silent. If that lasts, check their machines and logs"
_SILENT_SCHEDULER = "the scheduler, which does not answer. If that lasts, check its machine and the network"

Workers = list[dict[str, Any]]


@contextmanager
def watching(client: Client, report: Callable[[str], None]) -> Iterator[None]:
    """Reports each new obstacle, and "" when it has gone. From a thread, as any call to Dask may block."""
    ended = Event()
    thread = Thread(target=_watch, args=(client, report, ended), name="ssel-watch", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _watch(client: Client, report: Callable[[str], None], ended: Event) -> None:
    reported = previous = ""
    for obstacle in _obstacles(client, ended):
        if obstacle == previous != reported:  # Seen twice, so it is no worker's mere restart.
            report(reported := obstacle)
        previous = obstacle


def _obstacles(client: Client, ended: Event) -> Iterator[str]:
    loop: Any = client.loop
    question: Future[Workers] | None = None
    heartbeat, answered, heard = 0.0, time.monotonic(), time.monotonic()
    while client.status == "running":
        question = question or asyncio.run_coroutine_threadsafe(_workers(client), loop.asyncio_loop)
        if ended.wait(_POLL_SECONDS):
            break
        now = time.monotonic()
        if not question.done():
            if now - answered > _SILENT_SECONDS:
                yield _SILENT_SCHEDULER
            continue
        if question.cancelled() or question.exception():  # The call meets the same trouble, and reports it.
            question = None
            continue
        workers, question, answered = question.result(), None, now
        # Only whether it has changed counts, since the scheduler has its own clock.
        if (latest := max((worker["last_seen"] for worker in workers), default=now)) != heartbeat:
            heartbeat, heard = latest, now
        if not workers:
            yield _NO_WORKER
        elif all(worker["status"] == "paused" for worker in workers):
            yield _PAUSED
        else:
            yield _SILENT_WORKERS if now - heard > _SILENT_SECONDS else ""
    if question:
        question.cancel()


async def _workers(client: Client) -> Workers:
    """A few are enough if one of them is running, and a large cluster's whole list is costly."""
    workers: Workers = []
    for count in (_SAMPLED_WORKERS, -1):
        workers = list((await client.scheduler.identity(n_workers=count))["workers"].values())
        if len(workers) < _SAMPLED_WORKERS or any(worker["status"] == "running" for worker in workers):
            break
    return workers
