"""Members and their weights, as one model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features
from ssel_dask.stack.cross_fit import MemberFit, Predictor, fold_sets
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.pruning import MemberErrors
from ssel_dask.stack.target import Target
from ssel_dask.stack.weights import Evidence, Prior, Weights, fit_weights

_FEW_GROUPS = 30


class MemberPredictions(Struct, frozen=True):
    """A cross-fitted member: its value for each trial, and its model for new rows."""

    name: str
    values: Floats
    """Within the response's bounds."""
    trees: Floats | None
    predictor: Predictor
    seconds: float
    folds: dict[int, Predictor] = {}
    """The models without each fold, if they are to be kept."""

    @classmethod
    def of(
        cls, fit: MemberFit, bounds: tuple[float, float], folds: Iterable[int] = ()
    ) -> "MemberPredictions":
        kept = {fold: fit.predictor(fold) for fold in folds}
        return cls(
            fit.member.name, fit.values.clip(*bounds), fit.trees, fit.predictor(), fit.member.seconds, kept
        )


class Stack(Struct, frozen=True):
    predictors: dict[str, Predictor]
    """The members that have weight, and the forest."""
    weights: Weights
    """In that order, and then the fallback's."""
    reach: float | None = None
    """See `blend`."""

    @classmethod
    def of(
        cls,
        members: Sequence[MemberPredictions],
        weights: Weights,
        reach: float | None = None,
        fold: int | None = None,
    ) -> "Stack":
        kept = np.append(weights.used[:-1] | np.array([m.trees is not None for m in members], bool), True)
        predictors = {m.name: m.predictor if fold is None else m.folds[fold] for m in compress(members, kept)}
        return cls(predictors, weights.of(kept), reach)

    def estimate(
        self,
        columns: Callable[[Predictor], Features],
        fallback: Estimates,
        bounds: tuple[float, float],
        trust: bool = False,
    ) -> Estimates:
        said = [predictor.predict(columns(predictor), trust) for predictor in self.predictors.values()]
        members = np.column_stack([*(values for values, _ in said), fallback.values]).clip(*bounds)
        weights = self.weights.by_row(members, fallback.knowledge)
        return blend(members, weights, [trees for _, trees in said], fallback, bounds, self.reach)


def blend(
    members: Floats,
    weights: Floats,
    trees: Sequence[Floats | None],
    fallback: Estimates,
    bounds: tuple[float, float],
    reach: float | None = None,
) -> Estimates:
    """The last of ``members`` is the fallback. Sums run along rows, so no row depends on its neighbours.

    ``reach`` is the largest change of the fallback that a label has tested. A larger one fades out, and at
    twice that size it is gone, as in Hampel's redescending estimator.
    """
    values = (members * weights).sum(axis=1).clip(*bounds)
    if reach:
        change = values - members[:, -1]
        values = values - change * (np.abs(change) / reach - 1).clip(0, 1)
    variance = (np.square(members - values[:, None]) * weights).sum(axis=1)
    variance += weights[..., -1] * np.square(fallback.disagreement)
    forest = next((each for each in trees if each is not None), fallback.trees)
    return Estimates(values, np.sqrt(variance), forest, fallback.knowledge)


def certain(values: Floats, knowledge: Floats | None = None) -> Estimates:
    """A fallback with no disagreement of its own."""
    return Estimates(values, np.zeros(len(values)), knowledge=knowledge)


def has_few_groups(target: Target, dataset: TrainingRows) -> bool:
    """Then a fold holds so few that its mean label, or mere luck, can pass for a gain."""
    if dataset.groups is None:
        return False
    own, labels = len(np.unique(dataset.groups[target.measured])), target.measured.sum()
    # Among many groups, a response with a few labels in a few of them is merely thin.
    thin = labels < _FEW_GROUPS <= len(np.unique(dataset.groups[dataset.training]))
    return own < min(_FEW_GROUPS, labels / 2) and not thin


@dataclass(frozen=True)
class Stacking:
    """One response's members on one dataset, ready to be weighed."""

    members: Sequence[MemberPredictions]
    fallback: Estimates
    target: Target
    dataset: TrainingRows
    trials: Ints
    shares: Floats | None = None
    """How much each trial counts, before its label's weight. By default 1."""

    @cached_property
    def table(self) -> Floats:
        columns = [*(member.values for member in self.members), self.fallback.values]
        return np.column_stack(columns).clip(*self.target.bounds)

    @cached_property
    def evidence(self) -> Evidence:
        groups, weights = (
            self.dataset.groups,
            np.ones(len(self.trials)) if self.shares is None else self.shares,
        )
        if groups is not None or self.shares is not None:
            groups = self.trials if groups is None else groups[self.trials]
        if self.target.weights is not None:
            weights = weights * self.target.weights[self.trials]
        errors = self.target.labels[self.trials, None].errors(self.table)
        intact = np.ones(len(errors), bool) if self.shares is None else self.shares == 1
        evidence = Evidence(self.table, errors, groups, weights, intact, self.fallback.knowledge)
        return replace(evidence, huber=np.inf) if self.target.has_levels else evidence

    def weights(self, prior: Prior, *, by_level: bool = False, doubtful: bool = False) -> dict[int, Weights]:
        """For each fold, those fitted without it. New rows, whose fold is -1, get those fitted on all."""
        folds, measured = self.dataset.folds[self.trials], self.target.measured[self.trials]

        def weights_from(rows: np.ndarray) -> Weights:
            return fit_weights(self.evidence[rows], prior, by_level=by_level, doubtful=doubtful)

        found = {-1: weights_from(measured)}
        for part in fold_sets(folds):
            splits = (measured & part).any() and (measured & ~part).any()
            found |= dict.fromkeys(
                np.unique(folds[part]).tolist(), weights_from(measured & ~part) if splits else found[-1]
            )
        return found

    def estimates(self, weights: Mapping[int, Weights], reach: float | None = None) -> Estimates:
        table, knowledge, folds = self.table, self.fallback.knowledge, self.dataset.folds[self.trials]
        by_row = np.empty(table.shape)
        for fold, own in weights.items():
            rows = folds == fold
            by_row[rows] = own.by_row(table[rows], None if knowledge is None else knowledge[rows])
        trees = [member.trees for member in self.members]
        return blend(table, by_row, trees, self.fallback, self.target.bounds, reach)

    def reach(self, weights: Mapping[int, Weights]) -> float:
        """The largest change of the fallback on a measured row."""
        change = self.estimates(weights).values - self.table[:, -1]
        return float(np.abs(change[self.target.measured[self.trials]]).max())

    def errors(self) -> MemberErrors:
        seconds = {member.name: member.seconds for member in self.members}
        return MemberErrors.of(seconds, self.evidence[self.target.measured[self.trials]])
