"""Which cluster a call runs on."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import dask
from dask.system import CPU_COUNT
from distributed import Client, get_worker

from ssel_dask.errors import InputError
from ssel_dask.events import Listener, Notice
from ssel_dask.execution.embedded import embedded_client
from ssel_dask.execution.memory import Memory, affordable_workers, require_room_here
from ssel_dask.execution.remote import gateway_client, scheduler_client
from ssel_dask.options import ClusterOptions

_SECONDS_THAT_REPAY_A_PROCESS = 4


class Demand(NamedTuple):
    """About what a job takes."""

    seconds: float
    memory: Memory | None = None


@dataclass(frozen=True)
class Cluster:
    client: Client
    embedded_threads: int | None = None
    leave_running: Callable[[], None] | None = None
    """Of a cluster that was started for this call. A detached job then has to stop it."""

    @property
    def embedded(self) -> bool:
        return self.embedded_threads is not None

    def threads(self) -> int:
        return self.embedded_threads or sum(self.client.nthreads().values())


def users_cluster_exists(client: Client | None, options: ClusterOptions) -> bool:
    return bool(
        client or options.gateway or options.gateway_cluster or _address(options) or _current_client()
    )


def require_users_cluster(client: Client | None, options: ClusterOptions) -> None:
    if not users_cluster_exists(client, options):
        raise InputError(
            "--detach needs a cluster that outlives this command. Give --scheduler or --gateway, "
            "or in Python a client."
        )


@contextmanager
def connect(
    client: Client | None, options: ClusterOptions, emit: Listener, demand: Demand | float
) -> Iterator[Cluster]:
    """The user's cluster, or else an embedded one sized for the demand, which may be just its seconds."""
    seconds, memory = demand if isinstance(demand, Demand) else Demand(demand)
    dashboard = True
    with ExitStack() as stack:
        if client:
            cluster = Cluster(client)
        elif options.gateway or options.gateway_cluster:
            left = Event()
            started = stack.enter_context(gateway_client(options, left))
            cluster = Cluster(started, leave_running=None if options.gateway_cluster else left.set)
        elif not options.scheduler and (current := _current_client()):
            cluster = Cluster(current)
        elif address := _address(options):
            cluster = Cluster(stack.enter_context(scheduler_client(address, options)))
        else:
            workers, processes = embedded_size(options.workers, seconds)
            if memory:
                workers = options.workers or min(workers, affordable_workers(memory))
                require_room_here(memory, workers if processes else 1)
            # A job too short for processes is over before anyone could open a dashboard.
            dashboard = processes if options.dashboard is None else options.dashboard
            embedded = embedded_client(workers, processes, dashboard, emit)
            cluster = Cluster(stack.enter_context(embedded), workers)
        if dashboard and cluster.client.dashboard_link:
            emit(Notice(f"Dashboard: {cluster.client.dashboard_link}"))
        yield cluster


def embedded_size(asked: int | None, seconds: float) -> tuple[int, bool]:
    """How many workers, and whether they are processes rather than threads."""
    if _in_a_task() or multiprocessing.parent_process() is not None:
        return asked or 1, False  # The cores are already shared out.
    if asked:
        return asked, asked > 1 or seconds > 2 * _SECONDS_THAT_REPAY_A_PROCESS
    processes = int(min(CPU_COUNT, seconds / _SECONDS_THAT_REPAY_A_PROCESS))
    return (processes, True) if processes > 1 else (min(CPU_COUNT, 4), False)


def _in_a_task() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


def _address(options: ClusterOptions) -> str | None:
    return options.scheduler or (None if _in_a_task() else dask.config.get("scheduler-address", None))


def _current_client() -> Client | None:
    """None inside a task: it would wait for the cluster while holding one of its threads."""
    try:
        return None if _in_a_task() else Client.current()
    except ValueError:
        return None
