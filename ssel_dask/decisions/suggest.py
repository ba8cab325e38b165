"""Which cells to measure within a budget: to know all the gaps best, or to find samples that meet a goal."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.prices import Budget, per_price
from ssel_dask.labels import Labels
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Condition, Question, Term
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store

_SETTLED = 1e-9
"""Far below any chance that a distribution's tail gives."""
_EXACT = 0.01
"""A total whose measured sums lie within this share of it."""


class Candidates(NamedTuple):
    """Some samples. Their forecast passes every measured value through."""

    keys: Sequence[str]
    forecast: Forecast
    rows: Ints
    """Those that may be suggested."""


class Suggestion(NamedTuple):
    key: str
    response: int
    gain: float
    chance: float = np.nan


class _AsMeasured(OwnRows):
    def labels(self, responses: Ints) -> Labels:
        """Also those of prediction rows that the run only predicts: nobody should pay for them again."""
        return self.store.inputs.labels(responses)


def own_candidates(store: Store) -> Candidates:
    """A prediction row with a training row's key is that sample again."""
    inputs = store.inputs
    distinct = inputs.training | (inputs.companion_rows == np.arange(inputs.rows))
    forecast = Forecast(store.derived(_AsMeasured), Question(fill=store.settings.fill))
    return Candidates(inputs.keys.tolist(), forecast, np.flatnonzero(distinct))


def for_least_error(
    errors: FillErrors, chunks: Iterable[Candidates], prices: Floats, budget: Budget
) -> Iterator[Suggestion]:
    """Greedily, by the fall in the gaps' squared errors, each over that of guessing its response's mean.

    A measurement changes only its own sample's fills, so each sample waits in a queue with its best pick.
    """
    prices, totals = prices[errors.responses], _exact_totals(errors.store, errors.responses)

    def picks(place: int, sample: _Sample) -> Iterator[_Pick]:
        if (allowed := budget.affords(prices) & ~sample.measured & ~np.isnan(sample.errors)).any():
            scale = np.nan_to_num(sample.errors)
            response, gain = Conditioned(errors.dependence, sample.measured).best(
                lambda variances: scale * errors.left(variances), prices, allowed
            )
            yield _Pick(-float(per_price(gain, prices[response])), place, response, gain, sample)

    samples = (sample for chunk in chunks for sample in _samples(errors, chunk, totals))
    first_picks = (pick for place, sample in enumerate(samples) for pick in picks(place, sample))
    # One more, so that a budget that buys nothing still has the table read and checked.
    queue = heapq.nsmallest(budget.most_measurements(prices) + 1, first_picks)
    while queue:
        _, place, response, gain, sample = heapq.heappop(queue)
        if budget.affords(prices[response]):
            budget.spend(prices[response])
            sample.measured[response] = True
            sample.measured[:] = _known(sample.measured, sample.totals)
            yield Suggestion(sample.key, int(errors.responses[response]), gain)
        for pick in picks(place, sample):
            heapq.heappush(queue, pick)


@dataclass(frozen=True)
class _Sample:
    key: str
    measured: Mask
    errors: Floats
    """The relative squared errors to expect if nothing were measured. NaN without a prediction."""
    totals: list[Ints]
    """Those of which its last part follows from the others."""


class _Pick(NamedTuple):
    rank: float
    place: int
    response: int
    gain: float
    sample: _Sample


def _exact_totals(store: Store, responses: Ints) -> list[Ints]:
    """The places among ``responses`` of each total's parts, if all the others leave no doubt of the last."""
    places = {store.inputs.responses[response]: place for place, response in enumerate(responses)}
    return [
        np.array([places[part] for part in total.parts])
        for total in store.settings.totals
        if places.keys() >= set(total.parts) and total.spread <= _EXACT * abs(total.whole)
    ]


def _known(measured: Mask, totals: list[Ints]) -> Mask:
    known = measured.copy()
    for parts in totals:
        known[parts] |= np.count_nonzero(~measured[parts]) == 1
    return known


def _samples(errors: FillErrors, chunk: Candidates, totals: list[Ints]) -> Iterator[_Sample]:
    forecast, responses = chunk.forecast, errors.responses
    labels = Labels.concatenated([forecast.rows.labels(response[None]) for response in responses]).T
    measured, censored, deviations = labels.measured, labels.censored, np.zeros(labels.shape)
    for place in np.flatnonzero(~measured.all(axis=0)):
        deviations[:, place] = forecast.prediction(int(responses[place])).distribution.deviation()
    for row in chunk.rows[~measured[chunk.rows].all(axis=1)]:
        exact = [parts for parts in totals if not censored[row, parts].any()]
        squares, known = np.square(deviations[row] / errors.mean_rmse), _known(measured[row], exact)
        if forecast.question.fill and known.any():
            squares /= errors.left(Conditioned(errors.dependence, known).variances)
        yield _Sample(chunk.keys[row], known, squares, exact)


def for_goal(
    goal: Condition, chunks: Iterable[Candidates], prices: Floats, budget: Budget
) -> Iterator[Suggestion]:
    """The likeliest samples, each with all that settles it or not at all. Its cells share its chance."""
    responses = np.array(list(dict.fromkeys(term.response for term in goal.terms)))
    found = (sample for chunk in chunks for sample in _unsettled(goal, responses, chunk, prices))
    for key, chance, needed in sorted(found, key=lambda sample: -sample[1]):
        if budget.affords(price := prices[needed].sum()):
            budget.spend(price)
            yield from (Suggestion(key, int(each), chance / len(needed), chance) for each in needed)


def _unsettled(
    goal: Condition, responses: Ints, chunk: Candidates, prices: Floats
) -> Iterator[tuple[str, float, Ints]]:
    """Each sample's key, chance and missing responses. First comes the cheapest way to rule it out."""
    forecast, labels = chunk.forecast, chunk.forecast.rows.labels(responses)
    chances, missing = forecast.chance(goal), ~labels.measured
    hopeful = chances > _SETTLED
    failing = np.empty(missing.shape)
    for place, response in enumerate(responses):
        terms = tuple(term for term in goal.terms if term.response == response)
        failing[place] = 1 - forecast.chance(Condition(goal.text, terms))
        for term in terms:
            hopeful &= missing[place] | _surely_holds(term, labels[place])
    # A total, or a bound, can settle what was never measured.
    missing &= failing > _SETTLED
    hopeful &= missing.any(axis=0)
    fitted = np.array(forecast.rows.store.fitted)
    totals = [
        (parts, (own := forecast.rows.labels(parts)).lower == own.upper)
        for parts in (fitted[places] for places in _exact_totals(forecast.rows.store, fitted))
    ]
    order = np.argsort(-per_price(failing.T, prices[responses]), axis=1, kind="stable")
    for row in chunk.rows[hopeful[chunk.rows]]:
        needed = responses[order[row][missing[order[row], row]]]
        for parts, exact in totals:
            bought = needed[np.isin(needed, parts)]
            # The last part follows from the others.
            if len(bought) > 1 and np.isin(parts[~exact[:, row]], bought).all():
                needed = needed[needed != bought[-1]]
        yield chunk.keys[row], float(chances[row]), needed


def _surely_holds(term: Term, labels: Labels) -> Mask:
    """Where a limit leaves it open, measuring again would only give the same limit."""
    low, high = np.nextafter(labels.lower, labels.upper), np.nextafter(labels.upper, labels.lower)
    return term.holds(low) & term.holds(high)
