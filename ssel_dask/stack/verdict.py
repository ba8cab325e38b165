"""How far a response's predictions can be trusted, in a word."""

import numpy as np
import scipy
from msgspec import Struct
from scipy.special import fdtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.comparison import Comparison

GOOD, ROUGH, WEAK, LIMITED = "good", "rough", "weak", "only for similar samples"
RANKS, NO_BETTER, NOT_FITTED = "ranking only", "no better than the mean", "not fitted"
MEANINGS = {
    GOOD: "The error is at most half that of guessing the mean.",
    ROUGH: "The error is at most 80% of that of guessing the mean. Use the intervals or probabilities.",
    WEAK: "Better than guessing the mean, but not surely by 20%. Good for ranking at best.",
    LIMITED: "Its scores hold only for samples like the measured ones. The caveat says why.",
    RANKS: "It puts samples in order, or finds the highest, but misjudges their size. "
    "Use ranks and probabilities.",
    NO_BETTER: "From features alone, any gain could be chance, or is lost in extrapolation.",
    NOT_FITTED: "There is no model. problems.csv gives the cause.",
}
NO_CAVEAT = "none"
"""Not an empty cell, or dropping the rows with a gap would drop nearly all."""

TUNED = 2
"""About how many numbers the stitch and the choice of members fit to the rows that they are scored on."""

_GRADES = ((0.5, GOOD), (0.8, ROUGH))
_SLACK = 0.1
"""An error with a wider margin, as when a few rows decide it, is graded as worse by the excess."""
_ENOUGH_ROWS, _CONFIDENCE = 100, 0.995
"""Fewer rows understate their own margin, so their error grows as the F test's limit does."""
_SURE_RANKING = 3.3
"""In standard errors: about one response in a thousand passes by chance."""
_USEFUL_RANKING = 0.3
_TOP_SHARE = 0.05


class Verdict(Struct, frozen=True):
    """A line of verdicts.csv. An ``rrmse`` is an error over that of guessing the mean."""

    verdict: str
    n: int
    rmse: float = np.nan
    rrmse: float = np.nan
    margin: float = np.nan
    """How far from 1 chance alone could put ``rrmse``."""
    rrmse_fill: float = np.nan
    rmse_new: float = np.nan
    spearman: float = np.nan
    rrmse_new: float = np.nan
    auc: float = np.nan
    log_loss: float = np.nan
    caveat: str = NO_CAVEAT


def grade(found: Comparison, independent_rows: float, growth: float) -> str:
    """Of a response that surely beats the mean out of fold, where ``growth`` multiplies its ratio."""
    freedom = np.array([max(independent_rows - TUNED, 1), _ENOUGH_ROWS])
    own, enough = np.sqrt(fdtri(freedom, freedom, _CONFIDENCE))
    cautious = growth * max(found.ratio + max(found.margin - _SLACK, 0), found.ratio * own / enough)
    return next((name for most, name in _GRADES if cautious <= most), WEAK)


def ranks_well(values: Floats, predicted: Floats, groups: Ints | None) -> bool:
    """Whether it orders all the samples, or puts the highest few near the top, well beyond chance."""
    places = scipy.stats.rankdata(predicted) / (len(predicted) + 1) - 0.5
    top = values > np.quantile(values, 1 - _TOP_SHARE)
    for wanted in (scipy.stats.rankdata(values), top.astype(float)):
        wanted = wanted - wanted.mean()
        if not wanted.any() or not places.any():
            continue
        products = wanted * places
        chance = np.sqrt(np.mean(wanted**2) * np.sum(places**2))
        if groups is not None:
            chance = max(chance, np.linalg.norm(np.bincount(groups, products)))
        best = np.sort(wanted) @ np.sort(places)
        if products.sum() > max(_SURE_RANKING * chance, _USEFUL_RANKING * best):
            return True
    return False
