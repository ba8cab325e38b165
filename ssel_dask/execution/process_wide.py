"""Settings of the whole process that calls need for a while. Calls in several threads share each one."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock, RLock
from typing import Any

import dask
from distributed.utils import silence_logging_cmgr
from threadpoolctl import ThreadpoolController

_CONFIGURING = RLock()


class _Shared:
    """A context that its first user enters and its last one leaves, in whatever order they end."""

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self._context, self._entered, self._users, self._lock = context, ExitStack(), 0, Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._entered.enter_context(self._context())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._entered.close()


@contextmanager
def dask_config(settings: Mapping[str, Any]) -> Iterator[None]:
    """For a short step. Two that overlapped would restore each other's values."""
    with _CONFIGURING, dask.config.set(settings):
        yield


@_Shared
@contextmanager
def quiet_dask() -> Iterator[None]:
    """Dask logs each start, stop and lost connection at length. An error says what matters in a line."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "bokeh")):
            if logger.getEffectiveLevel() > logging.DEBUG:
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
                stack.enter_context(silence_logging_cmgr(logging.CRITICAL, logger.name))
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Tasks are the unit of parallel work. A BLAS build's limit is the process's, or else a thread's."""
    with _process_limit, _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@_Shared
@contextmanager
def _process_limit() -> Iterator[None]:
    """On a thread of its own, since threadpoolctl lets only the thread that set OpenBLAS's limit lift it."""
    with ThreadPoolExecutor(1, "ssel-blas") as thread:
        limit = ExitStack()
        thread.submit(lambda: limit.enter_context(_blas().limit(limits=1))).result()
        try:
            yield
        finally:
            thread.submit(limit.close).result()
