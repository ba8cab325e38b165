"""A batch, chosen greedily: each pick by what it adds to the earlier ones, for its price.

With objectives that is the batch's expected improvement under a Gaussian copula (Wilson, Hutter and
Deisenroth, 2018). Without, it is the chance to meet the goal. Either is penalised near an earlier pick by
the share of error variance that they have in common: a copy can only win by the luck of its measurement.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.campaign.acquisition import Candidate, acquisition_value
from ssel_dask.decisions.campaign.improvement import Improvement
from ssel_dask.decisions.campaign.similarity import Geometry, Similarity
from ssel_dask.decisions.prices import Budget, per_price

_MOST_JOINT = 400
"""Later picks are compared with only these, so that time stays linear in a very large batch."""
_REFRESHED_AT_ONCE = 32
_COPY = 0.1
"""A candidate with less of its error variance its own is a copy, and improves on nothing."""

Batch = list[tuple[Candidate, float]]
"""Each pick, and its gain: its chance to meet the goal, or with objectives the improvement that it adds."""


def choose(
    candidates: Sequence[Candidate], improvement: Improvement | None, geometry: Geometry, budget: Budget
) -> Batch:
    """Cheap picks can crowd out one that gains more, so a choice that ignores prices competes."""
    if not candidates:
        return []
    prices, points = (
        np.array([each.price for each in candidates]),
        np.array([each.point for each in candidates]),
    )
    similarity = Similarity(geometry, points, np.array([each.exists for each in candidates]))
    budget.affords(prices)  # Notes whether it fell short.
    divisors = [prices, np.ones(len(candidates))] if np.ptp(prices) else [prices]
    tried = [
        _Greedy(candidates, improvement, similarity).batch(prices, each, copy(budget)) for each in divisors
    ]
    picks = max(tried, key=lambda each: each[1])[0]
    if not improvement:
        return [(candidates[pick], candidates[pick].chance) for pick in picks]
    full = improvement.in_full()
    gains = _Greedy(candidates, full, similarity).gains(picks) * full.unit
    return [
        (replace(candidates[pick], chance=full.chance(candidates[pick].outcomes)), gain)
        for pick, gain in zip(picks, gains, strict=True)
    ]


class _Greedy:
    def __init__(
        self, candidates: Sequence[Candidate], improvement: Improvement | None, similarity: Similarity
    ) -> None:
        self._improvement, self._similarity = improvement, similarity
        self._utilities, self._novelty = np.array([each.utility for each in candidates]), similarity.novelty
        self._gains, self._stale = (
            np.array([each.improvement for each in candidates]),
            np.ones(len(candidates), bool),
        )
        if improvement:
            self._outcomes, self._best = np.array([each.outcomes for each in candidates]), improvement.best
            # Each sample's scores are these loadings on the picks' shocks, plus a shock of its own.
            self._loadings = np.empty((len(candidates), 0))
            self._shocks = np.empty((0, *improvement.scores.shape))
            self._random = np.random.default_rng(0)

    def batch(self, prices: Floats, divisors: Floats, budget: Budget) -> tuple[list[int], float]:
        """The picks, and the sum of their acquisition values."""
        picks: list[int] = []
        waiting, total = np.ones(len(prices), bool), 0.0
        while len(allowed := np.flatnonzero(waiting & budget.affords(prices))):
            values = acquisition_value(self._gains * (self._novelty > _COPY), self._utilities) * self._novelty
            order = allowed[np.argsort(-per_price(values, divisors)[allowed], kind="stable")]
            is_joint = len(picks) < _MOST_JOINT
            # Gains only fall as the batch grows, so an old one is a bound: lazy evaluation (Minoux, 1978).
            if self._improvement and self._stale[order[0]] and is_joint:
                self._refresh(self._improvement, order[self._stale[order]][:_REFRESHED_AT_ONCE])
                continue
            for pick in order[:1] if is_joint else order:
                if budget.affords(prices[pick]):
                    budget.spend(prices[pick])
                    picks.append(pick)
                    waiting[pick], total = False, total + values[pick]
            if is_joint:
                self._add(int(order[0]))
        return picks, total

    def gains(self, picks: list[int]) -> Floats:
        """What each of these adds to the earlier ones."""
        assert self._improvement
        for place, pick in enumerate(picks):
            self._refresh(self._improvement, np.array([pick]))
            if place < _MOST_JOINT:
                self._add(pick)
        return self._gains[picks]

    def _add(self, pick: int) -> None:
        correlations = self._similarity.correlations(pick)
        self._novelty = np.minimum(self._novelty, 1 - correlations**2)
        if not (improvement := self._improvement):
            return
        shock, only = self._random.permutation(improvement.scores, axis=1), np.array([pick])
        utilities = improvement.utilities(self._outcomes[only], self._scores(only, shock))
        self._best = np.maximum(self._best, utilities[0])
        # One more column of the correlations' Cholesky factor.
        own = self._own_deviations(np.arange(len(correlations)))
        column = (correlations - self._loadings @ self._loadings[pick]) / max(own[pick], 1e-3)
        self._loadings = np.column_stack([self._loadings, column.clip(-own, own)])
        self._shocks = np.concatenate([self._shocks, shock[None]])
        self._stale = self._gains > 0

    def _refresh(self, improvement: Improvement, samples: Ints) -> None:
        utilities = improvement.utilities(self._outcomes[samples], self._scores(samples, improvement.scores))
        self._gains[samples], self._stale[samples] = np.maximum(utilities - self._best, 0).mean(axis=1), False

    def _scores(self, samples: Ints, shock: Floats) -> Floats:
        shared = np.tensordot(self._loadings[samples], self._shocks, axes=1)
        return shared + self._own_deviations(samples)[:, None, None] * shock

    def _own_deviations(self, samples: Ints) -> Floats:
        return np.sqrt(np.maximum(1 - np.square(self._loadings[samples]).sum(axis=1), 0))
