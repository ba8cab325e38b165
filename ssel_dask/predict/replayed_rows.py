"""New rows, walked through exactly the models that the stitch depends on."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np
from msgspec.structs import astuple

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.recall import Recall
from ssel_dask.predict.rows import OwnRows, Rows
from ssel_dask.stack.datasets import DatasetRows, first_available
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.ground import Growth, Location
from ssel_dask.stages.iteration.records import DatasetModel, ResponseModel
from ssel_dask.stages.joint import StoredJoint, joint_key
from ssel_dask.store import Store
from ssel_dask.tables import NewRows

A = TypeVar("A", np.ndarray, np.ndarray | None)


class NeededModels:
    """For each iteration, the responses that the stitch or a later model reads."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        needed: list[set[int]] = [set() for _ in range(last_iteration + 1)]
        for response, iteration in store.stitch(last_iteration).items():
            needed[iteration].add(response)
        for iteration in range(last_iteration, 0, -1):
            for response in needed[iteration]:
                model = store.iteration(iteration).model(response, ResponseModel)
                # Both sweeps give prediction rows the companions of the iteration before.
                needed[iteration - 1].update(model.companions)
                if model.carries:
                    needed[0].add(response)
        self.by_iteration = [sorted(responses) for responses in needed]


class ReplayedRows(Rows):
    def __init__(
        self, store: Store, last_iteration: int, rows: NewRows, trust: bool, *, fill: bool, recall: bool
    ) -> None:
        """With ``recall``, a training row that is given again is answered as it is in the table."""
        super().__init__(store, last_iteration)
        self.count, self.datasets = len(rows.keys), [DatasetRows(*pair) for pair in rows.features]
        self._labels = rows.labels.T if fill and rows.labels is not None else None
        self._trust, self._recall = trust, recall and self._labels is not None
        self._joint: dict[tuple[int, str], Floats] = {}

    def labels(self, responses: Ints) -> Labels:
        return (
            Labels.exactly(np.full((len(responses), self.count), np.nan))
            if self._labels is None
            else self._labels[responses]
        )

    def measured(self, responses: Ints) -> Floats:
        return self._measured[responses]

    def chain(self, response: int) -> dict[int, Estimates]:
        return self._stitched[response]

    def predictions(self, responses: Ints) -> Floats:
        return self._predictions[responses]

    def deliveries(self, response: int, level: float) -> Floats:
        model = self._model(self.store.stitch(self.last)[response], response)
        return self._delivered(response, model, self.chain(response), level)

    def location(self, dataset: int) -> Location:
        return self._locations[dataset]

    def added_variance(self, dataset: int, growth: Growth) -> Floats:
        return self._recalling(
            dataset, super().added_variance(dataset, growth), lambda own: own.added_variance(dataset, growth)
        )

    def beyond(self, dataset: int, growth: Growth) -> Mask:
        return self._recalling(
            dataset, super().beyond(dataset, growth), lambda own: own.beyond(dataset, growth)
        )

    def reasons(self, dataset: int) -> np.ndarray:
        return self._recalling(dataset, super().reasons(dataset), lambda own: own.reasons(dataset))

    @cached_property
    def _measured(self) -> Floats:
        return super().measured(np.arange(len(self.store.inputs.responses)))

    @cached_property
    def _locations(self) -> list[Location]:
        return [
            ground.locate(rows.features)
            for ground, rows in zip(self.calibrations.grounds, self.datasets, strict=True)
        ]

    @cached_property
    def _predictions(self) -> Floats:
        values = np.full((len(self.store.inputs.responses), self.count), np.nan)
        for response, estimates in self._stitched.items():
            values[response] = first_available(
                self.count, ((self.datasets[d].rows, e.values) for d, e in estimates.items())
            )
        return values

    def _model(self, iteration: int, response: int) -> ResponseModel:
        return self.store.iteration(iteration).model(response, ResponseModel)

    @cached_property
    def _stitched(self) -> dict[int, dict[int, Estimates]]:
        store, stitch = self.store, self.store.stitch(self.last)
        stitched = {}
        baseline: dict[tuple[int, int], Estimates] = {}
        previous: dict[int, Floats] = {}
        for iteration, responses in enumerate(store.derived(NeededModels, self.last).by_iteration):
            current = {}
            for response in responses:
                model, bounds = self._model(iteration, response), store.inputs.bounds(response)
                companions = np.array([previous[other] for other in model.companions])
                companions = companions.reshape(len(model.companions), self.count).T
                estimates = {}
                for fit in model.datasets:
                    if len((dataset := self.datasets[fit.dataset]).rows):
                        carried = baseline.get((response, fit.dataset))
                        estimates[fit.dataset] = fit.estimate(
                            dataset.features,
                            companions[dataset.rows],
                            self._joint_columns(fit),
                            carried,
                            bounds,
                            self._trust,
                        )
                if iteration == 0:
                    baseline |= {(response, dataset): each for dataset, each in estimates.items()}
                if iteration < self.last:
                    current[response] = self._delivered(response, model, estimates, 0.5)
                if stitch[response] == iteration:
                    stitched[response] = self._with_recalled(response, estimates)
            previous = current
        self._joint.clear()
        return stitched

    def _delivered(
        self, response: int, model: ResponseModel, estimates: dict[int, Estimates], level: float
    ) -> Floats:
        shifted = (
            (self.datasets[fit.dataset].rows, estimates[fit.dataset].values + fit.offset(level))
            for fit in model.datasets
            if fit.dataset in estimates
        )
        return first_available(self.count, shifted).clip(*self.store.inputs.bounds(response))

    def _joint_columns(self, fit: DatasetModel) -> dict[str, Floats]:
        if not (place := fit.joint):
            return {}
        columns = {}
        for name in (name for name, predictor in fit.stack.predictors.items() if predictor.model is None):
            key = place.iteration, joint_key(fit.dataset, place.block, name)
            if key not in self._joint:
                stored = self.store.iteration(place.iteration).needed(key[1], StoredJoint)
                self._joint[key] = stored.model.predict(self.datasets[fit.dataset].features)
            columns[name] = self._joint[key][:, place.output].astype(float)
        return columns

    @cached_property
    def _matches(self) -> list[tuple[Ints, Ints]]:
        if not self._recall:
            return [(np.empty(0, int), np.empty(0, int))] * len(self.datasets)
        recall = self.store.derived(Recall, self.last)
        measured = self.measured(recall.responses).T
        return [
            recall.matches(index, rows.features, measured[rows.rows])
            for index, rows in enumerate(self.datasets)
        ]

    def _recalling(self, dataset: int, values: A, stored: Callable[[OwnRows], A]) -> A:
        new, old = self._matches[dataset]
        if (
            len(new)
            and values is not None
            and (own := stored(self.store.derived(OwnRows, self.last))) is not None
        ):
            values = values.copy()
            values[new] = own[old]
        return values

    def _with_recalled(self, response: int, estimates: dict[int, Estimates]) -> dict[int, Estimates]:
        if not any(len(new) for new, _ in self._matches):
            return estimates
        stored = self.store.derived(OwnRows, self.last).chain(response)
        return {
            dataset: Estimates(
                *(
                    self._recalling(dataset, new, lambda _, old=old: old)  # type: ignore[misc]
                    for new, old in zip(astuple(each), astuple(stored[dataset]), strict=True)
                )
            )
            for dataset, each in estimates.items()
        }
