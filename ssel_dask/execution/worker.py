"""An embedded worker process: ``python -m ssel_dask.execution.worker PARENT ADDRESS SCRATCH``."""

import asyncio
import gc
import logging
import os
import sys
import time
from contextlib import suppress
from threading import Thread

import psutil

_POLL_SECONDS = 0.5


def _exit_with(parent_id: int) -> None:
    """By polling. On Windows, a thread that waits on a pipe deadlocks NumPy's import (numpy#24290)."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(0)


async def _serve(address: str, scratch: str) -> None:
    gc.disable()
    import dask
    from distributed import Worker

    # Loaded before joining, so that no task waits behind an import.
    from ssel_dask.execution import tasks  # noqa: F401
    from ssel_dask.execution.embedded import CONFIG, LOOPBACK, security_in

    gc.freeze()  # The libraries' objects, which every full collection would otherwise go through.
    gc.enable()
    dask.config.set(CONFIG)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    worker = Worker(
        address,
        nthreads=1,
        host=LOOPBACK,
        protocol="tls://",
        security=security_in(scratch),
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        memory_limit=0,
        local_directory=scratch,
    )
    async with worker:
        await worker.finished()


if __name__ == "__main__":
    Thread(target=_exit_with, args=(int(sys.argv[1]),), daemon=True).start()
    asyncio.run(_serve(*sys.argv[2:]))
