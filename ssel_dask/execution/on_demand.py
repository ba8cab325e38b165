"""One cluster for a whole call, started by the first step that is long enough to need it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from distributed import Client

from ssel_dask.events import Listener
from ssel_dask.execution.cluster import Cluster, Demand, connect
from ssel_dask.execution.memory import affordable_workers
from ssel_dask.execution.runner import running
from ssel_dask.execution.session import Job
from ssel_dask.options import ClusterOptions

_SECONDS_THAT_REPAY_TASKS = 1

T = TypeVar("T")


class OnDemand(ExitStack):
    def __init__(self, client: Client | None, options: ClusterOptions, emit: Listener) -> None:
        super().__init__()
        self._client, self._options, self._emit = client, options, emit
        self._cluster: Cluster | None = None

    @contextmanager
    def connect(self, demand: Demand) -> Iterator[Cluster]:
        """It stays open until this object is closed, unless it has more workers than memory allows."""
        cluster, memory = self._cluster, demand.memory
        if cluster and cluster.embedded and memory and cluster.threads() > affordable_workers(memory):
            self.close()
            cluster = None
        self._cluster = cluster or self.enter_context(
            connect(self._client, self._options, self._emit, demand)
        )
        yield self._cluster

    def map(self, function: Callable[[Any], T], items: Sequence[Any], seconds: float) -> list[T]:
        """``seconds`` is about how long all would take here. A table so long has a long fit ahead."""
        if seconds < _SECONDS_THAT_REPAY_TASKS:
            return list(map(function, items))
        with self.connect(Demand(math.inf)) as cluster, running(cluster, "", "", self._emit) as runner:
            return list(runner.stream(_apply, items, function))


def _apply(job: Job, item: Any, function: Callable[[Any], T]) -> T:
    return function(item)
