"""How far along its chief columns a response was measured, and what going further costs."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.locating import Location
from ssel_dask.stack.ground.ranges import Ranges, fit_ranges

_MOST_COLUMNS = 32
_NOT_BY_CHANCE = 15
"""Labels are confined if a random choice of as many rows would have put this many outside their range."""
_CONFINED_SHARE = 0.05
"""The least that a confining column counts for, since the labels cannot show what it does elsewhere."""
_TREND_MISSED = 0.5
"""Of a linear trend's square. Trees miss all of it, and a linear model none."""
_MOST_DEVIATIONS, _MOST_IF_CONFINING = 6.0, 20.0
"""A value further out is more likely a slip than a trend, unless the table itself goes there."""
_PRIOR_ERROR = 1.0
"""Until that much error has been foreseen and not made, the trends are believed."""
_FAR_SPANS = 0.5
"""Of the measured range. Further outside it, along a confining column, a row is flagged."""


class Extent(Struct, frozen=True):
    columns: Ints
    ranges: Ranges
    deviations: Floats
    shares: Floats
    """Of the labels' variance."""
    confining: Mask
    """Whether the table goes well past the labels along each column."""
    avoided: Ints
    """The columns of common levels that the response was never measured at."""

    def missed(self, location: Location) -> Floats:
        """The squared error from trends that go on past the last label, over the labels' variance."""
        strays = self.ranges.strays(location.features[:, self.columns], location.folds)
        most = np.where(self.confining[strays.columns], _MOST_IF_CONFINING, _MOST_DEVIATIONS)
        deviations = np.minimum(np.abs(strays.excess) / self.deviations[strays.columns], most)
        trends = np.bincount(strays.rows, self.shares[strays.columns] * deviations**2, len(location.features))
        return _TREND_MISSED * trends

    def beyond(self, location: Location) -> Mask:
        beyond = (location.features[:, self.avoided] == 1).any(axis=1)
        if self.confining.any():
            values = location.features[:, self.columns]
            low, high = self.ranges.low.value, self.ranges.high.value
            far = np.maximum(low - values, values - high) > _FAR_SPANS * (high - low)
            beyond |= (far & self.confining).any(axis=1)
        return beyond


def fit_extents(measured: Location, table: Floats, shares: Floats, errors: Floats) -> list[Extent]:
    """``table`` is a sample of all training rows. ``shares`` and ``errors`` have a line for each response."""
    assert measured.folds is not None
    sources, known = measured.ground.sources, measured.features
    low, high = np.fmin.reduce(known, axis=0), np.fmax.reduce(known, axis=0)
    confined = len(known) * ((table < low) | (table > high)).mean(axis=0) > _NOT_BY_CHANCE
    avoided = sources.levels[(confined & (high == 0))[sources.levels]]
    usable = np.flatnonzero(sources.ranged & (high > low))
    extents = []
    for own, made in zip(np.maximum(shares, _CONFINED_SHARE * confined), errors, strict=True):
        columns = usable[np.argsort(-own[usable], kind="stable")[:_MOST_COLUMNS]]
        values, span = known[:, columns], (high - low)[columns]
        deviations = span * np.nanstd(values / span, axis=0)
        ranges = fit_ranges(values, measured.folds)
        extent = Extent(columns, ranges, deviations, own[columns], confined[columns], avoided)
        # Rows that lay outside the other folds' range say what that cost.
        foreseen = extent.missed(measured)
        confirmed = min((made[foreseen > 0].sum() + _PRIOR_ERROR) / (foreseen.sum() + _PRIOR_ERROR), 1)
        extents.append(replace(extent, shares=confirmed * extent.shares))
    return extents
