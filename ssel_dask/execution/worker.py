"""An embedded worker process: ``python -m ssel_dask.execution.worker ADDRESS SCRATCH``."""

import asyncio
import logging
import os
import sys
from threading import Thread


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent holds the other end and never writes.
    os._exit(0)


async def _serve(address: str, scratch: str) -> None:
    import dask
    from distributed import Worker

    # Loaded before joining, so that no task waits behind an import.
    from ssel_dask.execution import tasks  # noqa: F401
    from ssel_dask.execution.embedded import CONFIG, LOOPBACK

    dask.config.set(CONFIG)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    worker = Worker(
        address,
        nthreads=1,
        host=LOOPBACK,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        memory_limit=0,
        local_directory=scratch,
    )
    async with worker:
        await worker.finished()


if __name__ == "__main__":
    Thread(target=_exit_with_parent, daemon=True).start()
    asyncio.run(_serve(*sys.argv[1:]))
