"""What is left of a fit once its inputs are stored. It needs only the store, so any machine can do it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ssel_dask.errors import FitError
from ssel_dask.events import Listener
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.graphs import Graphs
from ssel_dask.execution.runner import Runner, running
from ssel_dask.fit.loop import Pipeline
from ssel_dask.learners.foreign import Pickled
from ssel_dask.store import Folder, Store
from ssel_dask.store.claim import Claim
from ssel_dask.store.recovery import finish_replacement
from ssel_dask.store.replacement import discard_staging, mark_complete, staging_folder, switch


@dataclass(frozen=True)
class Products:
    """The files that a run writes beside its store."""

    files: tuple[str, ...]
    """All that a run can have."""
    write: Callable[[Store, Runner, Listener], None]


@dataclass(frozen=True)
class Work:
    folder: Folder
    learners: Pickled | None
    products: Products | None
    staged: bool = False
    """Whether it is to replace a run, which stays whole until this one is."""

    @property
    def trust(self) -> bool:
        """The stored estimators are those that the caller gave, or has agreed to load."""
        return self.learners is not None

    @property
    def files(self) -> tuple[str, ...]:
        return self.products.files if self.products else ()

    @property
    def place(self) -> Folder:
        return staging_folder(self.folder) if self.staged else self.folder

    def runner(self, cluster: Cluster, claim: Claim, emit: Listener) -> AbstractContextManager[Runner]:
        location = self.folder.location
        return running(
            cluster,
            location,
            claim.key,
            emit,
            learners=self.learners,
            trust=self.trust,
            claim=claim,
            staged=self.staged,
        )

    def complete(self, store: Store, claim: Claim, runner: Runner, emit: Listener) -> None:
        """Fit what is missing, and write the products."""
        try:
            if not store.header.done:
                Pipeline(store, claim, Graphs(runner), emit).run()
        except FitError:
            if self.staged:
                discard_staging(self.folder)
            raise
        claim.confirm()
        store.clear_scratch()
        if self.products:
            self.products.write(store, runner, emit)

    def publish(self, store: Store, claim: Claim) -> Store:
        """Put a complete run in its place, and mark it as finished."""
        claim.confirm()
        if self.staged:
            mark_complete(self.folder)
            try:
                self._swap()
            except KeyboardInterrupt:
                self._swap()  # Stopping half way would leave some products missing, and the rest is quick.
                raise
            store = Store(self.folder)
        discard_staging(self.folder)
        store.update(published_calls=len(store.header.sweep_limits))
        return store

    def _swap(self) -> None:
        switch(self.folder, self.files)
        finish_replacement(self.folder)
