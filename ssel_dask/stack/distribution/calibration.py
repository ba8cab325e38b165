"""From a stack's out-of-fold estimates to a calibrated distribution."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.blend import Blend, fit_blend
from ssel_dask.stack.distribution.quantiles import LEVELS, SCORES, Bounds, Distribution
from ssel_dask.stack.distribution.samples import evenly_spread, ranks
from ssel_dask.stack.distribution.unseen import UnseenTail, unseen_tails
from ssel_dask.stack.estimates import Estimates

# More rows than this change no quantile that matters.
_MOST_ROWS = 20_000
# With fewer rows a band's own uncertainty costs more width than mixing it with the next.
_MOST_BANDS, _FEWEST_ROWS_A_BAND = 4, 12
# Further rounds feed on their own draws, and widen the distribution of a small table.
_CENSORED_ROUNDS = 2
# Few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 4_096


class Calibration(Struct, frozen=True, tag=True):
    blends: list[Blend]
    """One for each band of knowledge. The chain has one band."""
    edges: Floats
    """The knowledge at which each band after the first starts."""
    unseen: tuple[UnseenTail, ...] = ()

    def distribution(self, estimates: Estimates, bounds: Bounds) -> Distribution:
        quantiles = np.empty((len(estimates.values), len(LEVELS)))
        for blend, band in zip(self.blends, _bands(estimates, self.edges), strict=True):
            for start in range(0, len(band), _ROWS_AT_ONCE):
                rows = band[start : start + _ROWS_AT_ONCE]
                found = blend.quantiles(estimates[rows]).clip(*bounds)
                for tail in self.unseen:
                    found = tail.spread(found).clip(*bounds)
                quantiles[rows] = found
        return Distribution(quantiles)


def calibrate(estimates: Estimates, labels: Labels, groups: Ints | None, bounds: Bounds) -> Calibration:
    """From the measured training rows, out of fold. Copies of a row must share a group."""
    groups = np.arange(len(labels)) if groups is None else groups
    edges = np.empty(0) if estimates.knowledge is None else _edges(estimates.knowledge)
    blends = []
    for band in _bands(estimates, edges):
        rows = band if len(band) <= _MOST_ROWS else band[evenly_spread(band) < _MOST_ROWS / len(band)]
        numbered = np.unique(groups[rows], return_inverse=True)[1]
        blends.append(_fit_band(estimates[rows], labels[rows], numbered, bounds))
    return Calibration(blends, edges, unseen_tails(labels))


def _edges(knowledge: Floats) -> Floats:
    """Bands of about equal size, that never part rows of equal knowledge."""
    ascending, count = np.sort(knowledge), min(len(knowledge) // _FEWEST_ROWS_A_BAND, _MOST_BANDS)
    rises = np.flatnonzero(np.diff(ascending)) + 1
    cuts = [0]
    for band in range(1, count):
        open_ = rises[
            (rises >= cuts[-1] + _FEWEST_ROWS_A_BAND) & (rises <= len(knowledge) - _FEWEST_ROWS_A_BAND)
        ]
        if len(open_):
            cuts.append(open_[np.abs(open_ - band * len(knowledge) / count).argmin()])
    return np.array([(ascending[cut - 1] + ascending[cut]) / 2 for cut in cuts[1:]])


def _bands(estimates: Estimates, edges: Floats) -> Iterator[Ints]:
    knowledge = np.zeros(len(estimates.values)) if estimates.knowledge is None else estimates.knowledge
    bands = edges.searchsorted(knowledge, "right")
    return (np.flatnonzero(bands == band) for band in range(len(edges) + 1))


def _fit_band(estimates: Estimates, labels: Labels, groups: Ints, bounds: Bounds) -> Blend:
    """Censored labels are drawn from within their limits, and again after each fit: stochastic EM."""
    y, censored = labels.nearest(estimates.values).astype(float), labels.censored
    if not censored.any():
        return fit_blend(estimates, y, labels, groups, bounds)
    draws = ndtri(0.5 + ranks(evenly_spread(estimates.values[censored])))[:, None]
    errors = (y - estimates.values)[y != estimates.values]
    quantiles = estimates.values[censored, None] + np.sqrt(errors @ errors / max(len(errors), 1)) * SCORES
    for _ in range(_CENSORED_ROUNDS):
        y[censored] = Distribution(quantiles.clip(*bounds)).within(labels[censored]).at_scores(draws)[:, 0]
        blend = fit_blend(estimates, y, labels, groups, bounds)
        quantiles = blend.quantiles(estimates[censored])
    return blend
