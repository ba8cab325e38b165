"""Which responses to measure routinely, so that fill can supply the rest."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.conditioning import Conditioned
from ssel_dask.decisions.prices import per_price
from ssel_dask.frames import frame
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.stack.distribution import Dependence
from ssel_dask.stack.scores import out_of_fold_mean
from ssel_dask.store import Store

COLUMNS = (("response", str), ("cost", float), ("rrmse_left", float))

_SHORTLIST = 32


def panel_table(store: Store, prices: Floats | None = None, most: int | None = None) -> pd.DataFrame:
    """The fitted responses, best first. ``prices`` has one for each of the run's responses."""
    inputs, fitted = store.inputs, np.array(store.fitted)
    prices = np.ones(len(fitted)) if prices is None else prices[fitted]
    whole = store.derived(Calibrations).dependence
    dependence = Dependence(whole.loadings[fitted], whole.noise[fitted])
    values = np.where(inputs.training, inputs.values(fitted), np.nan)
    guessed = np.array([out_of_fold_mean(line, inputs.folds) for line in values])
    squares = [
        np.nanmean((values - each) ** 2, axis=1) for each in (store.stitched_predictions(fitted), guessed)
    ]
    order, left = choose(dependence, np.sqrt(squares[0] / squares[1]), prices, most)
    return frame(COLUMNS, [(np.array(inputs.responses, object)[fitted[order]], prices[order], left)])


def choose(dependence: Dependence, rrmse: Floats, prices: Floats, most: int | None) -> tuple[Ints, Floats]:
    """Greedily, by the fall in the mean error for the price."""
    sample, order, left = Conditioned(dependence, np.zeros(len(rrmse), bool)), [], []
    for _ in range(len(rrmse))[:most]:
        deviations, waiting = np.sqrt(sample.variances()), np.flatnonzero(~sample.measured)
        # The slope of the square root makes a shortlist. It counts only half of a response's own error.
        rough = per_price(sample.gains(rrmse / deviations) + rrmse * deviations, prices)
        shortlist = waiting[np.argsort(-rough[waiting], kind="stable")[:_SHORTLIST]]
        after = np.sqrt(sample.left_after(shortlist)) @ rrmse
        best = per_price(deviations[waiting] @ rrmse[waiting] - after, prices[shortlist]).argmax()
        sample.measure(shortlist[best])
        order.append(shortlist[best])
        left.append(after[best] / len(rrmse))
    return np.array(order, int), np.array(left)
