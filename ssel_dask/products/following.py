"""Waiting for a fit that runs elsewhere."""

import time

from ssel_dask.errors import ClusterError
from ssel_dask.events import Listener
from ssel_dask.products.status import run_status
from ssel_dask.store import Folder
from ssel_dask.store.claim import live_holder
from ssel_dask.store.journal import read_journal

_POLL_SECONDS = 1.0


def follow(folder: Folder, emit: Listener) -> None:
    """Repeat what a detached fit has said, until it ends. Raises what the fit raised."""
    job, heard, absences = None, 0, 0
    # A claim changes hands in two steps, so one look that finds no holder proves nothing.
    while absences < 2:
        holder, entries = live_holder(folder), read_journal(folder)
        if entries:
            for event in entries.events(heard if entries.job == job else 0):
                emit(event)
            job, heard = entries.job, len(entries.said)
        if not holder and (not entries or entries.ended):
            break
        absences = 0 if holder else absences + 1
        time.sleep(_POLL_SECONDS)
    if entries and entries.failure:
        raise entries.failure.error()
    status = run_status(folder)
    if status["state"] != "finished" or "replacement" in status:
        raise ClusterError(
            f"The fit in {folder.location} has stopped before its end. "
            "Run the same fit again: finished fits are kept."
        )
