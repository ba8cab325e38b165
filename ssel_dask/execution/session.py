"""What a worker keeps in memory while it works for one call."""

import hashlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from threading import Lock

from ssel_dask.errors import ClusterError, StoreError
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.naming import build_learners
from ssel_dask.learners.protocol import Learner
from ssel_dask.predict.replay import Replay
from ssel_dask.store import Store, folder_at
from ssel_dask.store.header import library_versions, read_header
from ssel_dask.store.replacement import is_switched, staging_folder

_MOST_SESSIONS = 8


@dataclass(frozen=True)
class Job:
    """All that a task is told about its run. It holds no credentials."""

    session: str
    location: str
    """Empty for work that comes before there is a run."""
    proof: str
    """A key that the client can read. A worker that cannot does not see the same store."""
    code: dict[str, str]
    learners: Pickled | None = None
    """From the client, never from the store."""
    trust: bool = False
    staged: bool = False
    """Whether the work is on the run's replacement."""
    result: tuple[str, int] | None = None
    """The run's id and last iteration, for work that may be done long after it was asked for."""


@cache
def code_identity() -> dict[str, str]:
    """What must match between machines for the numbers to match."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for source in sorted(package.rglob("*.py"), key=Path.as_posix):
        digest.update(source.read_text(encoding="utf-8").encode())
    versions = library_versions()
    return {"ssel-dask": f"{versions['ssel-dask']}+{digest.hexdigest()[:8]}"} | {
        name: versions[name] for name in ("numpy", "scipy", "scikit-learn", "lightgbm")
    }


def obstacle(job: Job, patient: bool = False) -> str | None:
    """Why this process cannot work on the job, and how to fix that."""
    for name, version in code_identity().items():
        if version != job.code.get(name):
            return (
                f"has {name} {version}, and this machine has {job.code.get(name)}. "
                "Install the same versions on the workers, or run them from the same image"
            )
    if not job.location:
        return None
    try:
        folder = folder_at(job.location, patient)
        cause = "" if folder.read(job.proof) is not None or is_switched(folder) else "it is not there"
    except Exception as error:
        cause = str(error)
    if cause:
        return (
            f"does not see the run at {job.location} ({cause}). Put the run on a shared folder or at a URL "
            "such as s3://bucket/run, and give the workers its credentials in their environment"
        )
    return None


class Session:
    def __init__(self, job: Job) -> None:
        # Checked here too, for workers that join in the middle of a run.
        if cause := obstacle(job, patient=True):
            raise ClusterError(f"A worker {cause}.")
        self._job = job
        folder = folder_at(job.location)
        self.store = Store(staging_folder(folder) if job.staged else folder)
        if job.result and job.result != (self.store.header.run_id, self.store.last_iteration):
            raise StoreError(f"The run in {job.location} has been replaced or resumed. Call predict again.")

    @cached_property
    def learners(self) -> Mapping[str, Learner | None] | None:
        return build_learners(self._job.learners.load(trust=True)) if self._job.learners else None

    def finished_store(self) -> Store:
        """With what the fit's tasks left in its caches."""
        if not self.store.header.done:
            self.store.header = read_header(self.store.root)
        return self.store

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.store, self.trust)

    @property
    def trust(self) -> bool:
        """A run that declares no estimators was not asked about, so none that is found in it is loaded."""
        return self._job.trust and self.store.inputs.manifest.estimators is not None


class _Sessions:
    def __init__(self) -> None:
        self._open: dict[str, Session] = {}
        self._closed: deque[str] = deque(maxlen=100)
        self._lock = Lock()

    def get(self, job: Job) -> Session:
        with self._lock:
            if job.session in self._closed:
                raise ClusterError("This task's call has ended.")
            if job.session not in self._open:
                if len(self._open) >= _MOST_SESSIONS:  # A killed client never closes its own.
                    del self._open[next(iter(self._open))]
                self._open[job.session] = Session(job)
            return self._open[job.session]

    def close(self, session: str) -> None:
        with self._lock:
            self._open.pop(session, None)
            self._closed.append(session)  # Or a late task would open it again, for good.


_SESSIONS = _Sessions()


def open_session(job: Job) -> Session:
    return _SESSIONS.get(job)


def close_session(session: str) -> None:
    _SESSIONS.close(session)
