"""Settings of the whole process that calls in several threads share, such as BLAS's thread count."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController


class Shared:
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
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, so more threads only spin, and their count would change the last digits.

    A BLAS build's limit is the process's, or else a thread's. If the caller's thread has ever set OpenBLAS's,
    no other thread can, so a fit holds the limit for its tasks too.
    """
    with _process_limit, _limit():
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _is_limited() -> bool:
    return all(library.num_threads == 1 for library in _blas().lib_controllers)


def _limit() -> AbstractContextManager[object]:
    return nullcontext() if _is_limited() else _blas().limit(limits=1)


@Shared
@contextmanager
def _process_limit() -> Iterator[None]:
    """On a thread of its own, since threadpoolctl lets only the thread that set OpenBLAS's limit lift it."""
    if _is_limited():
        yield
        return
    with ThreadPoolExecutor(1, "ssel-blas") as thread:
        limit = ExitStack()
        thread.submit(lambda: limit.enter_context(_limit())).result()
        try:
            yield
        finally:
            thread.submit(limit.close).result()
