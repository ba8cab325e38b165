"""Taking a run from wherever it stands to finished: claim it, connect, run the loop, write the products."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from ssel_dask.errors import FitError, InputError, some
from ssel_dask.events import Caution, Listener, Notice
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.graphs import Graphs
from ssel_dask.execution.runner import Runner, running
from ssel_dask.fit.loop import Pipeline
from ssel_dask.fit.request import Request, rough_seconds
from ssel_dask.learners.foreign import Pickled
from ssel_dask.options.checks import check_number
from ssel_dask.store import Folder, Store
from ssel_dask.store.claim import Claim, claiming
from ssel_dask.store.header import library_versions
from ssel_dask.store.recovery import Found, examine, finish_replacement, repair, start_afresh
from ssel_dask.store.replacement import discard_staging, mark_complete, reopen_staging, staging_folder, switch
from ssel_dask.store.sources import record_sources
from ssel_dask.threads import one_blas_thread

Connect = Callable[[float], AbstractContextManager[Cluster]]
"""Gives a cluster for about that many seconds of work."""


@dataclass(frozen=True)
class Products:
    """The files that a run writes beside its store."""

    files: tuple[str, ...]
    write: Callable[[Store], None]


@one_blas_thread()
def fit(
    request: Request,
    folder: Folder,
    connect: Connect,
    emit: Listener,
    *,
    overwrite: bool = False,
    products: Products | None = None,
    sources: Collection[str] = (),
) -> Store:
    """``sources`` are the fingerprints of the files that the request was read from."""
    examine(folder, request.inputs, request.settings, overwrite)  # A refusal leaves no trace.
    for caution in request.cautions():
        emit(Caution(caution))
    with claiming(folder) as claim:
        finish_replacement(folder)
        found = examine(folder, request.inputs, request.settings, overwrite)
        fitting = _Fit(request, folder, claim, connect, emit, products, sources)
        store = fitting.replace() if found is Found.RUN_TO_REPLACE else fitting.complete(found)
        _publish(store, claim)
    return store


@dataclass(frozen=True)
class _Fit:
    request: Request
    folder: Folder
    claim: Claim
    connect: Connect
    emit: Listener
    products: Products | None
    sources: Collection[str]

    @property
    def _files(self) -> tuple[str, ...]:
        return self.products.files if self.products else ()

    def complete(self, found: Found, staged: bool = False) -> Store:
        """Fit what is missing, and write the products."""
        request, emit, store = self.request, self.emit, None
        folder = staging_folder(self.folder) if staged else self.folder
        if found is Found.SAME_RUN:
            store = repair(folder, request.inputs, request.settings)
            state = (
                "is already finished" if store.header.done else "was interrupted. Its finished fits are kept"
            )
            emit(Notice(f"The {'new ' * staged}run in {self.folder.location} {state}."))
        if not (store and store.header.done):
            if store:
                _note_other_versions(store, emit)
            with _runner(
                self.connect, request.seconds, self.folder, self.claim, request.learners, emit, staged
            ) as runner:
                if not store:
                    self.claim.confirm()
                    folder.create()
                    store = start_afresh(folder, request.inputs, request.settings, self._files)
                Pipeline(store, self.claim, Graphs(runner), emit).run()
        record_sources(folder, self.sources)
        _write_products(store, self.claim, emit, self.products)
        return store

    def replace(self) -> Store:
        """The old run stays whole until the new one is."""
        folder, found = self.folder, Found.NOTHING
        reopen_staging(folder)
        with suppress(InputError):  # Whatever else is staged is what an earlier overwrite left.
            found = examine(staging_folder(folder), self.request.inputs, self.request.settings, False)
        if found is not Found.SAME_RUN:
            found = Found.NOTHING
            discard_staging(folder)
        self.emit(Notice(f"The run in {folder.location} stays as it is until the new one is finished."))
        if self.request.inputs.estimators:
            self.emit(
                Notice(
                    "No fit by your own learners is reused, as their code may have changed. "
                    "resume --trust finishes an interrupted run, and keeps its fits."
                )
            )
        try:
            self.complete(found, staged=True)
        except FitError:
            discard_staging(folder)
            raise
        self.claim.confirm()
        mark_complete(folder)
        try:
            self._swap()
        except KeyboardInterrupt:
            self._swap()  # Stopping half way would leave some products missing, and the rest is quick.
            raise
        return Store(folder)

    def _swap(self) -> None:
        switch(self.folder, self._files)
        finish_replacement(self.folder)


@one_blas_thread()
def resume(
    folder: Folder, max_iter: int | None, trust: bool, connect: Connect, emit: Listener, products: Products
) -> Store:
    """Add sweeps. The same call after an interruption finishes them, and adds no more."""
    store = Store(folder)
    max_iter = max(store.settings.max_iter, 1) if max_iter is None else max_iter
    check_number("max_iter", max_iter, int, 0)
    # A refusal leaves no trace.
    _stored_learners(store, trust)
    with claiming(folder) as claim:
        finish_replacement(folder)
        store = Store(folder)
        _note_other_versions(store, emit)
        inputs = store.inputs
        features = [dataset.features for dataset in inputs.datasets]
        seconds = rough_seconds(len(inputs.responses), len(inputs.responses) * inputs.rows, features) / 4
        with _runner(connect, seconds, folder, claim, _stored_learners(store, trust), emit) as runner:
            claim.confirm()
            store.update(legs=_legs_with(store, int(max_iter)))
            Pipeline(store, claim, Graphs(runner), emit).run()
        _write_products(store, claim, emit, products)
        _publish(store, claim)
    return store


def _legs_with(store: Store, max_iter: int) -> list[int]:
    """A resume takes the place of one that was interrupted, and keeps the sweeps that it had committed."""
    header = store.header
    if header.finish is None:  # The fit itself was interrupted, and is finished as it was asked for.
        return header.legs
    if not header.done:
        return [
            *header.legs[:-1],
            max(max_iter, len(store.committed_iterations()) - 1 - store.last_iteration),
        ]
    repeated = not header.published and len(header.legs) > 1 and header.legs[-1] == max_iter
    return header.legs if repeated else [*header.legs, max_iter]


def _note_other_versions(store: Store, emit: Listener) -> None:
    before = store.header.versions
    if changed := [
        f"{name} {before.get(name)}" for name, now in library_versions().items() if before.get(name) != now
    ]:
        emit(
            Caution(
                f"This run began with {some(changed)}. Its new fits may differ from what those would give."
            )
        )


def _stored_learners(store: Store, trust: bool) -> Pickled | None:
    if estimators := store.inputs.manifest.estimators:
        return Pickled.of(estimators.load(trust))
    # Each of these is a built-in's name, which is looked up and never imported.
    return Pickled.of(store.settings.learners) if store.settings.learners else None


@contextmanager
def _runner(
    connect: Connect,
    seconds: float,
    folder: Folder,
    claim: Claim,
    learners: Pickled | None,
    emit: Listener,
    staged: bool = False,
) -> Iterator[Runner]:
    with (
        connect(seconds) as cluster,
        running(
            cluster, folder.location, claim.key, emit, learners=learners, claim=claim, staged=staged
        ) as runner,
    ):
        yield runner


def _write_products(store: Store, claim: Claim, emit: Listener, products: Products | None) -> None:
    claim.confirm()
    store.clear_scratch()
    if products:
        emit(Notice("Writing the tables and the report."))
        products.write(store)


def _publish(store: Store, claim: Claim) -> None:
    claim.confirm()
    discard_staging(store.folder)
    store.update(published_legs=len(store.header.legs))
