"""A response that was measured only on a selected part of the samples, as another response shows.

Its gaps may be like its labels, as when the two parts are merely two sites. Or they may differ as much as the
other response does, as when only promising samples were tested. No label can tell which, so imputed values
stay where they are, and their distributions widen to hold both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from scipy.special import expit, ndtri

from ssel_dask.arrays import Floats, Ints, Mask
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
_KNOTS = 33

Lines = Callable[[Ints], Floats]
"""Some responses' values on the imputed rows."""


class Imputed(NamedTuple):
    values: Floats
    adjust: Callable[[Any], AnyDistribution]


class Selection(Struct, frozen=True):
    by: int
    """The response that tells the two parts apart best."""
    values: Floats
    variances: Floats
    """What is added where that response has these values."""

    def imputed(
        self, values: Floats, gaps: Mask, measured: Lines, predicted: Lines, bounds: Bounds
    ) -> Imputed:
        added = gaps * np.nan_to_num(np.interp(measured(np.array([self.by]))[0], self.values, self.variances))
        return Imputed(values, lambda distribution: distribution.widened(added, bounds))


def find_selection(
    others: Ints, with_labels: Floats, at_gaps: Floats, variance: float, independent: float
) -> Selection | None:
    """The ``others``' values are (others, rows) with NaN, where the response is measured and where it is not.

    ``independent`` is the share of rows that count as independent, given their groups.
    """
    both, is_gap = (
        np.hstack([with_labels, at_gaps]),
        np.repeat([False, True], [with_labels.shape[1], at_gaps.shape[1]]),
    )
    scores = _normal_scores(both)
    parts = np.array([~is_gap, is_gap], float)
    counts = parts @ ~np.isnan(scores.T)
    usable = (counts >= np.maximum(FEWEST_ROWS, LEAST_COVERAGE * parts.sum(axis=1, keepdims=True))).all(
        axis=0
    )
    counts = np.maximum(counts, 1)
    means, squares = (parts @ np.nan_to_num(scores.T) ** power / counts for power in (1, 2))
    variances = np.maximum(squares - means**2, 1e-6)
    differences = (means[1] - means[0]) / np.sqrt((counts * variances).sum(axis=0) / counts.sum(axis=0))
    sure = np.abs(differences) * np.sqrt(independent / (1 / counts).sum(axis=0)) > _SURE
    sizes = np.abs(differences) * (usable & sure)
    if sizes.max(initial=0) < _VERY_LARGE:
        return None
    best = int(sizes.argmax())
    known = ~np.isnan(both[best])
    values, first = np.unique(both[best, known], return_index=True)
    knots = np.unique(np.linspace(0, len(values) - 1, _KNOTS).astype(int))
    # How far toward the gaps each value lies, in the measured rows' deviations.
    toward = np.sign(differences[best]) * (scores[best, known][first[knots]] - means[0, best])
    toward = (toward / np.sqrt(variances[0, best])).clip(0, _SURE)
    like_a_gap = expit(sizes[best] * (toward - min(sizes[best], _SURE) / 2))
    return Selection(int(others[best]), values[knots], variance * like_a_gap * toward**2)


def _normal_scores(lines: Floats) -> Floats:
    from scipy.stats import rankdata

    ranks = rankdata(lines, axis=1, nan_policy="omit")
    return ndtri(ranks / ((~np.isnan(lines)).sum(axis=1, keepdims=True) + 1))
