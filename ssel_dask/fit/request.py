"""A fit's input, checked and encoded before anything is written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, some
from ssel_dask.features import Features
from ssel_dask.fit.resolving import resolve_settings
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.naming import choose_learners, describe_learners, has_estimators
from ssel_dask.options import Options
from ssel_dask.options.settings import Settings
from ssel_dask.stack.censoring import Marginal
from ssel_dask.stack.target import obstacle
from ssel_dask.store.new_inputs import NewInputs
from ssel_dask.store.recovery import identify
from ssel_dask.tables import Samples, assign_folds, make_schema
from ssel_dask.tables.folds.found_groups import with_found_groups
from ssel_dask.threads import one_blas_thread

_FOLDS_THAT_LEAK = 10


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
        records = self.inputs.samples.records
        return rough_seconds(records.shape[1], len(records), self.inputs.features)

    def cautions(self) -> Iterator[str]:
        """Settings that are allowed, and probably not what the user wants."""
        settings, samples = self.settings, self.inputs.samples
        folds = self.inputs.folds.max() + 1
        if settings.ensemble != "stacked" and settings.max_iter and folds >= _FOLDS_THAT_LEAK:
            yield (
                f"With {folds} folds, the companions of the {settings.ensemble} ensemble betray each fold's "
                "labels, and its scores will be too good. Use 5 folds or the stacked ensemble."
            )
        records = samples.training_records
        outside = [
            name
            for response, name in enumerate(samples.responses)
            if any(side is not None for side in settings.bounds.get(name, ()))
            and _mostly_outside(records.column(response)[1].stated, *settings.bounds[name])
        ]
        if outside:
            yield f"Most measured values of {some(outside)} lie outside the bounds. Check their units."


def _mostly_outside(labels: Floats, low: float | None, high: float | None) -> bool:
    return bool(2 * np.count_nonzero(np.clip(labels, low, high) != labels) > len(labels))


def rough_seconds(responses: int, labels: int, features: Sequence[Features]) -> float:
    """Only to choose between threads and processes."""
    return sum(0.3 * responses + labels * (1e-3 + 1e-5 * matrix.shape[1]) for matrix in features)


@one_blas_thread()
def grouped(samples: Samples, *folds: Any) -> Samples:
    """With the groups that the user did not name, unless the folds are the user's own."""
    return with_found_groups(samples) if all(isinstance(each, Integral) for each in folds) else samples


@one_blas_thread()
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
        encoding.matrix(dataset.features, dataset.descriptions)
        for encoding, dataset in zip(schema.encodings, samples.datasets, strict=True)
    ]
    estimators = learners if has_estimators(chosen) else None
    given = {name: getattr(options, name) for name in ("group", "set_column", "folds", "weight")}
    row_options = {
        name: str(value) for name, value in given.items() if isinstance(value, str | int | np.integer)
    }
    inputs = NewInputs(
        samples, schema, features, folds, estimators, row_options, _marginals(samples, settings)
    )
    return Request(inputs, settings, learners)


def _marginals(samples: Samples, settings: Settings) -> list[Marginal]:
    records, logged = samples.training_records, set(settings.log)
    return [
        Marginal.of(records.column(response)[1], name in logged)
        for response, name in enumerate(samples.responses)
    ]


def _require_a_response(samples: Samples) -> None:
    records, causes = samples.training_records, []
    for response, name in enumerate(samples.responses):
        if not (cause := obstacle(records.column(response)[1])):
            return
        causes.append(f"{name} is {cause}")
    raise InputError(f"No response can be fitted. {some(causes, 3)}.")
