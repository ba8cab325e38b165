"""Taking a run from wherever it stands to finished: claim it, connect, run the loop, write the products."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from ssel_dask.errors import some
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
from ssel_dask.store.recovery import repair, run_to_continue, start_afresh

Connect = Callable[[float], AbstractContextManager[Cluster]]
"""Gives a cluster for about that many seconds of work."""


@dataclass(frozen=True)
class Products:
    """The files that a run writes beside its store."""

    files: tuple[str, ...]
    write: Callable[[Store], None]


def fit(
    request: Request,
    folder: Folder,
    connect: Connect,
    emit: Listener,
    *,
    overwrite: bool = False,
    products: Products | None = None,
) -> Store:
    inputs, settings = request.inputs, request.settings
    run_to_continue(folder, inputs, settings, overwrite)  # A refusal leaves no trace.
    for caution in request.cautions():
        emit(Caution(caution))
    with claiming(folder) as claim:
        if store := run_to_continue(folder, inputs, settings, overwrite):
            store = repair(store, inputs)
            done = (
                "is already finished" if store.header.done else "was interrupted. Its finished fits are kept"
            )
            emit(Notice(f"The run in {folder.location} {done}."))
        if not (store and store.header.done):
            if store:
                _note_other_versions(store, emit)
            with _runner(connect, request.seconds, folder, claim, request.learners, emit) as runner:
                store = store or start_afresh(folder, inputs, settings, products.files if products else ())
                Pipeline(store, claim, Graphs(runner), emit).run()
        _wrap_up(store, emit, products)
    return store


def resume(
    folder: Folder, max_iter: int | None, trust: bool, connect: Connect, emit: Listener, products: Products
) -> Store:
    """Add sweeps. The same call after an interruption finishes them, and adds no more."""
    store = Store(folder)
    max_iter = max(store.settings.max_iter, 1) if max_iter is None else max_iter
    check_number("max_iter", max_iter, int, 0)
    # A refusal leaves no trace.
    _legs_with(store, max_iter)
    _stored_learners(store, trust)
    with claiming(folder) as claim:
        store = Store(folder)
        _note_other_versions(store, emit)
        inputs = store.inputs
        features = [view.features for view in inputs.views]
        seconds = rough_seconds(len(inputs.responses), len(inputs.responses) * inputs.rows, features) / 4
        with _runner(connect, seconds, folder, claim, _stored_learners(store, trust), emit) as runner:
            store.update(legs=_legs_with(store, int(max_iter)))
            Pipeline(store, claim, Graphs(runner), emit).run()
        _wrap_up(store, emit, products)
    return store


def _legs_with(store: Store, max_iter: int) -> list[int]:
    """A resume takes the place of one that was interrupted, and keeps the sweeps that it had committed."""
    header, last = store.header, store.last_iteration
    if not header.done:
        return [*header.legs[:-1], max(max_iter, len(store.committed_iterations()) - 1 - last)]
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
    connect: Connect, seconds: float, folder: Folder, claim: Claim, learners: Pickled | None, emit: Listener
) -> Iterator[Runner]:
    with (
        connect(seconds) as cluster,
        running(cluster, folder.location, claim.key, emit, learners=learners) as runner,
    ):
        yield runner


def _wrap_up(store: Store, emit: Listener, products: Products | None) -> None:
    store.clear_scratch()
    if products:
        emit(Notice("Writing the tables and the report."))
        products.write(store)
    store.update(published_legs=len(store.header.legs))
