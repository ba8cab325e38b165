"""What a response's predictions lose when a feature is empty, at an unseen level, or in other units."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.ground.locating import Location

_MISTAKEN = 2.0
"""Times its share. A lost feature's effect is missed, and the learners put another in its place."""
_SHRUNKEN = 5.0
"""Times its share. A value in a larger unit lies about two deviations under its column's mean."""


class Reliance(Struct, frozen=True):
    """In units of the labels' variance."""

    shares: Floats
    """What each source explains."""
    losses: Floats
    """What lacking each costs."""
    unmeasured: Ints
    """The columns of levels that training saw, though never with this response."""

    def lost(self, location: Location) -> Floats:
        sources, shrunken = location.ground.sources, location.shrunken
        unmeasured = sources.any(location.features[:, self.unmeasured] == 1, self.unmeasured)
        # Values in the wrong unit all push the same way, so their deviations add.
        pushes = np.sqrt(self.shares[sources.of_column[shrunken.columns]], dtype=float)
        pushed = np.bincount(shrunken.rows, pushes, len(location.features))
        return self.cost(location.lacking | unmeasured) + _SHRUNKEN * pushed**2

    def cost(self, lacking: Mask) -> Floats:
        """Of each row's lacking these sources: at most all that they explain, or the dearest one."""
        rows, sources = np.divmod(np.flatnonzero(lacking), max(lacking.shape[1], 1))
        most = max(self.shares.sum(dtype=float), self.losses.max(initial=0))
        return np.minimum(np.bincount(rows, self.losses[sources], len(lacking)), most)


def fit_reliance(measured: Location, errors: Floats, shares: Floats) -> tuple[Reliance, float]:
    """The reliance, and the mean loss that the measured rows' squared ``errors`` already hold.

    ``shares`` is what each encoded column explains.
    """
    assert measured.folds is not None
    sources = measured.ground.sources
    at_level = measured.features[:, sources.levels] == 1
    shares = sources.total(shares).astype(np.float32)
    reliance = Reliance(shares, _MISTAKEN * shares, sources.levels[~at_level.any(axis=0)])

    # A level that one fold has to itself was unseen when that fold was predicted.
    elsewhere = at_level & (measured.folds[:, None] != measured.folds[at_level.argmax(axis=0)])
    lacking = measured.lacking | sources.any(at_level & ~elsewhere.any(axis=0), sources.levels)
    incomplete = lacking.any(axis=1)
    if not incomplete.any():
        return reliance, 0.0
    # Rows that lacked a source say what it cost. Its importance counts as one more such row.
    usual = errors.mean() if incomplete.all() else errors[~incomplete].mean()
    lacking = lacking[incomplete]
    seen = (errors[incomplete] - usual) @ lacking + reliance.losses
    foreseen = reliance.cost(lacking) @ lacking + reliance.losses
    confirmed = (seen / np.where(foreseen > 0, foreseen, 1)).clip(0, 1)
    reliance = replace(reliance, losses=(reliance.losses * confirmed).astype(np.float32))
    return reliance, float(reliance.cost(lacking).sum() / len(errors))
