"""Members and their weights, as one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.cross_fit import MemberFit, Predictor, fold_sets
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.effort import MemberErrors
from ssel_dask.stack.estimates import Estimates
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

    @classmethod
    def of(cls, fit: MemberFit, bounds: tuple[float, float]) -> "MemberPredictions":
        return cls(fit.member.name, fit.values.clip(*bounds), fit.trees, fit.predictor, fit.member.seconds)


class Stack(Struct, frozen=True):
    predictors: dict[str, Predictor]
    """The members that have weight, and the forest."""
    weights: Weights
    """In that order, and then the fallback's."""

    @classmethod
    def of(cls, members: Sequence[MemberPredictions], weights: Weights) -> "Stack":
        kept = np.append(weights.used[:-1] | np.array([m.trees is not None for m in members], bool), True)
        return cls(
            {m.name: m.predictor for m, keep in zip(members, kept, strict=False) if keep}, weights.of(kept)
        )

    def estimate(
        self,
        columns: Callable[[Predictor], Floats],
        fallback: Estimates,
        bounds: tuple[float, float],
        trust: bool = False,
    ) -> Estimates:
        said = [predictor.predict(columns(predictor), trust) for predictor in self.predictors.values()]
        members = np.column_stack([*(values for values, _ in said), fallback.values]).clip(*bounds)
        weights = self.weights.by_row(members, fallback.knowledge)
        return blend(members, weights, [trees for _, trees in said], fallback, bounds)


def blend(
    members: Floats,
    weights: Floats,
    trees: Sequence[Floats | None],
    fallback: Estimates,
    bounds: tuple[float, float],
) -> Estimates:
    """The last of ``members`` is the fallback. Sums run along rows, so no row depends on its neighbours."""
    values = (members * weights).sum(axis=1).clip(*bounds)
    variance = (np.square(members - values[:, None]) * weights).sum(axis=1)
    variance += weights[..., -1] * np.square(fallback.disagreement)
    forest = next((each for each in trees if each is not None), fallback.trees)
    return Estimates(values, np.sqrt(variance), forest, fallback.knowledge)


def certain(values: Floats, knowledge: Floats | None = None) -> Estimates:
    """A fallback that brings no doubts of its own."""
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
    votes: Floats

    @property
    def table(self) -> Floats:
        columns = [*(member.values for member in self.members), self.fallback.values]
        return np.column_stack(columns).clip(*self.target.bounds)

    def fit(
        self, prior: Prior, *, by_level: bool = False, doubtful: bool = False
    ) -> tuple[Weights, Estimates, MemberErrors]:
        """A training row's estimate uses weights that were fitted without its fold."""
        table, knowledge, folds = self.table, self.fallback.knowledge, self.dataset.folds[self.trials]
        measured = self.target.measured[self.trials]
        groups = self.dataset.groups
        if groups is not None or len(self.trials) != len(np.unique(self.trials)):
            groups = self.trials if groups is None else groups[self.trials]
        errors = self.target.labels[self.trials, None].errors(table)
        evidence = Evidence(table, errors, groups, self.votes, knowledge)

        def weights_from(rows: np.ndarray) -> Weights:
            return fit_weights(evidence[rows], prior, by_level=by_level, doubtful=doubtful)

        weights = weights_from(measured)
        by_row = np.zeros(table.shape) + weights.by_row(table, knowledge)
        for part in fold_sets(folds):
            if (measured & part).any() and (others := measured & ~part).any():
                by_row[part] = weights_from(others).by_row(
                    table[part], None if knowledge is None else knowledge[part]
                )
        seconds = {member.name: member.seconds for member in self.members}
        return weights, self.blend(by_row), MemberErrors.of(seconds, evidence[measured])

    def blend(self, weights: Floats) -> Estimates:
        trees = [member.trees for member in self.members]
        return blend(self.table, weights, trees, self.fallback, self.target.bounds)
