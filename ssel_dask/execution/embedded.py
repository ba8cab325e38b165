"""A cluster that starts and stops by itself. It listens on loopback, and only to holders of its own key.

Workers are started as plain programs and not through multiprocessing, which would import the user's script
again and so need a ``__main__`` guard.
"""

import os
import subprocess
import sys
import tempfile
from asyncio import AbstractEventLoop, get_running_loop
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

import distributed.core
import psutil
from distributed import Client, LocalCluster, Security

from ssel_dask.errors import ClusterError
from ssel_dask.events import Caution, Listener, log_event
from ssel_dask.execution.process_wide import dask_config, quiet_dask
from ssel_dask.store.folders import TEMPORARY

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

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # Apple's Accelerate, which threadpoolctl cannot limit.
)
_MOST_RESTARTS = 10
_POLL_SECONDS = 1
_MOST_POLLS_SUSPENDED = 5
_IDENTITY = "identity.pem"


@contextmanager
def embedded_client(
    workers: int, processes: bool, dashboard: bool, emit: Listener = log_event
) -> Iterator[Client]:
    with ExitStack() as stack:
        stack.enter_context(quiet_dask)
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix=TEMPORARY, ignore_cleanup_errors=True)
        )
        stack.callback(_forget, scratch)
        Path(scratch, _IDENTITY).write_text(_identity())
        with dask_config({**CONFIG, "temporary-directory": scratch}):
            cluster = LocalCluster(
                n_workers=0 if processes else 1,
                threads_per_worker=workers,
                processes=False,
                host=LOOPBACK,
                protocol="tls://",
                security=security_in(scratch),
                dashboard_address=None,
                scheduler_kwargs={"dashboard": dashboard, "dashboard_address": f"{LOOPBACK}:0"},
                memory_limit=0,
                silence_logs=False,
            )
            stack.enter_context(cluster)
            client = Client(cluster, set_as_default=False)
        failed = Event()

        def give_up() -> None:
            failed.set()
            client.close()

        try:
            for _ in range(workers if processes else 0):
                stack.callback(_WorkerProcess(cluster.scheduler_address, scratch, emit, give_up).stop)
            yield client
        except Exception as error:
            if not failed.is_set():
                raise
            raise ClusterError(
                "The worker processes keep ending. If memory is short, give fewer --workers. "
                "Then run the same command again: finished fits are kept."
            ) from error
        finally:
            client.close()
            cluster.sync(_ignore_late_timeouts)
            for worker in cluster.workers.values():
                # A thread cannot be stopped, and Ctrl-C must not wait for a slow learner.
                cluster.sync(worker.close, executor_wait=False)


async def _ignore_late_timeouts() -> None:
    get_running_loop().set_exception_handler(_report_unless_timeout)


def _report_unless_timeout(loop: AbstractEventLoop, context: dict[str, Any]) -> None:
    """Dask leaves batched streams open, the client's among them. Each waits between batches by a timeout.

    One that expires just as the cluster's event loop stops is never retrieved, and is no error.
    """
    if not ("future" in context and isinstance(context.get("exception"), TimeoutError)):
        loop.default_exception_handler(context)


@cache
def _identity() -> str:
    """A key and its certificate. Without them, any user of this machine could run code on the cluster."""
    made = Security.temporary()
    return str(made.tls_client_key + made.tls_client_cert)


def security_in(scratch: str) -> Security:
    """From a folder that only its owner can read."""
    parts = [f"tls_{role}_{part}" for role in ("client", "scheduler", "worker") for part in ("cert", "key")]
    files = dict.fromkeys(["tls_ca_file", *parts], os.path.join(scratch, _IDENTITY))
    return Security(require_encryption=True, **files)


def _forget(scratch: str) -> None:
    """What a closed cluster would leave in this process."""
    sys.path[:] = [path for path in sys.path if not str(path).startswith(scratch)]
    with suppress(AttributeError):  # It is private to Dask, and keeps every scheduler and worker alive.
        distributed.core._expects_comm.cache_clear()


def _own_process_group() -> dict[str, Any]:
    """Ctrl-C is for the client to handle."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class _WorkerProcess:
    """A worker that is started again when it dies, and that ends with this process, however that ends."""

    def __init__(self, address: str, scratch: str, emit: Listener, give_up: Callable[[], object]) -> None:
        module = "ssel_dask.execution.worker"
        self._command = [sys.executable, "-P", "-m", module, str(os.getpid()), address, scratch]
        self._emit, self._give_up = emit, give_up
        self._lock, self._stopped = Lock(), False
        self._process = self._start()
        self._watcher = Thread(target=self._watch, name="ssel-worker", daemon=True)
        self._watcher.start()

    def _start(self) -> "subprocess.Popen[bytes]":
        import_path = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        return subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            env=os.environ | dict.fromkeys(_THREAD_VARIABLES, "1") | {"PYTHONPATH": import_path},
            **_own_process_group(),
        )

    def _watch(self) -> None:
        for restarts in range(_MOST_RESTARTS + 1):
            ending = self._wait()
            with self._lock:
                if self._stopped:
                    return
                if restarts < _MOST_RESTARTS:
                    self._process = self._start()
                    self._emit(Caution(f"A worker process {ending}. A new one takes over its work."))
        self._give_up()

    def _wait(self) -> str:
        """How the process ended. One that stays suspended would hold its task for ever."""
        suspended = 0
        while suspended < _MOST_POLLS_SUSPENDED:
            with suppress(subprocess.TimeoutExpired):
                status = self._process.wait(_POLL_SECONDS)
                return f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            with suppress(psutil.NoSuchProcess):
                is_suspended = psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED
                suspended = suspended + 1 if is_suspended else 0
        self._process.kill()
        self._process.wait()
        return "was suspended"

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._process.kill()
        self._watcher.join()
