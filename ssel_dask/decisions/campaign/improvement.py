"""How much a sample would improve on those that are measured, by quasi-Monte Carlo.

With one objective it is expected improvement. With several it is expected hypervolume improvement: the
hypervolume is the mean over random directions of the best scalarised value (Golovin and Zhang, 2020), so each
draw has a direction of its own. A draw that fails the goal's conditions improves nothing.
"""

import math
from copy import copy
from functools import reduce

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from ssel_dask.arrays import Floats, Mask
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.recipes import own_recipes
from ssel_dask.labels import Labels
from ssel_dask.predict.chances import error_correlation
from ssel_dask.predict.question import Term
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store

_DRAWS, _OUTCOMES = 1_024, 256
OUTCOME_SCORES = ndtri((np.arange(_OUTCOMES) + 0.5) / _OUTCOMES)[None]
"""A sample's outcomes are its distribution's values at these equally likely normal scores."""
_OPTIMISM = 0.25
"""The share of an objective's spread that counts when choosing. Much of it is noise and misfit, and chasing
that wastes a short campaign: mostly greedy search does better (De Ath et al., 2021)."""
_ROWS_AT_ONCE = 256


class Improvement:
    """Arrays of outcomes are (samples, the goal's responses, outcomes)."""

    def __init__(self, store: Store, goal: Goal) -> None:
        self._optimism = _OPTIMISM
        self._goal, responses, count = goal, goal.responses, len(goal.objectives)
        self._places = {response: place for place, response in enumerate(responses.tolist())}
        points = qmc.Sobol(len(responses) + count, seed=0).random(_DRAWS).T
        correlation = error_correlation(store.derived(OwnRows), responses.tolist())
        self.scores = np.linalg.cholesky(correlation) @ ndtri(points[count:])
        """(responses, draws): normal scores that go together as the responses' errors do."""
        directions = np.abs(ndtri(0.5 + points[:count] / 2))
        self._directions = directions / np.linalg.norm(directions, axis=0)

        records = store.inputs.records
        self._signs = np.array([each.sign for each in goal.objectives])[:, None]
        measured = [each.sign * records.column(each.response)[1].stated for each in goal.objectives]
        self._worst = np.array([[values.min()] for values in measured])
        self._ranges = np.array([[np.ptp(values) or 1] for values in measured])
        self.unit = math.pi ** (count / 2) / math.gamma(count / 2 + 1) / 2**count
        """Turns a mean utility into a share of the measured ranges' box, or one objective's own unit."""
        if count == 1:
            self.unit *= self._ranges.item()

        self._front = np.empty((0, count))
        """The scaled objectives of the measured samples that no other beats."""
        rows = reduce(np.intersect1d, (records.column(response)[0] for response in responses))
        for part in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
            allowed = part[goal.allows(own_recipes(store, part))] if goal.features else part
            self.add_measured(store.inputs.labels(responses, allowed))

    def in_full(self) -> "Improvement":
        """With the objectives' whole spread: what is to be expected of a pick."""
        full = copy(self)
        full._optimism = 1.0
        return full

    def add_measured(self, labels: Labels) -> None:
        """``labels`` are (responses, samples). Only a sample that is known to meet the conditions counts."""
        met = labels.measured.all(axis=0)
        for term in self._goal.condition.terms:
            met &= surely_holds(term, labels[self._places[term.response]])
        self._front = _pareto_front(
            np.vstack([self._front, self._scaled(labels.stated.T[met, :, None])[..., 0]])
        )
        self.best = self._scalarised(self._front[..., None]).max(axis=0, initial=0)
        """For each draw, the utility of the best measured sample."""

    def utilities(self, outcomes: Floats, scores: Floats) -> Floats:
        """(samples, draws), at normal scores of shape (samples or 1, responses, draws)."""
        scaled, met = self._drawn(outcomes, scores)
        return met * self._scalarised(scaled)

    def alone(self, outcomes: Floats) -> Floats:
        """(2, samples): each one's mean improvement, and its mean utility."""
        found = np.empty((2, len(outcomes)))
        for start in range(0, len(outcomes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            utilities = self.utilities(outcomes[rows], self.scores[None])
            found[:, rows] = np.maximum(utilities - self.best, 0).mean(axis=1), utilities.mean(axis=1)
        return found

    def chance(self, outcomes: Floats) -> float:
        """That one sample meets the conditions, and that no measured one is as good in every objective."""
        scaled, met = self._drawn(outcomes[None], self.scores[None])
        return float((met[0] & (scaled > self._front[..., None]).any(axis=1).all(axis=0)).mean())

    def _drawn(self, outcomes: Floats, scores: Floats) -> tuple[Floats, Mask]:
        places = np.minimum((ndtr(scores) * _OUTCOMES).astype(int), _OUTCOMES - 1)
        values = np.take_along_axis(outcomes, places, axis=2)
        met = np.ones((len(outcomes), _DRAWS), bool)
        for term in self._goal.condition.terms:
            met &= term.holds(values[:, self._places[term.response]])
        means = outcomes.mean(axis=2, keepdims=True)
        return self._scaled(means + self._optimism * (values - means)), met

    def _scaled(self, values: Floats) -> Floats:
        """The objectives, from 0 at the worst measured value to 1 at the best."""
        return (self._signs * values[:, : len(self._signs)] - self._worst) / self._ranges

    def _scalarised(self, scaled: Floats) -> Floats:
        return np.maximum((scaled / self._directions).min(axis=1), 0) ** len(self._signs)


def _pareto_front(points: Floats) -> Floats:
    front = []
    while len(points):
        front.append(points[points.sum(axis=1).argmax()])
        points = points[(points > front[-1]).any(axis=1)]
    return np.reshape(front, (-1, points.shape[1]))


def surely_holds(term: Term, labels: Labels) -> Mask:
    """Where a limit leaves it open, measuring again would only give the same limit."""
    low, high = np.nextafter(labels.lower, labels.upper), np.nextafter(labels.upper, labels.lower)
    return term.holds(low) & term.holds(high)
