"""Each candidate on its own: what it would cost to settle, and what it might bring."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.campaign.improvement import Improvement, outcomes_of, surely_holds
from ssel_dask.decisions.campaign.similarity import Geometry
from ssel_dask.decisions.candidates import CandidateRows
from ssel_dask.decisions.prices import per_price
from ssel_dask.decisions.recipes import side_by_side
from ssel_dask.decisions.totals import exact_totals
from ssel_dask.labels import Labels
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Condition

_SETTLED = 1e-9
"""Far below any chance that a distribution's tail gives."""
_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class Candidate:
    key: str
    recipe: dict[str, Any]
    needed: Ints
    """The responses to measure. First comes the cheapest way to rule it out."""
    price: float
    shown: dict[int, Floats]
    """For each of those, the prediction and its interval."""
    reason: str
    """Why it is extrapolating, or ""."""
    chance: float
    """Of meeting the conditions."""
    improvement: float
    """Expected, over the best measured sample."""
    utility: float
    """Its expected scaled objective, or without an objective its chance."""
    outcomes: Floats
    point: Floats
    exists: bool
    """It has measured values, so it is a sample in its own right and not just a recipe."""

    @property
    def rank(self) -> float:
        return -float(per_price(acquisition_value(self.improvement, self.utility), np.array(self.price)))


def acquisition_value(improvement: Any, utility: Any) -> Any:
    """Utility breaks ties, as when there is no objective or no candidate can improve."""
    return improvement + _TIE_BREAK * utility


def best_candidates(
    chunk: CandidateRows,
    goal: Goal,
    prices: Floats,
    improvement: Improvement | None,
    geometry: Geometry,
    most: int,
) -> Iterator[Candidate]:
    """Of ``chunk.rows``, those that are neither settled nor hopeless."""
    forecast, responses = chunk.forecast, goal.responses
    chances = forecast.chance(goal.condition) if goal.condition.terms else np.ones(forecast.rows.count)
    missing, failing = _open_cells(forecast, goal)
    rows = chunk.rows[((chances > _SETTLED) & missing.any(axis=1))[chunk.rows]]
    outcomes, gains, utilities = np.empty((len(rows), 0)), np.zeros(len(rows)), chances[rows]
    if improvement:
        outcomes = outcomes_of(forecast, responses, rows)
        gains, expected = improvement.alone(outcomes)
        utilities = expected + _TIE_BREAK * utilities
    ratios = per_price(acquisition_value(gains, utilities), missing[rows] @ prices[responses])
    kept = np.sort(np.argsort(-ratios, kind="stable")[: min(most, np.isfinite(ratios).sum())])
    if not len(kept):
        return

    shown = {response: forecast.response_columns(response)[:3].T for response in responses.tolist()}
    order = np.argsort(-per_price(failing, prices[responses]), axis=1, kind="stable")
    totals, reasons = list(_totals(forecast)), forecast.reasons
    points = geometry.space.points(
        side_by_side(((e.rows, e.features[:]) for e in forecast.rows.datasets), len(chances))
    )
    recipes = chunk.recipes.iloc[rows[kept]].to_dict("index")
    for place, row in zip(kept, rows[kept].tolist(), strict=True):
        needed = responses[order[row][missing[row, order[row]]]]
        for parts, exact in totals:
            bought = needed[np.isin(needed, parts)]
            if len(bought) > 1 and np.isin(parts[~exact[:, row]], bought).all():
                needed = needed[needed != bought[-1]]
        yield Candidate(
            key=chunk.keys[row],
            recipe=recipes[row],
            needed=needed,
            price=float(prices[needed].sum()),
            shown={response: shown[response][row].copy() for response in needed.tolist()},
            reason=reasons[row],
            chance=float(chances[row]),
            improvement=float(gains[place]),
            utility=float(utilities[place]),
            outcomes=outcomes[place].copy(),
            point=points[row].copy(),
            exists=bool(chunk.exists[row]),
        )


def _open_cells(forecast: Forecast, goal: Goal) -> tuple[Mask, Floats]:
    """(rows, responses): the cells that are still to be measured, and their chances to fail the goal."""
    labels = forecast.rows.labels(goal.responses)
    missing, failing = ~labels.measured, np.zeros(labels.shape)
    hopeful, fitted = np.ones(forecast.rows.count, bool), forecast.rows.store.fitted
    for place, response in enumerate(goal.responses.tolist()):
        if terms := tuple(term for term in goal.condition.terms if term.response == response):
            failing[place] = 1 - forecast.chance(Condition(goal.text, terms))
        for term in terms:
            hopeful &= missing[place] | surely_holds(term, labels[place])
        # A bound can settle a condition on what was never measured, and so can the row's other values.
        # A recipe that is sure to meet it still has to be made.
        if place >= len(goal.objectives):
            bounds = Labels(*np.array(forecast.inputs.shown_bounds(response))[:, None])
            is_bounded = all(surely_holds(term, bounds)[0] for term in terms)
            can_settle = (forecast.rows.records.row_counts > 0) | is_bounded | (response not in fitted)
            missing[place] &= (failing[place] > _SETTLED) | ~can_settle
    return (missing & hopeful).T, failing.T


def _totals(forecast: Forecast) -> Iterator[tuple[Ints, Mask]]:
    """Each exact total's parts, and where each is known exactly."""
    fitted = np.array(forecast.rows.store.fitted)
    for places in exact_totals(forecast.rows.store, fitted):
        labels = forecast.rows.labels(fitted[places])
        yield fitted[places], labels.lower == labels.upper
