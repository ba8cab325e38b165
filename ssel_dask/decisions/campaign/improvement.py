"""How much a sample would improve on those that are measured, by quasi-Monte Carlo.

With one objective it is expected improvement. With several it is expected hypervolume improvement: the
hypervolume is the mean over random directions of the best scalarised value (Golovin and Zhang, 2020), so each
draw has a direction of its own. A draw that fails the goal's conditions improves nothing.
"""

import math
from copy import copy
from functools import reduce

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.candidates import own_forecasts
from ssel_dask.decisions.recipes import own_recipes
from ssel_dask.decisions.stated_errors import added_noise
from ssel_dask.labels import Labels
from ssel_dask.predict.chances import error_correlation
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.imputations import normal_posterior
from ssel_dask.predict.question import Term
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store

_DRAWS, _OUTCOMES = 1_024, 256
_OUTCOME_SCORES = ndtri((np.arange(_OUTCOMES) + 0.5) / _OUTCOMES)[None]
"""A sample's outcomes are its distribution's values at these equally likely normal scores."""
_OPTIMISM = 0.25
"""The share of an objective's spread that counts when choosing. Much of it is noise and misfit, and chasing
that wastes a short campaign: mostly greedy search does better (De Ath et al., 2021)."""
_ROWS_AT_ONCE = 256


class Improvement:
    """Arrays of outcomes are (samples, the goal's responses, outcomes)."""

    def __init__(self, store: Store, goal: Goal, trust: bool = False) -> None:
        self._optimism = _OPTIMISM
        self._goal, responses, count = goal, goal.responses, len(goal.objectives)
        self._places = {response: place for place, response in enumerate(responses.tolist())}
        points = scipy.stats.qmc.Sobol(len(responses) + count, seed=0).random(_DRAWS).T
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

        self._random = np.random.default_rng(0)
        self._front = np.empty((0, count, 1))
        """(samples, objectives, 1 or draws): the measured samples that no other beats, scaled."""
        self.best = np.zeros(_DRAWS)
        """For each draw, the utility of the best measured sample."""
        rows = reduce(np.intersect1d, (records.column(response)[0] for response in responses))
        for part, forecast in own_forecasts(store, rows, trust):
            allowed = goal.allows(own_recipes(store, part)) if goal.features else np.ones(len(part), bool)
            self.add_measured(forecast, np.flatnonzero(allowed))

    def in_full(self) -> "Improvement":
        """With the objectives' whole spread: what is to be expected of a pick."""
        full = copy(self)
        full._optimism = 1.0
        return full

    def add_measured(self, forecast: Forecast, rows: Ints) -> None:
        """Only a sample that is known to meet the conditions counts.

        An objective that is a limit may lie anywhere beyond it, and a rough one may be a lucky reading. So
        each draw has a value of its own for such a sample, as in noisy expected improvement.
        """
        objectives = self._goal.responses[: len(self._signs)]
        labels = forecast.rows.labels(self._goal.responses)[:, rows]
        met = labels.measured.all(axis=0)
        for term in self._goal.condition.terms:
            met &= surely_holds(term, labels[self._places[term.response]])
        inexact = labels.censored if labels.variance is None else labels.censored | (labels.variance > 0)
        inexact = inexact[: len(objectives)].any(axis=0)
        self.add_values(labels.stated.T[met & ~inexact, :, None])
        if (met & inexact).any():
            outcomes = _measured_outcomes(forecast, objectives, rows[met & inexact])
            for part in np.split(outcomes, range(_ROWS_AT_ONCE, len(outcomes), _ROWS_AT_ONCE)):
                self.add_values(self._random.permuted(part.repeat(_DRAWS // _OUTCOMES, axis=2), axis=2))

    def add_values(self, values: Floats) -> None:
        """Of measured samples, as (samples, the goal's responses, 1 or draws)."""
        both = self._front, _pareto_fronts(self._scaled(values))
        draws = max(each.shape[2] for each in both)
        self._front = _pareto_fronts(
            np.vstack([each.repeat(draws // each.shape[2], axis=2) for each in both])
        )
        self.best = self._scalarised(self._front).max(axis=0, initial=0)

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
        return float((met[0] & (scaled > self._front).any(axis=1).all(axis=0)).mean())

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


def outcomes_of(forecast: Forecast, responses: Ints, rows: Ints) -> Floats:
    """A response without a distribution has its one value."""
    lines = []
    for found in map(forecast.prediction, responses.tolist()):
        outcomes = found.distribution[rows].at_scores(_OUTCOME_SCORES)
        lines.append(np.where(np.isnan(outcomes), found.values[rows, None], outcomes))
    return np.stack(lines, axis=1)


def _measured_outcomes(forecast: Forecast, responses: Ints, rows: Ints) -> Floats:
    """A rough value and its prediction are combined by their precisions."""
    outcomes, labels = outcomes_of(forecast, responses, rows), forecast.rows.labels(responses)[:, rows]
    for place, response in enumerate(responses.tolist()):
        if labels.variance is None or not (model := forecast.models(response)).fitted:
            continue
        own, centres, expected = labels[place], model.values[rows], model.squared_errors[rows]
        noise = added_noise(forecast.rows.store, response, own, expected)
        rough = (noise > 0) & ~own.censored & np.isfinite(centres + expected)
        means, spreads = normal_posterior(centres[rough], expected[rough], own.stated[rough], noise[rough])
        outcomes[rough, place] = means[:, None] + spreads[:, None] * _OUTCOME_SCORES
    return outcomes


def _pareto_fronts(points: Floats) -> Floats:
    """Of each draw of (samples, objectives, draws). A shorter front is padded with the first sample."""
    front, left, draws = [], np.ones(points.shape[::2], bool), np.arange(points.shape[2])
    while left.any():
        front.append(points[np.where(left, points.sum(axis=1), -np.inf).argmax(axis=0), :, draws].T)
        left &= (points > front[-1]).any(axis=1)
    return np.reshape(front, (-1, *points.shape[1:]))


def surely_holds(term: Term, labels: Labels) -> Mask:
    """Where a limit leaves it open, measuring again would only give the same limit."""
    low, high = np.nextafter(labels.lower, labels.upper), np.nextafter(labels.upper, labels.lower)
    return term.holds(low) & term.holds(high)
