"""From candidates, given or drawn, to a batch."""

import heapq
from collections.abc import Callable, Iterable

import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.decisions.campaign.acquisition import Candidate, best_candidates
from ssel_dask.decisions.campaign.batch import Batch, choose
from ssel_dask.decisions.campaign.design import DesignSpace
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.campaign.improvement import Improvement
from ssel_dask.decisions.campaign.similarity import Geometry
from ssel_dask.decisions.candidates import CandidateRows
from ssel_dask.decisions.prices import Budget
from ssel_dask.store import Store

_SPARE_CANDIDATES = 2_000
"""Kept beside as many as the budget could buy, so that there are others to turn to than near-copies."""
_STEPS = (0.3, 0.15, 0.05)
"""Of each round of local search, as a share of a feature's range."""
_LEADERS = 8


class CandidateSearch:
    """Is shown the candidates a chunk at a time, and keeps the best in bounded memory."""

    def __init__(self, store: Store, goal: Goal, prices: Floats, budget: Budget, trust: bool) -> None:
        self._goal, self._prices, self._budget = goal, prices, budget
        self._improvement = Improvement(store, goal, trust) if goal.objectives else None
        self._geometry = Geometry(store, goal.responses)
        self._most_picks = budget.most_measurements(prices[goal.responses])
        self._best: list[Candidate] = []
        self.allowed = 0
        """How many candidates met the conditions on features."""
        self.excluded = 0
        self.made = 0
        """How many of the allowed ones were recipes that the run already has results for."""

    def consider(self, chunks: Iterable[CandidateRows]) -> None:
        goal, most = self._goal, self._most_picks + _SPARE_CANDIDATES
        for chunk in chunks:
            rows = chunk.rows[goal.allows(chunk.recipes)[chunk.rows]]
            settled = chunk.forecast.rows.labels(goal.responses).measured[:, rows].all(axis=0)
            self.allowed += len(rows)
            self.excluded += len(chunk.rows) - len(rows)
            self.made += int((settled & ~chunk.exists[rows]).sum())
            if self._improvement:
                self._improvement.add_measured(chunk.forecast, rows[chunk.exists[rows]])
            if not settled.all():
                chunk = chunk._replace(rows=rows[~settled])
                found = best_candidates(chunk, goal, self._prices, self._improvement, self._geometry, most)
                self._best = heapq.nsmallest(most, [*self._best, *found], key=lambda each: each.rank)

    def explore(self, design: DesignSpace, read: Callable[[pd.DataFrame], Iterable[CandidateRows]]) -> None:
        """Fill the design's space evenly, and then search ever closer around the best so far."""
        self.consider(read(design.spread(self._most_picks)))
        for step in _STEPS:
            leaders = [*(each for each, _ in self.batch()), *self._best[:_LEADERS]]
            if len(recipes := design.around([each.key for each in leaders], step)):
                self.consider(read(recipes))

    def batch(self) -> Batch:
        return choose(self._best, self._improvement, self._geometry, self._budget)
