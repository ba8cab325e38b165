"""A run's last stage: each response's calibration and verdict, the applicability domain, and dependence.

A fit stores all of it. Whatever is not stored is worked out when it is needed.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ssel_dask.arrays import Ints, evenly_spaced
from ssel_dask.features import Features
from ssel_dask.neighbours import NeighbourIndex
from ssel_dask.predict.assessing import Assessor
from ssel_dask.predict.calibrating import Calibrator, domain_of
from ssel_dask.stack.domain import Domain, Location
from ssel_dask.stack.gaussian import FactorGaussian
from ssel_dask.stages.calibration import Assessment, CalibrationResult, NormalScores, ResponseCalibration
from ssel_dask.store import Store
from ssel_dask.store.stages import Outcome, Receipt, SavedFit

DOMAINS, DEPENDENCE = "grounds", "dependence"

_MOST_A_BATCH = 64
_LARGEST_SCORE = 3.5
"""One wild label must not make a correlation."""
_MOST_NEIGHBOURS_SEARCHED = 50_000


class Calibrations:
    def __init__(self, store: Store, last_iteration: int) -> None:
        self._store, self._last = store, last_iteration
        self._stage = store.calibration(last_iteration)
        self._worked_out: dict[int, tuple[ResponseCalibration, NormalScores]] = {}
        self._assessed: dict[int, Assessment] = {}

    # Reading.

    def of(self, response: int) -> ResponseCalibration:
        if self._stored:
            return self._stage.model(response, ResponseCalibration)
        return self._work_out(response)[0]

    def assessment(self, response: int) -> Assessment:
        if response not in self._assessed:
            result: Any = self._stage.result(response, CalibrationResult | None) if self._stored else None  # type: ignore[arg-type]
            self._assessed[response] = (
                result.assessment if result else self._assessor.assess(response, self.of(response))
            )
        return self._assessed[response]

    @cached_property
    def domains(self) -> list[Domain]:
        """One for each dataset."""
        datasets = range(len(self._store.inputs.schema.datasets))
        return self._stage.shared(DOMAINS, list[Domain]) or [domain_of(self._store, at) for at in datasets]

    @cached_property
    def dependence(self) -> FactorGaussian:
        stored = self._stage.shared(DEPENDENCE, FactorGaussian)
        return stored or self._dependence(lambda response: self._work_out(response)[1])

    def locate(self, dataset: int, features: Features, folds: Ints | None = None) -> Location:
        """``folds`` is -1 on a row that is not a training row."""
        return self.domains[dataset].locate(features, folds)

    def neighbours(self, dataset: int, features: Features, count: int) -> Ints:
        """(rows, at most ``count``): the table's nearest training rows, nearest first."""
        domain = self.domains[dataset]
        searched = evenly_spaced(np.arange(len(domain.rows)), _MOST_NEIGHBOURS_SEARCHED)
        found = NeighbourIndex(domain.points[searched]).nearest(domain.space.points(features), count)[1]
        return self._store.inputs.datasets[dataset].rows[domain.rows[searched[found]]]

    # Fitting. Each of these is a task.

    @cached_property
    def batches(self) -> list[list[int]]:
        fitted = self._store.fitted
        size = min(-(-len(fitted) // 2), _MOST_A_BATCH)
        return [fitted[start : start + size] for start in range(0, len(fitted), size)]

    def save_domains(self) -> None:
        self._stage.save(DOMAINS, self.domains)

    def save_batch(self, responses: Sequence[int]) -> dict[int, Receipt]:
        return {response: self._save(response) for response in responses}

    def save_dependence(self) -> None:
        scores = self._dependence(
            lambda response: self._stage.saved_result(response, CalibrationResult).scores
        )
        self._stage.save(DEPENDENCE, scores)

    def _save(self, response: int) -> Receipt:
        if saved := self._stage.saved(response, SavedFit):
            return saved.receipt
        calibration, scores = self._calibrator.calibrate(response)
        result = CalibrationResult(self._assessor.assess(response, calibration), scores)
        return self._stage.save_fit(response, Outcome(), {}, result=result, model=calibration)

    def _dependence(self, scores_of: Callable[[int], NormalScores]) -> FactorGaussian:
        inputs, found = self._store.inputs, {response: scores_of(response) for response in self._store.fitted}
        counts = [len(found[at].rows) if at in found else 0 for at in range(len(inputs.responses))]
        values = np.concatenate([each.values for each in found.values()]).clip(
            -_LARGEST_SCORE, _LARGEST_SCORE
        )
        rows = np.concatenate([each.rows for each in found.values()])
        return FactorGaussian.fit(
            csc_array((values, rows, np.cumsum([0, *counts])), (inputs.rows, len(counts)))
        )

    @cached_property
    def _stored(self) -> bool:
        return self._stage.committed

    @cached_property
    def _calibrator(self) -> Calibrator:
        return Calibrator(self._store, self._last, self.domains)

    @cached_property
    def _assessor(self) -> Assessor:
        return Assessor(self._store, self._last, self.domains)

    def _work_out(self, response: int) -> tuple[ResponseCalibration, NormalScores]:
        if response not in self._worked_out:
            self._worked_out[response] = self._calibrator.calibrate(response)
        return self._worked_out[response]
