"""Tests for a response with levels: of its counts, and of its Brier score (Spiegelhalter, 1986).

Normal scores say too little here. When a rare level vanishes, they hardly move.
"""

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import LevelDistribution

_TINY = 1e-12


def level_statistics(
    distribution: LevelDistribution, labels: Labels, shift: float, spread: float
) -> dict[str, Floats]:
    """For each test, each row's excess over what a tolerated run expects, and the moments of that.

    A tolerated run's normal scores are off by ``shift``, or nearer to the base rates' by ``spread``. The
    score is taken less that of the base rates, so that it tests what the counts do not. With more than two
    levels, the count is of ranks and the score is the ranked probability score.
    """
    count = len(distribution.numbers)
    through = distribution.probabilities.cumsum(axis=1)[:, :-1].clip(0, 1)
    base = distribution.base_rates.cumsum()[:-1].clip(_TINY, 1 - _TINY)
    ranks, cuts = np.arange(count) / (count - 1), ndtri(through)
    reached = np.arange(count)[:, None] <= np.arange(count - 1)
    scores = (np.square(through[:, None] - reached) - np.square(base - reached)).mean(axis=2)
    observed, found = distribution.within(labels).probabilities, {}
    for name, values, moved in [
        ("higher", ranks, cuts - shift),
        ("lower", 1 - ranks, cuts + shift),
        ("brier", scores, ndtri(base) + (cuts - ndtri(base)) / spread),
    ]:
        tolerated = np.diff(ndtr(moved), prepend=0, append=1)
        errors = values - (tolerated * values).sum(axis=1, keepdims=True)
        found[name] = (observed * errors).sum(axis=1)
        found[f"{name}_variance"] = (tolerated * errors**2).sum(axis=1)
        found[f"{name}_skew"] = (tolerated * errors**3).sum(axis=1)
    return found


def chance_of_excess(means: dict[str, Floats], test: str, new: Floats, old: Floats) -> Floats:
    """One-sided, from the means over ``new`` rows. The run's own rates rest on ``old`` rows.

    A z test's tail is too thin for a few rare events. So the variance is taken for a rate of such events, on
    the side that the skew shows, and the two rates are compared by the conditional binomial test.
    """
    excess, rate, share = means[test], means[f"{test}_variance"], new / (new + old)
    more = betainc(new * (rate + excess), old * rate + 1, share)
    fewer = betainc(old * rate, new * np.maximum(rate - excess, 0) + 1, 1 - share)
    return np.where(excess > 0, np.where(means[f"{test}_skew"] > 0, more, fewer), 1)
