"""Which responses to measure routinely, so that fill can supply the rest. Greedy forward selection."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.prices import Budget
from ssel_dask.decisions.totals import exact_totals, with_last_parts
from ssel_dask.frames import frame
from ssel_dask.store import Store

COLUMNS = (("response", str), ("cost", float), ("rrmse_left", float))

_MOST_OF_THE_HELP = 0.8
_FEWEST_STEPS = 8


class PanelStep(NamedTuple):
    """One more response is measured. Errors are RMSE over that of guessing the mean."""

    response: int
    cost: float
    others: int
    """How many responses are still not measured."""
    error: float
    """Their mean error, with fill."""
    unaided: float
    """Their mean error from the features alone."""


def panel_steps(store: Store, prices: Floats | None = None, budget: float = math.inf) -> Iterator[PanelStep]:
    """The responses that have a model, each taking most off the summed error for its price.

    ``prices`` has one for each of the run's responses. The last part of an exact total is never a step.
    """
    errors = store.derived(FillErrors)
    prices = np.ones(len(errors.responses)) if prices is None else prices[errors.responses]
    totals, remaining = exact_totals(store, errors.responses), Budget(budget)
    measured = np.zeros(len(prices), bool)

    def loss(variances: Floats) -> Floats:
        return errors.rrmse * np.sqrt(errors.left(variances))

    known, given = measured, Conditioned(errors.dependence, measured)
    while (allowed := remaining.affords(prices) & ~known).any():
        pick, _ = given.best(loss, prices, allowed)
        measured[pick] = True
        remaining.spend(prices[pick])
        known = with_last_parts(measured, totals)
        given, others = Conditioned(errors.dependence, known), int((~measured).sum())
        sums = np.array([loss(given.variances)[~known].sum(), errors.rrmse[~measured].sum()])
        yield PanelStep(int(errors.responses[pick]), prices[pick], others, *(sums / max(others, 1)).tolist())


def recommended(steps: Iterable[PanelStep]) -> list[PanelStep]:
    """The first steps, up to where fill gives most of the help that it ever gives.

    Its help rises and then falls, as fewer responses are left. So the steps are read only well past its peak.
    """
    read: list[PanelStep] = []
    helped: list[float] = []
    for step in steps:
        read.append(step)
        helped.append(round(max(step.unaided - step.error, 0) * step.others, 6))
        if len(read) > 2 * np.argmax(helped) + _FEWEST_STEPS:
            break
    enough = np.array(helped) >= _MOST_OF_THE_HELP * max(helped, default=0)
    return read[: enough.argmax() + 1] if read else []


def steps_table(store: Store, steps: Iterable[PanelStep]) -> pd.DataFrame:
    """Its error is the mean over all fitted responses, of which a measured one has none."""
    names, count = store.inputs.responses, len(store.fitted)
    return frame(COLUMNS, [(names[s.response], s.cost, s.error * s.others / count) for s in steps])
