"""The client's side: each stage goes to the cluster as one graph, and comes back as tokens."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from distributed import Future, KilledWorker, as_completed
from distributed.comm import CommClosedError

from ssel_dask.chain.companions import all_others, exceeds_cap
from ssel_dask.chain.gates import active_by_importance, active_by_shadow
from ssel_dask.chain.plan import Step
from ssel_dask.errors import ClusterError
from ssel_dask.events import Listener, StageStarted, TasksFinished
from ssel_dask.execution import tasks
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.preflight import check_cluster
from ssel_dask.execution.session import Job, close_session, code_identity
from ssel_dask.learners.foreign import Pickled
from ssel_dask.replay import Answer, Question
from ssel_dask.report.importance import importance_frame
from ssel_dask.store import Store
from ssel_dask.store.groups import Checksums
from ssel_dask.store.stages import Receipt, Stage
from ssel_dask.tables import NewRows

_RESPONSES_PER_PARTITION = 500
_SPLIT_BELOW_RESPONSES_PER_THREAD = 4
_MOST_SHARES = 6


@contextmanager
def running(
    cluster: Cluster,
    location: str,
    proof: str,
    emit: Listener,
    *,
    learners: Pickled | None = None,
    trust: bool = False,
) -> Iterator["Runner"]:
    """A runner that leaves no future behind, and nothing in the workers' memory."""
    job = Job(uuid.uuid4().hex[:12], location, proof, code_identity(), learners, trust)
    try:
        if not cluster.embedded:
            check_cluster(cluster.client, job, emit)
        yield Runner(cluster, job, emit)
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


class Runner:
    def __init__(self, cluster: Cluster, job: Job, emit: Listener) -> None:
        self._cluster, self._client, self._job, self._emit = cluster, cluster.client, job, emit
        self._chosen: tuple[list[int], dict[int, list[int]]] | None = None

    def sweep(self, title: str, steps: Sequence[Step]) -> dict[int, Receipt]:
        """All steps are submitted at once. Each waits only for the fresh companions that it reads."""
        shares = self._shares(steps)
        fits, parts = [], []
        for step in steps:
            own_parts = [
                self._task(tasks.fit_share, (step.target, share), step, share, shares)
                for share in range(shares)
            ]
            waits: list[Any] = [
                self._key(tasks.fit_response, (step.iteration, other)) for other in sorted(step.fresh)
            ]
            waits += [part.key for part in own_parts]
            fits.append(
                self._task(tasks.fit_response, (step.iteration, step.target), step, *map(TaskRef, waits))
            )
            parts += own_parts
        receipts = self._run(fits, parts, title)
        return dict(sorted(zip((step.target for step in steps), receipts, strict=True)))

    def fill(self, last_iteration: int, responses: Sequence[int]) -> dict[int, Receipt]:
        fits = [
            self._task(tasks.fill_response, (response,), last_iteration, response) for response in responses
        ]
        return dict(zip(responses, self._run(fits, title="Fill"), strict=True))

    def companions(self, targets: list[int], active: list[int], cap: int | None) -> dict[int, list[int]]:
        if cap is None or not exceeds_cap(active, cap):
            return all_others(targets, active)
        if self._chosen is None or self._chosen[0] != active:
            label = uuid.uuid4().hex[:8]
            blocks = self._run(
                [
                    self._task(tasks.choose_companions, (label, block[0]), block, np.array(active), cap)
                    for block in _partitions(targets)
                ]
            )
            self._chosen = active, {target: read for block in blocks for target, read in block.items()}
        return self._chosen[1]

    def gate(self, store: Store, iteration: int) -> list[str]:
        """The features that pass, by an aggregation over the importance table, which stays partitioned."""
        import dask.dataframe as dd

        table = dd.from_map(
            tasks.importance_partition,
            _partitions(store.fitted),
            args=[self._job, iteration],
            meta=importance_frame(store, iteration, []),
            enforce_metadata=False,
        )
        if store.settings.gate == "shadow":
            return active_by_shadow(table, scheduler=self._client)
        return active_by_importance(table, thresh=store.settings.threshold, scheduler=self._client)

    def pack(self, stage: Stage, receipts: dict[int, Receipt], lines: Sequence[str]) -> list[Checksums]:
        return self._run(
            [
                self._task(tasks.pack_block, (stage.name, block.index), stage.name, block, lines)
                for block in stage.blocks(receipts)
            ]
        )

    def predict(self, chunks: Iterable[NewRows], question: Question) -> Iterator[tuple[NewRows, Answer]]:
        """In order, with only a few chunks in flight."""
        flying: deque[tuple[NewRows, Future]] = deque()
        try:
            for index, rows in enumerate(chunks):
                key = self._key(tasks.predict_chunk, (index,))
                flying.append(
                    (rows, self._client.submit(tasks.predict_chunk, self._job, rows, question, key=key))
                )
                if len(flying) > 2 * self._cluster.threads():
                    yield flying[0][0], flying[0][1].result()
                    flying.popleft()
            for rows, future in flying:
                yield rows, future.result()
        finally:
            self._release([future for _, future in flying])

    def _shares(self, steps: Sequence[Step]) -> int:
        """Into how many tasks to split each fit of iteration 0. 0 if the responses keep the cores busy."""
        threads = self._cluster.threads()
        scarce = threads > 1 and len(steps) < _SPLIT_BELOW_RESPONSES_PER_THREAD * threads
        return _MOST_SHARES if scarce and steps[0].iteration == 0 else 0

    def _key(self, function: Callable[..., Any], label: tuple[Any, ...]) -> tuple[Any, ...]:
        return (f"{function.__name__}-{self._job.session}", *label)

    def _task(self, function: Callable[..., Any], label: tuple[Any, ...], *arguments: Any) -> Task:
        return Task(self._key(function, label), function, self._job, *arguments)

    def _run(
        self, wanted: Sequence[Task], needed: Sequence[Task] = (), title: str | None = None
    ) -> list[Any]:
        if title:
            self._emit(StageStarted(title, len(wanted)))
        graph = {task.key: task for task in (*wanted, *needed)}
        futures = self._client.get(graph, [task.key for task in wanted], sync=False)
        try:
            for batch in as_completed(futures, loop=self._client.loop).batches():
                for future in batch:
                    if future.status in ("error", "cancelled"):
                        future.result()
                if title:
                    self._emit(TasksFinished(len(batch)))
            return self._client.gather(futures)
        finally:
            self._release(futures)

    def _release(self, futures: Iterable[Future]) -> None:
        # A traceback would otherwise keep them, and their work, alive.
        for future in futures:
            future.release()


def _partitions(responses: list[int]) -> list[list[int]]:
    size = _RESPONSES_PER_PARTITION
    return [responses[start : start + size] for start in range(0, len(responses), size)]
