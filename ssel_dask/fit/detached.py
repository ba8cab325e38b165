"""A fit whose loop runs on a worker, so that the client may go. And following it from anywhere."""

import uuid
from dataclasses import replace

from ssel_dask.errors import BusyError, ClusterError
from ssel_dask.events import Caution, Listener
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.detaching import from_within, hand_over, is_leaving
from ssel_dask.fit.work import Work
from ssel_dask.store import Store
from ssel_dask.store.claim import Claim, claiming
from ssel_dask.store.folders import HEADER
from ssel_dask.store.journal import Entries, Journal, read_journal
from ssel_dask.store.recovery import finish_replacement
from ssel_dask.store.replacement import reopen_staging
from ssel_dask.threads import one_blas_thread


def detach(work: Work, claim: Claim, cluster: Cluster) -> None:
    """Returns once a worker has taken over the claim."""
    job = uuid.uuid4().hex
    Journal(work.folder, Entries(job)).write()
    claim.offer_to(job)

    def has_begun() -> bool:
        entries = read_journal(work.folder)
        return entries is not None and entries.begun

    hand_over(cluster, job, has_begun, _lead, work, job, cluster.leave_running is not None)


def _lead(work: Work, job: str, stop_cluster: bool) -> None:
    """The task. Its whole state is in the store, so another worker can start it again at any point."""
    with from_within(stop_cluster) as cluster, one_blas_thread():
        entries = read_journal(work.folder)
        if entries is None:
            raise ClusterError(f"A worker does not see the run at {work.folder.location}.")
        if entries.job != job or entries.ended:
            return
        with claiming(work.folder, job) as claim:
            again, entries.begun = entries.begun, True
            journal = Journal(work.folder, entries)
            journal.write()
            if again:
                journal.record(Caution("The worker that ran the loop was lost. Another goes on with it."))
            try:
                _finish(work, claim, cluster, journal.record)
            except Exception as error:
                if is_leaving():
                    claim.leave_for_successor()
                if is_leaving() or isinstance(error, BusyError):
                    raise
                journal.end(error)
            else:
                journal.end(None)


def _finish(work: Work, claim: Claim, cluster: Cluster, emit: Listener) -> None:
    finish_replacement(work.folder)
    if work.staged:
        reopen_staging(work.folder)
        work = replace(work, staged=work.place.read(HEADER) is not None)
    store = Store(work.place)
    with work.runner(cluster, claim, emit) as runner:
        work.complete(store, claim, runner, emit)
    work.publish(store, claim)
