"""Rows, walked through just the stored models that a prediction depends on."""

from collections.abc import Sequence

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.datasets import DatasetRows, first_available
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stages.iteration.records import DatasetModel, JointPlace, ResponseModel
from ssel_dask.stages.joint import StoredJoint, joint_key
from ssel_dask.store import Store

Node = tuple[int, int]
"""An iteration and a response."""


class Walk:
    """Each model is applied once, when it is first needed."""

    def __init__(
        self,
        store: Store,
        datasets: Sequence[DatasetRows],
        count: int,
        *,
        trust: bool,
        fold: int = -1,
        expected: Sequence[int] | None = None,
    ) -> None:
        """Training rows of a large table take the models that were fitted without their ``fold``.

        If only some responses are ``expected``, a joint model first predicts just those.
        """
        self._store, self._inputs, self._datasets, self._count = store, store.inputs, datasets, count
        self._trust, self._fold, self._expected = trust, fold, expected
        self._estimates: dict[Node, dict[int, Estimates]] = {}
        self._deliveries: dict[Node, Floats] = {}
        self._joint: dict[tuple[int, int, int, str], dict[int, Floats]] = {}

    def estimates(self, iteration: int, response: int) -> dict[int, Estimates]:
        """On every row of each dataset, the best dataset first."""
        # Not by recursion: a Gauss–Seidel sweep can chain thousands of responses.
        waiting = [(iteration, response)]
        while waiting:
            node = waiting.pop()
            if node not in self._estimates:
                model = self._model(*node)
                reads = [*_companions(node, model), *[(0, node[1])] * model.carries]
                if lacking := [each for each in reads if each not in self._estimates]:
                    waiting += [node, *lacking]
                else:
                    self._estimates[node] = self._apply(node, model)
                    self._deliveries[node] = self._delivered(node, model, 0.5)
        return self._estimates[iteration, response]

    def deliveries(self, iteration: int, response: int, level: float = 0.5) -> Floats:
        self.estimates(iteration, response)
        return self._delivered((iteration, response), self._model(iteration, response), level)

    def _model(self, iteration: int, response: int) -> ResponseModel:
        stage = self._store.iteration(iteration)
        by_fold = stage.model(response, dict[int, ResponseModel], "folds") if self._fold >= 0 else {}
        # A fold with no model of its own holds none of the response's labels.
        return by_fold.get(self._fold) or stage.model(response, ResponseModel)

    def _apply(self, node: Node, model: ResponseModel) -> dict[int, Estimates]:
        companions = np.array([self._deliveries[each] for each in _companions(node, model)])
        companions = companions.reshape(len(model.companions), self._count).T
        baseline, bounds = self._estimates.get((0, node[1]), {}), self._inputs.bounds(node[1])
        return {
            fit.dataset: fit.estimate(
                dataset.features,
                companions[dataset.rows],
                self._joint_columns(fit),
                baseline.get(fit.dataset),
                bounds,
                self._trust,
            )
            for fit in model.datasets
            if len((dataset := self._datasets[fit.dataset]).rows)
        }

    def _delivered(self, node: Node, model: ResponseModel, level: float) -> Floats:
        estimates = self._estimates[node]
        shifted = (
            (self._datasets[fit.dataset].rows, estimates[fit.dataset].values + fit.offset(level))
            for fit in model.datasets
            if fit.dataset in estimates
        )
        return first_available(self._count, shifted).clip(*self._inputs.bounds(node[1]))

    def _joint_columns(self, fit: DatasetModel) -> dict[str, Floats]:
        if not (place := fit.joint):
            return {}
        columns = {}
        for name in (name for name, predictor in fit.stack.predictors.items() if predictor.model is None):
            key = place.iteration, fit.dataset, place.block, name
            if place.output not in self._joint.get(key, {}):
                outputs = None if key in self._joint else self._expected_outputs(fit.dataset, place)
                stage = self._store.iteration(place.iteration)
                stored = stage.needed(joint_key(fit.dataset, place.block, name, self._fold), StoredJoint)
                values = stored.model.predict(self._datasets[fit.dataset].features, outputs).T
                self._joint[key] = dict(
                    enumerate(values) if outputs is None else zip(outputs.tolist(), values, strict=True)
                )
            columns[name] = self._joint[key][place.output].astype(float)
        return columns

    def _expected_outputs(self, dataset: int, place: JointPlace) -> Ints | None:
        if self._expected is None:
            return None
        fitted = [each for each in self._expected if self._store.iteration(0).outcomes[each].r2 is not None]
        fits = (fit for each in fitted for fit in self._model(place.iteration, each).datasets)
        places = [place, *(fit.joint for fit in fits if fit.joint and fit.dataset == dataset)]
        return np.unique([each.output for each in places if each.block == place.block])


def _companions(node: Node, model: ResponseModel) -> list[Node]:
    return [(node[0] - (companion not in model.fresh), companion) for companion in model.companions]
