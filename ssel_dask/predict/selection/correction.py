"""Moving and widening the fills of the samples that were not chosen."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.predict.selection.accounts import ByTable, ByValue
from ssel_dask.stack.distribution.quantiles import SCORES, Bounds, Distribution
from ssel_dask.stages.fill.scales import Scales, Scores

_FARTHEST_SCORE = 5.0
# No label confirms a shift, so it may be wrong by this share of itself.
_SHIFT_DOUBT = 0.4
# In deviations of the measured values. Upward on a logarithmic scale, a line soon runs away.
_LARGEST_SHIFT, _LARGEST_LOG_RISE = 4.0, 1.0


@dataclass(frozen=True)
class Correction:
    """Of some rows' fills, on the response's standard scale."""

    scales: Scales
    shift: Floats
    share: Floats
    """How much of the fill's own distribution gives way to a normal one."""
    variance: Floats
    """That one's."""

    def only(self, rows: Mask) -> "Correction":
        return Correction(self.scales, self.shift * rows, self.share * rows, self.variance)

    def values(self, values: Floats, bounds: Bounds) -> Floats:
        return self._moved(values, self.shift).clip(*bounds)

    def distribution(self, filled: Distribution, bounds: Bounds) -> Distribution:
        scores = Distribution(self.scales.scores(filled.quantiles))
        normal = scores.mean()[:, None] + np.sqrt(self.variance)[:, None] * SCORES
        moves = self.shift[:, None] + self.share[:, None] * (normal - scores.quantiles)
        return Distribution(np.maximum.accumulate(self._moved(filled.quantiles, moves), axis=1).clip(*bounds))

    def _moved(self, values: Floats, moves: Floats) -> Floats:
        moves = moves * self.scales.spread
        if np.isnan(self.scales.floor).all():
            return values + moves
        return np.maximum(values, self.scales.floor) * np.exp(moves)


class Selection(Struct, frozen=True):
    responses: Ints
    """This one, then the others that tell the measured rows from the rest, the most telling first."""
    scales: Scales
    by_table: ByTable
    by_value: ByValue
    belief: float
    """In ``by_value``."""

    def correction(self, filled: Floats, predicted: Floats, measured: Floats) -> Correction:
        """``predicted`` and ``measured`` are (``responses``, rows). The first of ``measured`` is not read."""
        rows, own = terms(Scores.of(self.scales, measured.T, predicted.T)), self.scales.about(np.array([0]))
        weights = np.array(
            [(1 - self.belief) * self.by_table.unsupported(rows), self.belief * self.by_value.rejected(rows)]
        )
        means, variances = np.stack([self.by_table.gaps(rows), self.by_value.gaps(rows)], axis=1)
        # A fill is a mean, which lies above the middle of a logarithmic scale.
        shifts = means + np.where(np.isnan(own.floor), 0, own.spread * variances / 2) - own.scores(filled)
        share, shift = weights.sum(axis=0), (weights * shifts).sum(axis=0)
        squares = (weights * (variances + (1 + _SHIFT_DOUBT**2) * shifts**2)).sum(axis=0) - shift**2
        shift = shift.clip(-_LARGEST_SHIFT, np.where(np.isnan(own.floor), _LARGEST_SHIFT, _LARGEST_LOG_RISE))
        return Correction(own, shift, share, squares / np.maximum(share, 1e-300))


def terms(scores: Scores) -> Floats:
    """A constant, the predictions, and how far the other responses lay from theirs."""
    predicted = scores.predicted.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
    surprises = scores.measured.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE) - predicted
    return np.column_stack([np.ones(len(predicted)), predicted, np.nan_to_num(surprises[:, 1:])])
