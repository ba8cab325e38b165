"""What a response's fit leaves behind: its results, and its model for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.stack.cell import Predictor
from ssel_dask.stack.inputs import View, first_available, member_columns
from ssel_dask.stack.intervals import Spread, ensemble_doubts
from ssel_dask.stack.scores import Overfit, Score
from ssel_dask.stack.unfamiliar import Reliance

DELIVERY_LEVELS = (0.5, 0.9, 0.95)
CARRIED = "@0"
"""Ends the name of an iteration-0 member in a later ensemble."""


class Problem(Struct, frozen=True):
    """A learner, or with no learner a whole response, that could not be fitted."""

    cause: str
    dataset: str | None = None
    learner: str | None = None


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


class DatasetResult(Struct, frozen=True):
    dataset: int
    measured: int
    score: Score
    methods: list[Method]
    values: Floats
    half_widths: Floats
    """At the default level."""
    offsets: list[float]
    """At ``DELIVERY_LEVELS``."""
    companion_importances: list[CompanionImportance]
    feature_importances: Floats | None
    """Percentages, averaged over the members by weight."""


class Result(Struct, frozen=True):
    companions: list[int]
    datasets: list[DatasetResult]
    """Highest R² first. Empty if the response could not be fitted."""
    problems: list[Problem]

    @property
    def scored(self) -> DatasetResult:
        """Convergence and the stitch follow the lowest RMSE, though deliveries follow the highest R²."""
        return min(self.datasets, key=lambda fit: (fit.score.rmse, fit.dataset))

    def values(self, views: Sequence[View], count: int) -> Floats:
        return first_available(count, ((views[fit.dataset].rows, fit.values) for fit in self.datasets))

    def half_widths(self, views: Sequence[View], count: int) -> Floats:
        return first_available(count, ((views[fit.dataset].rows, fit.half_widths) for fit in self.datasets))

    def deliveries(
        self, views: Sequence[View], count: int, bounds: tuple[float, float], level: float = 0.5
    ) -> Floats:
        at = DELIVERY_LEVELS.index(level)
        shifted = ((views[fit.dataset].rows, fit.values + fit.offsets[at]) for fit in self.datasets)
        return first_available(count, shifted).clip(*bounds)


class Blend(Struct, frozen=True):
    """How one dataset's members become a prediction, a delivery and an interval."""

    weights: dict[str, float]
    """Only members with weight. The training mean takes what is left of 1."""
    mean: float
    usual: tuple[float, float]
    """The range of its out-of-fold predictions."""
    residuals: Floats
    spread: Spread
    reliance: Reliance

    def half_widths(self, doubts: Floats, view: View, level: float) -> Floats:
        return self.reliance.widen(self.spread.half_width(doubts, level), view, level)

    def offset(self, level: float) -> float:
        return float(np.quantile(self.residuals, level))


def mix(members: Floats, weights: Floats, mean: Floats | float, bounds: tuple[float, float]) -> Floats:
    """The weighted sum, member by member, so that a row's value does not depend on its neighbours."""
    total = np.zeros(len(members)) + max(1 - weights.sum(), 0) * np.clip(mean, *bounds)
    for column, weight in zip(members.T, weights, strict=True):
        total += weight * column
    return total.clip(*bounds)


@dataclass(frozen=True)
class Prediction:
    """One dataset's ensemble on new rows."""

    blend: Blend
    view: View
    members: dict[str, Floats]
    values: Floats
    doubts: Floats

    def half_widths(self, level: float) -> Floats:
        return self.blend.half_widths(self.doubts, self.view, level)


class DatasetModel(Struct, frozen=True):
    dataset: int
    blend: Blend
    predictors: dict[str, Predictor]
    """This iteration's own. A carried member is stored with iteration 0 alone."""
    shadowed: bool

    def predict(
        self,
        view: View,
        companions: Floats,
        baseline: Mapping[str, Floats],
        bounds: tuple[float, float],
        trust: bool,
    ) -> Prediction:
        shadow = np.zeros(len(view.rows)) if self.shadowed else None
        members = {}
        for name in self.blend.weights:
            if predictor := self.predictors.get(name):
                x = member_columns(predictor.reads, view.features, companions, shadow)
                members[name] = predictor.predict(x, trust).clip(*bounds)
            else:
                members[name] = baseline[name.removesuffix(CARRIED)]
        stacked = np.array(list(members.values())).reshape(len(members), len(view.rows)).T
        weights = np.array(list(self.blend.weights.values()))
        values = mix(stacked, weights, self.blend.mean, bounds)
        doubts = ensemble_doubts(stacked, weights, values, view.novelty, self.blend.usual)
        return Prediction(self.blend, view, members, values, doubts)


class ResponseModel(Struct, frozen=True):
    companions: list[int]
    """Empty if no member with weight reads them."""
    datasets: list[DatasetModel]
    """In the result's order."""

    @property
    def carries(self) -> bool:
        return any(len(fit.predictors) < len(fit.blend.weights) for fit in self.datasets)
