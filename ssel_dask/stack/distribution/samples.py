"""What a finite sample of rows can tell: its quantiles, its worth in independent rows, and its folds."""

import numpy as np
from scipy.special import logit, stdtrit

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.distribution.quantiles import LEVELS, MEDIAN

# With two folds a rare value is too often missing from one. More than three change no score.
_FOLDS = 3
# Fewer leave Student's distribution without a mean.
_FEWEST_INDEPENDENT_ROWS = 3
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def weighted_quantiles(values: Floats, weights: Floats, levels: Floats = LEVELS) -> Floats:
    """(weightings, levels). The i-th of n values stands at i / (n + 1), the chance of a new one below it.

    Past the last value the tail is exponential.
    """
    order = np.argsort(values, kind="stable")
    values, shares = values[order], weights[:, order] / weights.sum(axis=1, keepdims=True)
    rows = np.maximum(1 / (shares**2).sum(axis=1, keepdims=True), 2)
    places = (shares.cumsum(axis=1) - shares / 2) * rows + 0.5
    wanted = np.minimum(np.maximum(levels * (rows + 1), 1), rows)
    seen = np.array([np.interp(at, known, values) for at, known in zip(wanted, places, strict=True)])
    return stretched(seen, np.maximum(np.abs(logit(levels)) / np.log(rows), 1))


def stretched(quantiles: Floats, factors: Floats) -> Floats:
    median = quantiles[:, MEDIAN, None]
    return median + (quantiles - median) * factors


def independent_rows(residuals: Floats, groups: Ints) -> float:
    """How many rows these are worth, when those of a group err in one direction or by like amounts."""
    signed = ranks(residuals)
    scores = signed, np.abs(signed) - np.abs(signed).mean()
    together = max(np.square(np.bincount(groups, score)).sum() / (score @ score or 1) for score in scores)
    return max(len(groups) / max(together, 1), _FEWEST_INDEPENDENT_ROWS)


def allowance(independent: float, rows: int) -> Floats:
    """At each level, how much wider Student's prediction interval is for independent rows than for all."""
    # Past 1% the tails are already exponential, and Student's would be absurd for a few groups.
    levels = 0.5 + np.abs(LEVELS - 0.5).clip(0.1, 0.49)
    few, many = (
        stdtrit(n - 1, levels) * np.sqrt((n + 1) / (n - 1)) for n in (independent, max(rows, independent))
    )
    return few / many


def deal_folds(values: Floats, groups: Ints) -> list[Mask]:
    """Whole groups, dealt out in the order of their mean values. A lone group is dealt out by rows."""
    if not groups.any():
        groups = np.arange(len(groups))
    order = np.argsort(np.bincount(groups, values) / np.bincount(groups), kind="stable")
    dealt = np.argsort(order)[groups] % _FOLDS
    return [dealt == fold for fold in range(dealt.max() + 1)]


def evenly_spread(*keys: Floats) -> Floats:
    """In place of random draws from 0 to 1: rows that are alike in the keys get numbers far apart."""
    places = np.empty(len(keys[0]))
    places[np.lexsort(keys[::-1])] = (0.5 + _GOLDEN_RATIO * np.arange(len(places))) % 1
    return places


def ranks(values: Floats) -> Floats:
    """From -0.5 to 0.5. Ties share theirs."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[which] / len(values) - 0.5
