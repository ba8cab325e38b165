"""Dask's settings, which hold for the whole process, while calls need them."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any

import dask
from distributed.utils import silence_logging_cmgr

from ssel_dask.threads import Shared

_CONFIGURING = RLock()


@contextmanager
def dask_config(settings: Mapping[str, Any]) -> Iterator[None]:
    """For a short step. Two that overlapped would restore each other's values."""
    with _CONFIGURING, dask.config.set(settings):
        yield


@Shared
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
