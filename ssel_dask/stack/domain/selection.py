"""A response that was measured only on a selected part of the samples, as another response shows.

Its gaps may be like its labels, as when the two parts are merely two sites. Or they may all lie beyond them,
as when only promising samples were tested. No label can tell which, so imputed values stay where they are,
and their distributions widen to hold both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from msgspec import Struct
from scipy.special import expit, ndtri

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced
from ssel_dask.stack.distribution import AnyDistribution
from ssel_dask.stack.distribution.quantiles import Bounds

FEWEST_ROWS = 10
"""With the response, and without it."""
LEAST_COVERAGE = 0.5
"""A test that samples are selected by is run on most of them, selected or not."""

_VERY_LARGE = 1.2
"""Cohen's d between the two parts."""
_SURE = 4.0
"""In standard errors: chance all but never gives this, even among hundreds of responses."""
_HALVES_APART = np.sqrt(8 / (np.pi - 2))
"""The means of a normal distribution's two halves lie this many of a half's deviations apart."""
_KNOTS = 32

Lines = Callable[[Ints], Floats]
"""Some responses' values on the imputed rows."""


class Imputed(NamedTuple):
    """A fill, and what selection does to its distribution. Runs of format 2 also move its values."""

    values: Floats
    adjust: Callable[[Any], AnyDistribution]


class Selection(Struct, frozen=True):
    by: int
    """The response that tells the two parts apart best."""
    values: Floats
    left_out: Floats
    """The probability that a sample with each of those values was not selected."""
    variance: float
    """What is added for one that surely was not."""

    def imputed(
        self, values: Floats, gaps: Mask, measured: Lines, predicted: Lines, bounds: Bounds
    ) -> Imputed:
        left_out = np.interp(measured(np.array([self.by]))[0], self.values, self.left_out)
        added = gaps * self.variance * np.nan_to_num(left_out, nan=self.left_out.mean())
        return Imputed(values, lambda distribution: distribution.widened(added, bounds))


def find_selection(
    others: Ints, values: Floats, gaps: Mask, variance: float, independent: float
) -> Selection | None:
    """``values`` are the ``others``', (others, rows) with NaN. ``variance`` is that of the response's labels.

    ``independent`` is the share of rows that count as independent, given their groups.
    """
    known, parts = ~np.isnan(values), np.array([~gaps, gaps], float)
    scores = ndtri(
        scipy.stats.rankdata(values, axis=1, nan_policy="omit") / (known.sum(axis=1, keepdims=True) + 1)
    )
    counts = parts @ known.T
    usable = (counts >= np.maximum(FEWEST_ROWS, LEAST_COVERAGE * parts.sum(axis=1, keepdims=True))).all(
        axis=0
    )
    counts = np.maximum(counts, 1)
    means, squares = (parts @ np.nan_to_num(scores.T) ** power / counts for power in (1, 2))
    pooled = np.maximum((counts * (squares - means**2)).sum(axis=0) / counts.sum(axis=0), 1e-6)
    sizes = np.abs(means[1] - means[0]) / np.sqrt(pooled)
    sizes *= usable & (sizes * np.sqrt(independent / (1 / counts).sum(axis=0)) > _SURE)
    if sizes.max() < _VERY_LARGE:
        return None
    best = int(sizes.argmax())
    distinct, first = np.unique(values[best, known[best]], return_index=True)
    knots = np.union1d(evenly_spaced(np.arange(len(first)), _KNOTS), [len(first) - 1])
    # Linear discriminant analysis.
    (selected, rest), centred = (
        means[:, best],
        scores[best, known[best]][first[knots]] - means[:, best].mean(),
    )
    log_odds = centred * (rest - selected) / pooled[best] + np.log(counts[1, best] / counts[0, best])
    return Selection(int(others[best]), distinct[knots], expit(log_odds), float(_HALVES_APART**2 * variance))
