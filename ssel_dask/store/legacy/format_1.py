"""Format 1, which 0.1.0 wrote, as today's records. Its intervals are not read: they are calibrated again."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.learners import Model
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.stack.cross_fit import Predictor
from ssel_dask.stack.datasets import DatasetEstimates
from ssel_dask.stack.scores import Score
from ssel_dask.stack.stack import Stack, certain
from ssel_dask.stack.target import Problem
from ssel_dask.stack.weights import Weights
from ssel_dask.stages.fill.conditional import Conditional
from ssel_dask.stages.fill.records import FillModel, FillResult, FillScale, ResponseFill
from ssel_dask.stages.iteration.records import (
    CompanionImportance,
    DatasetModel,
    DatasetResult,
    Method,
    ResponseModel,
    Result,
)
from ssel_dask.store.codec import convert

_KNOWLEDGE = np.array([0.0, 0.05, 0.4, 0.75, 1.0])
"""Where its fills had their weights."""
_FILL_COLUMNS = {
    "gaussian": "corrected",
    "ridge": "linear",
    "kernel": "kernel",
    "trees": "trees",
    "boosting": "trees",
    "process": "process",
}


def labels(read: Callable[[str], np.ndarray]) -> Labels:
    """A value below a limit was stored as half of it."""
    values, side = read("label"), read("censored")
    return Labels(
        np.where(side < 0, -np.inf, values), np.select([side < 0, side > 0], [2 * values, np.inf], values)
    )


def substituted(labels: Labels) -> Floats:
    return np.where(np.isinf(labels.lower) & (labels.upper > 0), labels.upper / 2, labels.stated)


def upgraded(plain: Any, kind: type, rows: list[Ints]) -> Any:
    return convert(plain, _RECORDS[kind]).upgraded(rows)


class _LogScale(Struct):
    shift: float
    ceiling: float
    smearing: float


def _log(scale: _LogScale | None) -> LogScale | None:
    return LogScale(scale.ceiling, scale.smearing, -scale.shift) if scale else None


class _DatasetResult(Struct):
    dataset: int
    measured: int
    score: Score
    methods: list[Method]
    values: Floats
    offsets: list[float]
    companion_importances: list[CompanionImportance]
    feature_importances: Floats | None

    def upgraded(self) -> DatasetResult:
        fields = {name: getattr(self, name) for name in self.__struct_fields__ if name != "values"}
        return DatasetResult(**fields, estimates=certain(self.values))


class _Result(Struct):
    companions: list[int]
    datasets: list[_DatasetResult]
    problems: list[Problem]

    def upgraded(self, dataset_rows: list[Ints]) -> Result:
        return Result(self.companions, [fit.upgraded() for fit in self.datasets], self.problems)


class _Predictor(Struct):
    model: Model | Pickled
    reads: str
    log: _LogScale | None


class _Blend(Struct):
    weights: dict[str, float]
    mean: float
    residuals: Floats


class _DatasetModel(Struct):
    dataset: int
    blend: _Blend
    predictors: dict[str, _Predictor]
    shadowed: bool

    def upgraded(self) -> DatasetModel:
        """Carried members kept the proportions of iteration 0, so together they are its ensemble."""
        shares = [self.blend.weights[name] for name in self.predictors]
        stack = Stack(
            {name: Predictor(old.model, old.reads, _log(old.log)) for name, old in self.predictors.items()},
            Weights(np.array([*shares, max(1 - sum(shares), 0)], dtype=float)),
        )
        mean = None if len(shares) < len(self.blend.weights) else self.blend.mean
        return DatasetModel(self.dataset, stack, mean, self.blend.residuals, self.shadowed)


class _ResponseModel(Struct):
    companions: list[int]
    datasets: list[_DatasetModel]

    def upgraded(self, dataset_rows: list[Ints]) -> ResponseModel:
        return ResponseModel(self.companions, [fit.upgraded() for fit in self.datasets])


class _FillResult(Struct):
    oof: Floats

    def upgraded(self, dataset_rows: list[Ints]) -> FillResult:
        """The rows' knowledge was not stored. Taking it for complete errs toward wide intervals."""
        trials = []
        for position, own in enumerate(dataset_rows):
            if len(rows := np.flatnonzero(~np.isnan(self.oof[own]))):
                trials.append(
                    DatasetEstimates(position, rows, certain(self.oof[own[rows]], np.ones(len(rows))))
                )
        return FillResult(trials, None, [])


class _Committee(Struct):
    log: _LogScale | None
    lowest: float
    panel: Conditional
    models: dict[str, Model]


class _Bands(Struct):
    weights: Floats


class _FillModel(Struct):
    committees: list[_Committee]
    members: dict[str, _LogScale | None]
    bands: _Bands

    def upgraded(self, dataset: int) -> FillModel:
        models = {committee.log is not None: committee.models for committee in self.committees}
        predictors = {}
        for name, log in self.members.items():
            method = name.rpartition("_")[2]
            predictors[name] = Predictor(
                models[log is not None].get(method), _FILL_COLUMNS[method], _log(log)
            )
        return FillModel(
            dataset,
            [
                FillScale(_log(committee.log), committee.lowest, committee.panel)
                for committee in self.committees
            ],
            Stack(predictors, Weights(self.bands.weights.mean(axis=0), _KNOWLEDGE, self.bands.weights)),
        )


class _ResponseFill(Struct):
    others: Ints
    datasets: list[tuple[int, _FillModel]]

    def upgraded(self, dataset_rows: list[Ints]) -> ResponseFill:
        return ResponseFill(self.others, [model.upgraded(dataset) for dataset, model in self.datasets])


_RECORDS: dict[type, Any] = {
    Result: _Result,
    ResponseModel: _ResponseModel,
    FillResult: _FillResult,
    ResponseFill: _ResponseFill,
}
