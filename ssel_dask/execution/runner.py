"""Sending tasks to the cluster, and waiting for them."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TypeVar

from dask.task_spec import Task
from distributed import Future, KilledWorker, as_completed
from distributed.comm import CommClosedError

from ssel_dask.errors import ClusterError
from ssel_dask.events import Caution, Listener, Notice, StageStarted, TasksFinished
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.pace import Pace
from ssel_dask.execution.preflight import check_cluster
from ssel_dask.execution.process_wide import dask_config
from ssel_dask.execution.session import Job, close_session, code_identity
from ssel_dask.execution.watch import watching
from ssel_dask.learners.foreign import Pickled
from ssel_dask.store.claim import Claim
from ssel_dask.threads import one_blas_thread

# Enough that no thread waits long for the last one, and that a cluster which grows finds work.
_TASKS_A_THREAD, _LARGEST_BUNDLE = 32, 8
_IN_FLIGHT = 3
"""For each thread."""

T = TypeVar("T")


@contextmanager
def running(
    cluster: Cluster,
    location: str,
    proof: str,
    emit: Listener,
    *,
    learners: Pickled | None = None,
    trust: bool = False,
    claim: Claim | None = None,
    staged: bool = False,
) -> Iterator["Runner"]:
    """A runner that leaves no future behind, and nothing in the workers' memory."""
    job = Job(uuid.uuid4().hex[:12], location, proof, code_identity(), learners, trust, staged)

    def report(obstacle: str) -> None:
        if claim:
            claim.report_waiting(obstacle)
        emit(Caution(f"The run waits for {obstacle}.") if obstacle else Notice("The cluster is working."))

    try:
        # An embedded cluster looks after its own workers.
        with nullcontext() if cluster.embedded else watching(cluster.client, report):
            if not cluster.embedded:
                check_cluster(cluster.client, job)
            yield Runner(cluster, job, emit, claim)
    except KilledWorker as error:
        raise ClusterError(
            f"Workers kept dying on the task {error.task}: they lack memory, or a learner crashes them. "
            "Once that is fixed, run the same command again: finished fits are kept."
        ) from error
    except Exception as error:
        # Between two stages, a lost scheduler shows as whatever the next call to it raises.
        if not isinstance(error, CancelledError | CommClosedError) and cluster.client.status == "running":
            raise
        raise ClusterError(
            "The cluster went away. Run the same command again: finished fits are kept."
        ) from error
    finally:
        close_session(job.session)
        if not cluster.embedded and cluster.client.status == "running":
            with suppress(OSError):
                cluster.client.run(close_session, job.session, on_error="ignore")


def _perform(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_blas_thread():
        return function(*arguments)


def _in_turn(*results: Any) -> tuple[Any, ...]:
    """Dask runs the tasks that are a task's arguments in its own thread."""
    return results


class Runner:
    def __init__(self, cluster: Cluster, job: Job, emit: Listener, claim: Claim | None = None) -> None:
        self.cluster, self.client, self.job, self._emit = cluster, cluster.client, job, emit
        self._claim = claim

    def stream(self, function: Callable[..., T], items: Iterable[Any], *arguments: Any) -> Iterator[T]:
        """``function(job, item, *arguments)`` for each item, in order, with only a few in flight."""
        flying: deque[Future] = deque()
        call, most = uuid.uuid4().hex[:8], 0
        try:
            for index, item in enumerate(items):
                key = self.key(function, (call, index))
                # Dask would warn of an item's size, though that does not grow with the table.
                with dask_config({"distributed.admin.large-graph-warning-threshold": "1GB"}):
                    flying.append(self.client.submit(_perform, function, self.job, item, *arguments, key=key))
                if len(flying) > most and len(flying) > (most := _IN_FLIGHT * self.cluster.threads()):
                    yield flying[0].result()
                    flying.popleft()
            while flying:
                yield flying[0].result()
                flying.popleft()
        finally:
            self._release(flying)

    def key(self, function: Callable[..., Any], label: tuple[Any, ...]) -> tuple[Any, ...]:
        return (f"{function.__name__}-{self.job.session}", *label)

    def task(self, function: Callable[..., Any], label: tuple[Any, ...], *arguments: Any) -> Task:
        return Task(self.key(function, label), _perform, function, self.job, *arguments)

    def run(self, wanted: Sequence[Task], needed: Sequence[Task] = (), title: str | None = None) -> list[Any]:
        if self._claim:
            self._claim.confirm()  # Tasks write to the run.
        if title:
            self._emit(StageStarted(title, len(wanted)))
        bundles = self._bundles(wanted, needed)
        graph = {task.key: task for task in needed} | {
            key: Task(key, _in_turn, *bundle) if len(bundle) > 1 else bundle[0]
            for key, bundle in bundles.items()
        }
        keys: list[Any] = [*bundles, *(task.key for task in needed if title)]
        futures = self.client.get(graph, keys, sync=False)
        pace = Pace([key[0] for key in keys], time.monotonic())
        try:
            for batch in as_completed(futures, loop=self.client.loop).batches():
                for future in batch:
                    if future.status in ("error", "cancelled"):
                        future.result()
                if title:
                    pace.finished([future.key[0] for future in batch], time.monotonic())
                    count = sum(len(bundles.get(future.key, ())) for future in batch)
                    self._emit(TasksFinished(count, pace.seconds_left()))
            found = dict(zip(bundles, self.client.gather(futures[: len(bundles)]), strict=True))
            for key, bundle in bundles.items():
                if len(bundle) > 1:
                    found.update(zip([task.key for task in bundle], found[key], strict=True))
            return [found[task.key] for task in wanted]
        finally:
            self._release(futures)

    def _bundles(self, wanted: Sequence[Task], needed: Sequence[Task]) -> dict[Any, list[Task]]:
        """By the key of the first. Scheduling a task can cost as much as a small fit.

        Tasks go together if they wait for the same ones, and none waits for them.
        """
        size = min(len(wanted) // (_TASKS_A_THREAD * max(self.cluster.threads(), 1)), _LARGEST_BUNDLE)
        awaited = {key for task in (*wanted, *needed) for key in task.dependencies}
        bundles: dict[Any, list[Task]] = {}
        filling: dict[Any, list[Task]] = {}
        for task in wanted:
            kind = task.key if task.key in awaited else frozenset(task.dependencies)
            if kind not in filling or len(filling[kind]) >= size:
                filling[kind] = bundles[task.key] = []
            filling[kind].append(task)
        return bundles

    def _release(self, futures: Iterable[Future]) -> None:
        # A traceback would otherwise keep them, and their work, alive.
        for future in futures:
            future.release()
