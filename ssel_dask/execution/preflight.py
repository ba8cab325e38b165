"""Before the first fit: can every machine of the user's cluster do this run's work?"""

from collections.abc import Callable

import cloudpickle
from distributed import Client

from ssel_dask.errors import ClusterError
from ssel_dask.events import Caution, Listener
from ssel_dask.execution.session import Job


def check_cluster(client: Client, job: Job, emit: Listener) -> None:
    probe, payload = _probe(), cloudpickle.dumps(job)
    if cause := client.run_on_scheduler(probe, payload, False):
        raise ClusterError(f"The scheduler {cause}.")
    # A worker that leaves during the check answers with an exception, and is no concern.
    answers = client.run(probe, payload, True, on_error="return")
    causes = {worker: cause for worker, cause in answers.items() if isinstance(cause, str)}
    if causes:
        worker, cause = next(iter(causes.items()))
        raise ClusterError(f"Worker {worker} {cause}. {len(causes)} of {len(answers)} workers cannot work.")
    if not answers:
        emit(Caution("The cluster has no workers yet. The run starts when one joins."))


def _probe() -> Callable[[bytes, bool], object]:
    """A nested function is sent by value, so it also runs where this package is missing."""

    async def probe(payload: bytes, on_worker: bool) -> str | None:
        import asyncio
        import pickle

        def check() -> str | None:
            try:
                from ssel_dask.execution import tasks  # noqa: F401
                from ssel_dask.execution.session import obstacle

                job = pickle.loads(payload)
                if on_worker and job.learners:
                    job.learners.load(trust=True)
            except Exception as error:
                return (
                    f"cannot load this run's code ({type(error).__name__}: {error}). Install the same "
                    "ssel-dask, and any module that defines your learners, on the scheduler and every worker"
                )
            return obstacle(job) if on_worker else None

        return await asyncio.to_thread(check)

    return probe
