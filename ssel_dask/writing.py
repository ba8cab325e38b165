"""Taking a run from wherever it stands to finished: claim it, connect, run the loop, write the products."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.config import check_number
from ssel_dask.ensemble.inputs import Target, TrainingView
from ssel_dask.ensemble.response import obstacle
from ssel_dask.errors import InputError, some
from ssel_dask.events import Listener, Notice
from ssel_dask.execution.cluster import Cluster
from ssel_dask.execution.runner import Runner, running
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.naming import choose_learners, describe_learners, has_estimators
from ssel_dask.options import Options
from ssel_dask.pipeline import Pipeline
from ssel_dask.report.products import PRODUCT_FILES, write_products
from ssel_dask.settings import Settings, resolve_settings
from ssel_dask.store import Folder, Store
from ssel_dask.store.admission import identify, repair, run_to_continue, start_afresh
from ssel_dask.store.claim import Claim, claiming
from ssel_dask.store.inputs import NewInputs
from ssel_dask.tables import Samples, assign_folds, make_schema

Connect = Callable[[float], AbstractContextManager[Cluster]]
"""Gives a cluster for about that many seconds of work."""


@dataclass(frozen=True)
class Request:
    """A fit whose input has passed every check. Nothing has been written yet."""

    inputs: NewInputs
    settings: Settings
    learners: Pickled | None

    @property
    def run_id(self) -> str:
        return identify(self.inputs, self.settings)

    @property
    def seconds(self) -> float:
        labels = self.inputs.samples.labels[self.inputs.samples.training]
        return rough_seconds(labels.shape[1], int((~np.isnan(labels)).sum()), self.inputs.features)


def rough_seconds(responses: int, labels: int, features: list[Floats]) -> float:
    """Only to choose between threads and processes."""
    return sum(0.3 * responses + labels * (1e-3 + 1e-5 * matrix.shape[1]) for matrix in features)


def prepare(samples: Samples, options: Options) -> Request:
    chosen = choose_learners(options.learners)
    settings = resolve_settings(options, samples, describe_learners(chosen))
    schema = make_schema(samples)
    folds = np.full(len(samples.keys), -1, dtype=np.int64)
    _require_a_response(samples)
    folds[samples.training] = assign_folds(options.folds, samples, settings.seed)
    try:
        learners = Pickled.of(chosen) if chosen else None
    except Exception as error:
        raise InputError(f"The learners cannot be sent to workers, as they do not pickle: {error}") from error
    features = [
        encoding.transform(dataset.features)
        for encoding, dataset in zip(schema.encodings, samples.datasets, strict=True)
    ]
    estimators = learners if has_estimators(chosen) else None
    given = {name: getattr(options, name) for name in ("group", "set_column", "folds")}
    row_options = {name: str(value) for name, value in given.items() if isinstance(value, str | int)}
    return Request(NewInputs(samples, schema, features, folds, estimators, row_options), settings, learners)


def _require_a_response(samples: Samples) -> None:
    rows = np.flatnonzero(samples.training)
    view = TrainingView(rows, np.empty(0), np.empty(0), "", np.arange(len(rows)), None)
    causes = []
    for name, labels in zip(samples.responses, samples.labels.T, strict=True):
        if not (problem := obstacle(Target(name, labels), view)):
            return
        causes.append(f"{name} is {problem.cause}")
    raise InputError(f"No response can be fitted. {some(causes, 3)}.")


def fit(
    request: Request,
    folder: Folder,
    connect: Connect,
    emit: Listener,
    *,
    overwrite: bool = False,
    products: bool = True,
) -> Store:
    inputs, settings = request.inputs, request.settings
    run_to_continue(folder, inputs, settings, overwrite)  # A refusal leaves no trace.
    with claiming(folder) as claim:
        if store := run_to_continue(folder, inputs, settings, overwrite):
            store = repair(store, inputs)
            done = (
                "is already finished" if store.header.done else "was interrupted. Its finished fits are kept"
            )
            emit(Notice(f"The run in {folder.location} {done}."))
        if not (store and store.header.done):
            with _runner(connect, request.seconds, folder, claim, request.learners, emit) as runner:
                store = store or start_afresh(folder, inputs, settings, PRODUCT_FILES)
                Pipeline(store, claim, runner, emit).run()
        _wrap_up(store, emit, products)
    return store


def resume(folder: Folder, max_iter: int | None, trust: bool, connect: Connect, emit: Listener) -> Store:
    """Add sweeps. The same call after an interruption finishes them, and adds no more."""
    store = Store(folder)
    max_iter = max(store.settings.max_iter, 1) if max_iter is None else max_iter
    check_number("max_iter", max_iter, int, 0)
    _stored_learners(store, trust)  # A refusal leaves no trace.
    with claiming(folder) as claim:
        store = Store(folder)
        inputs, legs = store.inputs, store.header.legs
        features = [view.features for view in inputs.views]
        seconds = rough_seconds(len(inputs.responses), len(inputs.responses) * inputs.rows, features) / 4
        with _runner(connect, seconds, folder, claim, _stored_learners(store, trust), emit) as runner:
            if store.header.published or len(legs) == 1 or legs[-1] != max_iter:
                store.update(legs=[*legs, int(max_iter)])
            Pipeline(store, claim, runner, emit).run()
        _wrap_up(store, emit, products=True)
    return store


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


def _wrap_up(store: Store, emit: Listener, products: bool) -> None:
    store.clear_scratch()
    if products:
        emit(Notice("Writing the tables and the report."))
        write_products(store)
    store.update(published_legs=len(store.header.legs))
