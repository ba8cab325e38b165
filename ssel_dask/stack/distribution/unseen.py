"""A tail that a limit hid on every row. The models only guess how far into it a value lies."""

from typing import Literal

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.quantiles import LEVELS, SHARES, Distribution

_LIMITS_A_VALUE = 10
"""A tail is unseen if it has more limits than this for each value that was measured in it."""
_DEPTH_DOUBT = 1.0
"""The deviation of the depth's logarithm, for a row that is surely in the tail."""
_FARTHEST = 0.01


class UnseenTail(Struct, frozen=True):
    side: Literal[-1, 1]
    limit: float

    def spread(self, quantiles: Floats) -> Floats:
        """Wider beyond the limit, with the same chance of being there and the same mean."""
        turned = slice(None, None, -self.side)
        depths = (self.side * (quantiles - self.limit))[:, turned]
        chance = Distribution(-depths).below(0.0, inclusive=False)[:, None]
        beyond = depths.clip(0)
        places = (LEVELS / np.maximum(chance, LEVELS[0])).clip(_FARTHEST, 1 - _FARTHEST)
        wider = beyond * np.exp(-_DEPTH_DOUBT * chance * ndtri(places))
        before, after = ((each * SHARES).sum(axis=1, keepdims=True) for each in (beyond, wider))
        wider *= before / np.where(after > 0, after, 1)
        return np.where(depths[:, turned] > 0, self.limit + self.side * wider[:, turned], quantiles)


def unseen_tails(labels: Labels) -> tuple[UnseenTail, ...]:
    """On each side, the innermost limit beyond which next to nothing was measured."""
    found = []
    sides: tuple[tuple[Literal[-1, 1], Floats], ...] = ((-1, labels.lower), (1, labels.upper))
    for side, ends in sides:
        limits, values = (np.sort(-side * labels.stated[rows]) for rows in (np.isinf(ends), ~labels.censored))
        hidden = np.arange(1, len(limits) + 1) > _LIMITS_A_VALUE * values.searchsorted(limits)
        if hidden.any():
            found.append(UnseenTail(side, float(-side * limits[hidden][-1])))
    return tuple(found)
