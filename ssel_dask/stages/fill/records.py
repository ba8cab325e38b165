"""What a response's fill leaves behind: its trials, and its model for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.stack.datasets import DatasetEstimates, DatasetRows
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.pruning import MemberErrors
from ssel_dask.stack.stack import Stack, certain
from ssel_dask.stages.fill.columns import COLUMNS, readable_features
from ssel_dask.stages.fill.conditional import Conditional, FillInputs
from ssel_dask.stages.fill.scales import Scores

_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Known:
    """What is known about some rows, in the responses' units. The target's own labels are never in it."""

    features: Floats
    own: Floats
    """The chain's prediction of the target."""
    predicted: Floats
    """(rows, other responses): the chain's predictions. NaN where it has none."""
    measured: Floats

    def __getitem__(self, rows: np.ndarray | slice) -> "Known":
        return Known(self.features[rows], self.own[rows], self.predicted[rows], self.measured[rows])


class FillScale(Struct, frozen=True):
    """How the members on one scale, plain or logarithmic, see a row."""

    log: LogScale | None
    lowest: float
    """The smallest label. The chain may predict less, even a value that has no logarithm."""
    conditional: Conditional

    def read(self, known: Known) -> FillInputs:
        own = self.log.forward(np.maximum(known.own, self.lowest)) if self.log else known.own
        chosen = self.conditional.responses
        scores = Scores.of(self.conditional.scales, known.measured[:, chosen], known.predicted[:, chosen])
        return self.conditional.read(known.features, own, scores.measured, scores.predicted)


class FillModel(Struct, frozen=True):
    dataset: int
    scales: list[FillScale]
    stack: Stack

    def estimate(self, known: Known, bounds: tuple[float, float]) -> Estimates:
        starts = range(0, max(len(known.own), 1), _ROWS_AT_ONCE)
        return Estimates.concatenated(
            [self._estimate(known[start : start + _ROWS_AT_ONCE], bounds) for start in starts]
        )

    def _estimate(self, known: Known, bounds: tuple[float, float]) -> Estimates:
        seen = {scale.log is not None: (scale.conditional, scale.read(known)) for scale in self.scales}
        knowledge = next((inputs.knowledge for _, inputs in seen.values()), np.zeros(len(known.own)))
        columns = cache(lambda reads, log: COLUMNS[reads](*seen[log]))
        return self.stack.estimate(
            lambda p: columns(p.reads, p.log is not None), certain(known.own, knowledge), bounds
        )


class ResponseFill(Struct, frozen=True):
    others: Ints
    datasets: list[FillModel]
    """In the chain's order."""
    predicts_gaps: bool = True
    """Whether it reads the chain's predictions of the others where they are not measured, too."""
    imputes: bool = False
    """Whether another response's limit or imprecise value is read as several draws, and not as one number."""

    @classmethod
    def of(cls, pool: Ints, models: list[FillModel], predicts_gaps: bool) -> "ResponseFill":
        """Keeps only those of the other responses that a model reads."""
        read = [scale.conditional.responses for model in models for scale in model.scales]
        used = np.unique(np.concatenate([np.empty(0, np.int32), *read]))

        def renumbered(scale: FillScale) -> FillScale:
            responses = np.searchsorted(used, scale.conditional.responses).astype(np.int32)
            return replace(scale, conditional=replace(scale.conditional, responses=responses))

        models = [replace(model, scales=[renumbered(scale) for scale in model.scales]) for model in models]
        return cls(pool[used].astype(np.int32), models, predicts_gaps, imputes=True)

    def estimate(
        self,
        datasets: Sequence[DatasetRows],
        own: Floats,
        predicted: Floats,
        measured: Floats,
        wanted: Mask,
        bounds: tuple[float, float],
    ) -> list[DatasetEstimates]:
        """Of the wanted rows that have any of ``others``. Their arrays are (others, rows)."""
        waiting, found = wanted & ~np.isnan(measured).all(axis=0), []
        for model in self.datasets:
            dataset = datasets[model.dataset]
            if len(within := np.flatnonzero(waiting[dataset.rows])):
                rows = dataset.rows[within]
                features = readable_features(dataset.features)[within]
                known = Known(features, own[rows], predicted.T[rows], measured.T[rows])
                found.append(
                    DatasetEstimates(model.dataset, within.astype(np.int32), model.estimate(known, bounds))
                )
                waiting[rows] = False
        return found


class FillResult(Struct, frozen=True):
    trials: list[DatasetEstimates]
    """Out of fold, where the response is measured. Each row comes once as it is, before any copy."""
    gaps: list[DatasetEstimates] | None
    """The table's own gaps, if they were worked out with the fit."""
    errors: list[MemberErrors]
