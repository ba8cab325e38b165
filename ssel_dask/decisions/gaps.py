"""Which cells to measure within a budget, so as to know all the gaps best."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.candidates import CandidateRows
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.prices import Budget, per_price
from ssel_dask.decisions.totals import exact_totals, with_last_parts


class Suggestion(NamedTuple):
    key: str
    response: int
    gain: float


def for_least_error(
    errors: FillErrors, chunks: Iterable[CandidateRows], prices: Floats, budget: Budget
) -> Iterator[Suggestion]:
    """Greedily, by the fall in the gaps' squared errors, each over that of guessing its response's mean.

    A measurement changes only its own sample's fills, so each sample waits in a queue with its best pick.
    """
    prices, totals = prices[errors.responses], exact_totals(errors.store, errors.responses)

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
            sample.measured[:] = with_last_parts(sample.measured, sample.totals)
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


def _samples(errors: FillErrors, chunk: CandidateRows, totals: list[Ints]) -> Iterator[_Sample]:
    forecast, responses = chunk.forecast, errors.responses
    labels = forecast.rows.labels(responses).T
    measured, censored, deviations = labels.measured, labels.censored, np.zeros(labels.shape)
    for place in np.flatnonzero(~measured.all(axis=0)):
        deviations[:, place] = forecast.prediction(int(responses[place])).distribution.deviation()
    for row in chunk.rows[~measured[chunk.rows].all(axis=1)]:
        exact = [parts for parts in totals if not censored[row, parts].any()]
        squares, known = np.square(deviations[row] / errors.mean_rmse), with_last_parts(measured[row], exact)
        if forecast.question.fill and known.any():
            squares /= errors.left(Conditioned(errors.dependence, known).variances)
        yield _Sample(chunk.keys[row], known, squares, exact)
