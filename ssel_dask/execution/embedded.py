"""A cluster that starts and stops by itself, and listens on loopback only.

Workers are started as plain programs and not through multiprocessing, which would import the user's script
again and so need a ``__main__`` guard.
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, Thread

import dask
from distributed import Client, LocalCluster

LOOPBACK = "127.0.0.1"
CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.active-memory-manager.start": False,
}

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_MOST_RESTARTS = 10
_STARTING = Lock()


@contextmanager
def embedded_client(workers: int, processes: bool, dashboard: bool) -> Iterator[Client]:
    with ExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ssel-dask-", ignore_cleanup_errors=True)
        )
        stack.callback(_forget_import_paths, scratch)
        # Dask's configuration is global, so two starts must not overlap.
        with _STARTING, dask.config.set({**CONFIG, "temporary-directory": scratch}):
            cluster = LocalCluster(
                n_workers=0 if processes else 1,
                threads_per_worker=workers,
                processes=False,
                host=LOOPBACK,
                protocol="tcp://",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": dashboard, "dashboard_address": f"{LOOPBACK}:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = Client(cluster, set_as_default=False)
        try:
            for _ in range(workers if processes else 0):
                stack.callback(_WorkerProcess(cluster.scheduler_address, scratch, client.close).stop)
            yield client
        finally:
            client.close()
            for worker in cluster.workers.values():
                # A thread cannot be stopped, and Ctrl-C must not wait for a slow learner.
                cluster.sync(worker.close, executor_wait=False)


def _forget_import_paths(scratch: str) -> None:
    sys.path[:] = [path for path in sys.path if not str(path).startswith(scratch)]


class _WorkerProcess:
    """A worker that is started again when it dies, and that ends with this process, however that ends."""

    def __init__(self, address: str, scratch: str, give_up: Callable[[], object]) -> None:
        self._command = [sys.executable, "-P", "-m", "ssel_dask.execution.worker", address, scratch]
        self._give_up = give_up
        self._lock, self._stopped = Lock(), False
        self._process = self._start()
        self._watcher = Thread(target=self._watch, name="ssel-worker", daemon=True)
        self._watcher.start()

    def _start(self) -> "subprocess.Popen[bytes]":
        import_path = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        return subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": import_path},
            start_new_session=True,  # Ctrl-C is for the client to handle.
        )

    def _watch(self) -> None:
        for restarts in range(_MOST_RESTARTS + 1):
            self._process.wait()
            self._process.communicate()
            with self._lock:
                if self._stopped:
                    return
                if restarts < _MOST_RESTARTS:
                    self._process = self._start()
        self._give_up()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._process.kill()
        self._watcher.join()
