"""Whether a cluster has the memory for a job."""

from typing import NamedTuple

import psutil
from distributed import Client, system

from ssel_dask.errors import InputError


class Memory(NamedTuple):
    """In bytes."""

    worker: int
    """What a worker process holds for all its tasks."""
    task: int
    """What the largest task needs besides."""

    def of_worker(self, threads: int = 1) -> int:
        return self.worker + threads * self.task


def in_gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def affordable_workers(memory: Memory) -> int:
    """How many worker processes this machine has room for just now, and at least one."""
    return max(min(psutil.virtual_memory().available, _machines_limit()) // memory.of_worker(), 1)


def require_room_here(memory: Memory, workers: int) -> None:
    """By all of the machine's memory, since other programs may give theirs up."""
    needed, limit = workers * memory.of_worker(), _machines_limit()
    if needed > limit:
        fitting = limit // memory.of_worker()
        remedy = (
            f"Give --workers {fitting}" if fitting else "Use a larger machine or a cluster, or fewer features"
        )
        raise InputError(
            f"This fit needs about {in_gigabytes(needed)} of memory, and this machine can give it "
            f"{in_gigabytes(limit)}. {remedy}."
        )


def require_room_on(client: Client, memory: Memory) -> None:
    """Any worker may be given the largest tasks, one for each of its threads."""
    for worker in client.scheduler_info(n_workers=-1)["workers"].values():
        limit, threads = worker["memory_limit"], worker["nthreads"]
        if limit and limit < (needed := memory.of_worker(threads)):
            remedy = (
                f"Start the workers with --nthreads {(limit - memory.worker) // memory.task} or fewer"
                if limit >= memory.of_worker()
                else "Start fewer workers on each machine, with --nthreads 1 and a higher --memory-limit"
            )
            raise InputError(
                f"This fit needs about {in_gigabytes(needed)} of memory on each worker, and one has "
                f"{in_gigabytes(limit)}. {remedy}."
            )


def _machines_limit() -> int:
    """A container's or a batch job's, if that is lower, less what this process holds."""
    return max(system.MEMORY_LIMIT - psutil.Process().memory_info().rss, 0)
