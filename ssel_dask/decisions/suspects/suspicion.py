"""One p-value from two kinds of evidence: how far out a value lies, and how well a slip explains it."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.decisions.suspects.hints import slips
from ssel_dask.decisions.suspects.scales import Scales
from ssel_dask.decisions.suspects.tails import Tails
from ssel_dask.stack.distribution.samples import evenly_spread

# The odds of any other mistake are taken as this over the tail's chance.
_OTHER_MISTAKES = 1e-3
# Nearer its prediction than this, no slip explains a value better.
_LARGEST_CHANCE = 0.3
_DRAWS, _RAREST_DRAW = 20_000, 1e-6


@dataclass(frozen=True)
class Suspicion:
    """Arrays are (responses, rows)."""

    scales: Scales
    odds: Floats
    log_chances: Floats
    """How often a sound value's log odds of a mistake reach each of ``odds``."""

    @classmethod
    def of(cls, scales: Scales, tails: Tails, centres: Floats, deviations: Floats) -> "Suspicion":
        """From sound values drawn around the training cells, most of them in the tails. Gaps are NaN."""
        count = max(_DRAWS // len(centres), 1)
        measured = (~np.isnan(centres)).sum(axis=1, keepdims=True)
        rows = np.take_along_axis(np.argsort(centres, axis=1), np.arange(count) * measured // count, axis=1)
        centres, deviations = (np.take_along_axis(each, rows, axis=1) for each in (centres, deviations))
        places = 2 * evenly_spread(np.arange(centres.size)).reshape(centres.shape) - 1
        chances = _RAREST_DRAW ** np.abs(places)
        values = scales.back(centres + deviations * tails.scores(chances, places > 0))
        odds = _odds(scales, values, centres, deviations, chances, may_slip=True).ravel()
        order = np.argsort(-odds, kind="stable")
        # A response counts by its labels, and a draw by the chance that it stands for.
        reached = (chances * measured).ravel()[order].cumsum()
        return cls(scales, odds[order][::-1], np.log(reached / reached[-1])[::-1])

    def p_values(
        self, values: Floats, centres: Floats, deviations: Floats, chances: Floats, may_slip: Mask
    ) -> Floats:
        """``chances`` are the tails' own."""
        odds = _odds(self.scales, values, centres, deviations, chances, may_slip)
        # The rarest draws are too few to go by. Past them, the chance falls as the odds rise.
        last = self.odds[np.argmax(self.log_chances < np.log(100 * _RAREST_DRAW))]
        return np.exp(np.interp(np.minimum(odds, last), self.odds, self.log_chances) - (odds - last).clip(0))


def _odds(
    scales: Scales,
    values: Floats,
    centres: Floats,
    deviations: Floats,
    chances: Floats,
    may_slip: Mask | bool,
) -> Floats:
    odds, where = np.log(_OTHER_MISTAKES / chances), np.nonzero(may_slip & (chances < _LARGEST_CHANCE))
    odds[where] = np.logaddexp(odds[where], slips(values, centres, deviations, scales, where)[1])
    return odds
