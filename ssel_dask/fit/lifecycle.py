"""Taking a run from wherever it stands to finished: claim it, connect, run the loop, write the products."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress

from ssel_dask.errors import InputError, some
from ssel_dask.events import Caution, Listener, Notice
from ssel_dask.execution.cluster import Cluster, Demand
from ssel_dask.execution.memory import in_gigabytes, require_room_on
from ssel_dask.fit import detached
from ssel_dask.fit.request import Request, rough_seconds
from ssel_dask.fit.resolving import floor_notice
from ssel_dask.fit.sizing import memory_needed
from ssel_dask.fit.work import Products, Work
from ssel_dask.learners.foreign import Pickled
from ssel_dask.options.checks import check_number
from ssel_dask.store import Folder, Store
from ssel_dask.store.claim import Claim, claiming
from ssel_dask.store.header import library_versions
from ssel_dask.store.journal import discard_journal
from ssel_dask.store.recovery import Found, examine, finish_replacement, repair, start_afresh
from ssel_dask.store.replacement import discard_staging, reopen_staging, staging_folder
from ssel_dask.store.sources import record_sources
from ssel_dask.threads import one_blas_thread

Connect = Callable[[Demand], AbstractContextManager[Cluster]]

SHARE_OF_PRODUCTS = 0.05
"""Of a fit's time."""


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
    detach: bool = False,
) -> Store:
    """``sources`` are the fingerprints of the files that the request was read from."""
    inputs, settings = request.inputs, request.settings
    examine(folder, inputs, settings, overwrite)  # A refusal leaves no trace.
    if line := floor_notice(settings):
        emit(Notice(line))
    for caution in request.cautions():
        emit(Caution(caution))
    with claiming(folder) as claim:
        finish_replacement(folder)
        found = examine(folder, inputs, settings, overwrite)
        work = Work(folder, request.learners, products, staged=found is Found.RUN_TO_REPLACE)
        if work.staged:
            found = _stage(folder, request, emit)
        kept = _reopen(work, request, emit) if found is Found.SAME_RUN else None

        def begin() -> Store:
            work.place.create()
            store = kept or start_afresh(work.place, inputs, settings, work.files)
            record_sources(work.place, sources)
            return store

        seconds = request.seconds * (SHARE_OF_PRODUCTS if kept and kept.header.done else 1)
        memory = memory_needed(inputs.samples.records, inputs.features, inputs.is_large)
        return _carry_out(work, claim, begin, connect, Demand(seconds, memory), emit, detach)


def _stage(folder: Folder, request: Request, emit: Listener) -> Found:
    """What is staged of this run. Anything else there is what an earlier overwrite left, and goes."""
    emit(Notice(f"The run in {folder.location} stays as it is until the new one is finished."))
    if request.inputs.estimators:
        emit(
            Notice(
                "No fit by your own learners is reused, as their code may have changed. "
                "resume --trust finishes an interrupted run, and keeps its fits."
            )
        )
    reopen_staging(folder)
    with suppress(InputError):
        if examine(staging_folder(folder), request.inputs, request.settings, False) is Found.SAME_RUN:
            return Found.SAME_RUN
    discard_staging(folder)
    return Found.NOTHING


def _reopen(work: Work, request: Request, emit: Listener) -> Store:
    store = repair(work.place, request.inputs, request.settings)
    state = "is already finished" if store.header.done else "was interrupted. Its finished fits are kept"
    emit(Notice(f"The {'new ' * work.staged}run in {work.folder.location} {state}."))
    if not store.header.done:
        _note_other_versions(store, emit)
    return store


def _carry_out(
    work: Work,
    claim: Claim,
    begin: Callable[[], Store],
    connect: Connect,
    demand: Demand,
    emit: Listener,
    detach: bool,
) -> Store:
    """``begin`` changes the run, so it waits until the cluster is known to be able to do the work."""
    with connect(demand) as cluster, work.runner(cluster, claim, emit) as runner:
        if demand.memory:
            if not cluster.embedded:
                require_room_on(cluster.client, demand.memory)
            emit(Notice(f"Memory: about {in_gigabytes(demand.memory.of_worker())} for each worker."))
        claim.confirm()
        discard_journal(work.folder)
        store = begin()
        emit(Notice(f"Run id: {store.header.run_id}"))
        if detach:
            detached.detach(work, claim, cluster)
            return store
        work.complete(store, claim, runner, emit)
    return work.publish(store, claim)


@one_blas_thread()
def resume(
    folder: Folder,
    max_iter: int | None,
    trust: bool,
    connect: Connect,
    emit: Listener,
    products: Products,
    detach: bool = False,
) -> Store:
    """Add sweeps. The same call after an interruption finishes them, and adds no more."""
    store = Store(folder)
    max_iter = max(store.settings.max_iter, 1) if max_iter is None else max_iter
    check_number("max_iter", max_iter, int, 0)
    _stored_learners(store, trust)  # A refusal leaves no trace.
    with claiming(folder) as claim:
        finish_replacement(folder)
        store = Store(folder)
        _note_other_versions(store, emit)

        def begin() -> Store:
            store.update(sweep_limits=_sweep_limits_with(store, int(max_iter)))
            return store

        work = Work(folder, _stored_learners(store, trust), products)
        return _carry_out(work, claim, begin, connect, demand_of(store, 1 / 4), emit, detach)


def demand_of(store: Store, share: float) -> Demand:
    """Of work on a stored run that takes this share of its fit's time."""
    inputs = store.inputs
    features = [dataset.features for dataset in inputs.datasets]
    seconds = rough_seconds(len(inputs.responses), len(inputs.records), features)
    return Demand(share * seconds, memory_needed(inputs.records, features, inputs.is_large))


def _sweep_limits_with(store: Store, max_iter: int) -> list[int]:
    """A resume takes the place of one that was interrupted, and keeps the sweeps that it had committed."""
    header = store.header
    if header.finish is None:  # The fit itself was interrupted, and is finished as it was asked for.
        return header.sweep_limits
    if not header.done:
        return [
            *header.sweep_limits[:-1],
            max(max_iter, len(store.committed_iterations()) - 1 - store.last_iteration),
        ]
    repeated = not header.published and len(header.sweep_limits) > 1 and header.sweep_limits[-1] == max_iter
    return header.sweep_limits if repeated else [*header.sweep_limits, max_iter]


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
