"""What a response's fit leaves behind: its results, and its model for new rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.features import Features
from ssel_dask.stack.datasets import DatasetRows, first_available
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.pruning import MemberErrors
from ssel_dask.stack.scores import Overfit, Score
from ssel_dask.stack.stack import Stack, certain
from ssel_dask.stack.target import Problem
from ssel_dask.stages.iteration.columns import IterationInputs

DELIVERY_LEVELS = (0.5, 0.9, 0.95)
CARRIED = "@0"
"""Ends the name of an iteration-0 member in a later ensemble."""


class Method(Struct, frozen=True):
    """A member or an ensemble, as the products list it."""

    name: str
    score: Score
    columns: int
    predictions: Floats
    """On prediction rows."""
    weight: float | None = None
    overfit: Overfit | None = None
    oof: Floats | None = None
    """On training rows. Kept only for members that a sweep can carry."""


class CompanionImportance(Struct, frozen=True):
    method: str
    normalised: Floats
    shadow: float | None


class JointPlace(Struct, frozen=True):
    """Where the joint models of a response are stored, and which of their outputs it is."""

    iteration: int
    block: int
    output: int


class JointColumns(Struct, frozen=True):
    place: JointPlace
    values: dict[str, Floats]


class DatasetResult(Struct, frozen=True):
    dataset: int
    measured: int
    score: Score
    methods: list[Method]
    estimates: Estimates
    offsets: list[float]
    """At ``DELIVERY_LEVELS``."""
    companion_importances: list[CompanionImportance]
    feature_importances: Floats | None
    """Percentages, averaged over the members by weight."""
    errors: MemberErrors | None = None
    joint: JointColumns | None = None
    """For the next sweep, which does not fit them again."""


class Result(Struct, frozen=True):
    companions: list[int]
    datasets: list[DatasetResult]
    """Highest R² first. Empty if the response could not be fitted."""
    problems: list[Problem]

    @property
    def scored(self) -> DatasetResult:
        """Convergence and the stitch follow the lowest RMSE, though deliveries follow the highest R²."""
        return min(self.datasets, key=lambda fit: (fit.score.rmse, fit.dataset))

    def values(self, datasets: Sequence[DatasetRows], count: int) -> Floats:
        return first_available(count, ((datasets[f.dataset].rows, f.estimates.values) for f in self.datasets))

    def deliveries(
        self, datasets: Sequence[DatasetRows], count: int, bounds: tuple[float, float], level: float = 0.5
    ) -> Floats:
        at = DELIVERY_LEVELS.index(level)
        shifted = ((datasets[f.dataset].rows, f.estimates.values + f.offsets[at]) for f in self.datasets)
        return first_available(count, shifted).clip(*bounds)


class DatasetModel(Struct, frozen=True):
    dataset: int
    stack: Stack
    mean: float | None
    """The fallback. None in a stacked sweep, which falls back on iteration 0's model."""
    residuals: Floats
    shadowed: bool
    joint: JointPlace | None = None
    shift: Floats | None = None
    """A fold's model only: what centred its companions."""

    def estimate(
        self,
        features: Features,
        companions: Floats,
        joint: Mapping[str, Floats],
        baseline: Estimates | None,
        bounds: tuple[float, float],
        trust: bool,
    ) -> Estimates:
        shadow = np.zeros(len(features)) if self.shadowed else None
        shift = self.shift if self.shift is not None and companions.shape[1] else 0.0
        inputs = IterationInputs(features, companions, shadow, joint, shift)
        fallback = baseline if self.mean is None else certain(np.full(len(features), self.mean))
        assert fallback is not None
        return self.stack.estimate(lambda predictor: inputs.columns(predictor.reads), fallback, bounds, trust)

    def offset(self, level: float) -> float:
        """A quantile of the residuals, which are sorted."""
        count = len(self.residuals)
        return float(np.interp(level * (count - 1), np.arange(count), self.residuals))


class ResponseModel(Struct, frozen=True):
    companions: list[int]
    """Empty if no member with weight reads them."""
    datasets: list[DatasetModel]
    """In the result's order."""
    fresh: list[int] = []
    """A fold's model only: the companions that come from its own iteration."""

    @property
    def carries(self) -> bool:
        return any(fit.mean is None for fit in self.datasets)
