"""What a response's predictions lose when a feature is empty, at an unseen level, or far out of range."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.locating import Location
from ssel_dask.stack.ground.space import shares_of

_CONCENTRATION = 2.0
"""Importances are spread more evenly than explained variance is."""
_UNSEEN = 2.0
"""An unseen level has an effect of its own, and is given another level's."""
_PRIOR_ROWS = 1.0
"""What importance says of a lost feature counts as this many rows that lacked it."""
_MOST_DEVIATIONS = 4.0
"""Few learners follow a trend further than this."""


class Reliance(Struct, frozen=True):
    """In units of the labels' variance."""

    explained: float
    shares: Floats
    """Of each encoded column."""
    losses: Floats
    """For lacking each source."""
    unmeasured: Ints
    """The columns of levels that training saw, though never with this response."""

    def lost(self, location: Location) -> Floats:
        lacking = _lacking(location, self.unmeasured)
        rows, sources = np.nonzero(lacking)
        lost = np.bincount(rows, self.losses[sources], len(lacking))
        return np.minimum(lost, max(self.explained, self.losses.max(initial=0)))

    def misled(self, location: Location) -> Floats:
        """If a far value is a slip, the prediction is off by all that the value moved it."""
        rows, columns, _ = location.outside
        ranges = location.ground.ranges
        low, high = -ranges.bottom.value[columns], ranges.top.value[columns]
        deviations = (
            np.abs(location.features[rows, columns] - location.ground.space.centre[columns])
            / (high - low)
            * 4
        )
        squares = self.shares[columns] * (1 + np.minimum(deviations, _MOST_DEVIATIONS) ** 2)
        return self.explained * np.bincount(rows, squares, len(location.features))


def unmeasured_level(location: Location, unmeasured: Ints) -> Mask:
    return (location.features[:, unmeasured] == 1).any(axis=1)


def _lacking(location: Location, unmeasured: Ints) -> Mask:
    if not len(unmeasured):
        return location.lacking
    lacking = location.lacking.copy()
    rows, levels = np.nonzero(location.features[:, unmeasured] == 1)
    lacking[rows, location.ground.sources.of_column[unmeasured[levels]]] = True
    return lacking


def fit_reliance(location: Location, measured: Mask, errors: Floats, importances: Floats | None) -> Reliance:
    """``errors`` are the measured rows' squared errors. Those that lacked a source say what it cost."""
    sources = location.ground.sources
    explained = max(1 - float(errors.mean()), 0)
    shares = shares_of(importances, len(sources.of_column))
    losses = explained * np.minimum(_CONCENTRATION * sources.total(shares), 1)
    losses *= np.where(sources.categorical, _UNSEEN, 1)
    lacking = location.lacking[measured]
    if (incomplete := lacking.any(axis=1)).any():
        usual = errors[~incomplete].mean() if not incomplete.all() else errors.mean()
        lacking = lacking[incomplete]
        prior = _PRIOR_ROWS * losses + 1e-12
        seen = (errors[incomplete] - usual) @ lacking
        foreseen = (lacking @ losses) @ lacking
        losses *= ((seen + prior) / (foreseen + prior)).clip(0, 1)
    levels = np.flatnonzero(sources.familiar)
    unmeasured = levels[~location.features[np.ix_(measured, levels)].any(axis=0)]
    return Reliance(explained, shares.astype(np.float16), losses.astype(np.float32), unmeasured)
