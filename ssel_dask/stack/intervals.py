"""Cross-conformal intervals: out-of-fold errors, each divided by the error expected for its row."""

import math

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls

from ssel_dask.arrays import Floats

DEFAULT_LEVEL = 0.9

_ROWS_TO_HALF_TRUST = 20
_MOST_TRUST = 0.85
_MOST_SCORES = 2_000


class Spread(Struct, frozen=True):
    """Expected error as a sum of non-negative signs of doubt, and how real errors compare with it."""

    constant: float
    slopes: Floats
    scores: Floats
    """Absolute errors over expected errors, ascending."""

    def expected(self, doubts: Floats) -> Floats:
        return self.constant + doubts @ self.slopes

    def half_width(self, doubts: Floats, level: float) -> Floats:
        count = len(self.scores)
        rank = math.ceil((count + 1) * level - 1e-9)
        if rank <= count:
            return self.expected(doubts) * float(self.scores[max(rank, 1) - 1])
        # Too few rows to see this level: go past the largest error along an exponential tail.
        return self.expected(doubts) * float(self.scores[-1]) * -math.log1p(-level) / math.log(count + 1)


def fit_spread(errors: Floats, doubts: Floats) -> Spread:
    """``doubts`` has a non-negative column for each thing that may make a row harder."""
    size = np.abs(errors)
    typical = max(float(size.mean()), 1e-300)
    design = np.column_stack([np.ones(len(size)), doubts])
    units = np.maximum(design.mean(axis=0), 1e-300)
    coefficients = nnls(design / units, size / typical, maxiter=1000)[0] * typical / units
    trust = _MOST_TRUST * len(size) / (len(size) + _ROWS_TO_HALF_TRUST)
    constant = float(trust * coefficients[0] + (1 - trust) * typical)
    slopes = trust * coefficients[1:]
    scores = np.sort(size / (constant + doubts @ slopes))
    if len(scores) > _MOST_SCORES:
        scores = np.quantile(scores, np.arange(1, _MOST_SCORES + 1) / (_MOST_SCORES + 1))
    return Spread(constant, slopes, scores.astype(np.float32))


def ensemble_doubts(
    members: Floats, weights: Floats, values: Floats, novelty: Floats, usual: tuple[float, float]
) -> Floats:
    """The members' disagreement, the distance from training rows, and the prediction's place in its range."""
    disagreement = np.sqrt((members - values[:, None]) ** 2 @ weights)
    low, high = usual
    return np.column_stack(
        [disagreement, np.minimum(novelty, 1), np.maximum(values - low, 0), np.maximum(high - values, 0)]
    )
