"""Which responses to measure routinely, so that fill can supply the rest."""

import math

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.prices import Budget
from ssel_dask.frames import Part, frame
from ssel_dask.store import Store

COLUMNS = (("response", str), ("cost", float), ("rrmse_left", float))

_MOST_OF_THE_HELP = 0.8


def panel_table(
    store: Store, prices: Floats | None = None, most: int | None = None, budget: float = math.inf
) -> pd.DataFrame:
    """The responses that have a model, each taking most off the mean error for its price.

    ``prices`` has one for each of the run's responses. A measured response has no error.
    """
    errors = store.derived(FillErrors)
    prices = np.ones(len(errors.responses)) if prices is None else prices[errors.responses]
    measured, left, purse = np.zeros(len(prices), bool), errors.rrmse.mean(), Budget(budget)

    def loss(variances: Floats) -> Floats:
        return errors.rrmse * np.sqrt(errors.left(variances)) / len(prices)

    picks: list[Part] = []
    while len(picks) != most and (allowed := purse.affords(prices) & ~measured).any():
        pick, gain = Conditioned(errors.dependence, measured).best(loss, prices, allowed)
        measured[pick] = True
        purse.spend(prices[pick])
        left = 0 if measured.all() else max(left - gain, 0)
        picks.append((errors.names[pick], prices[pick], left))
    return frame(COLUMNS, picks)


def unaided(panel: pd.DataFrame, errors: FillErrors) -> Floats:
    """What ``rrmse_left`` would be without fill."""
    own = pd.Series(errors.rrmse, errors.names)[panel["response"]].to_numpy()
    return (errors.rrmse.sum() - own.cumsum()) / len(errors.rrmse)


def enough(panel: pd.DataFrame, errors: FillErrors) -> int:
    """How many to measure. The later ones tell little but their own values."""
    helped = (unaided(panel, errors) - panel["rrmse_left"].to_numpy()).round(6)
    return int((helped >= _MOST_OF_THE_HELP * helped.max()).argmax()) + 1
