"""How far each response's clean residuals reach, on each side.

Each side is Student's distribution with an unknown scale and shape, averaged over all that its outer
residuals allow. A small share may be wild, so that bad values do not pass for a heavy tail.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import softmax, stdtr

from ssel_dask.arrays import Floats, Mask

_EDGES = np.concatenate([np.expm1(np.linspace(0, 3, 51)), np.geomspace(22, 1e15, 40)])
_SCALES = np.exp(np.linspace(-1.5, 1.5, 41))
_FREEDOMS = np.array([2, 3, 4, 6, 10, 25])
_WILD_SHARE = 0.01
_WILD_FROM = 4.0
# Residuals below this level of a side only count as small: a sharp peak says nothing about the tail.
_INNER_LEVEL = 0.5
# In rows' worth: how much a side borrows from the other.
_BORROWED_ROWS = 30
# In sides' worth: the pull toward all shapes being equally common among the responses.
_EVEN_SIDES = 4


@cache
def _tables() -> tuple[Floats, Floats, Floats]:
    """(edges, shapes x scales): the clean chance past an edge, and the log chances in and below a bin."""
    beyond = 2 * stdtr(_FREEDOMS[:, None], -_EDGES[:, None, None] / _SCALES).reshape(len(_EDGES), -1)
    wild = np.sqrt(_WILD_FROM / np.maximum(_EDGES, _WILD_FROM))[:, None]
    mixed = (1 - _WILD_SHARE) * beyond + _WILD_SHARE * wild
    return beyond, np.log(-np.diff(mixed, axis=0, append=0)), np.log(np.maximum(1 - mixed, 1e-300))


@dataclass(frozen=True)
class Tails:
    log_chances: Floats
    """(responses, 2, edges): of a residual below, or above, being at least that large."""

    @classmethod
    def of(cls, scores: Floats) -> "Tails":
        """From standardised residuals of shape (responses, rows), with NaN gaps."""
        beyond, log_within, log_below = _tables()
        responses, rows = np.nonzero(~np.isnan(scores))
        known, shape = scores[responses, rows], (len(scores), 2, len(_EDGES))
        cells = np.ravel_multi_index(
            (responses, known > 0, _EDGES.searchsorted(np.abs(known), "right") - 1), shape
        )
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        total = counts.sum(axis=2, keepdims=True)
        inner = counts.cumsum(axis=2) <= _INNER_LEVEL * total
        fit = (counts * ~inner) @ log_within
        fit += (counts * inner).sum(axis=2, keepdims=True) * log_below[inner.argmin(axis=2)]
        fit += fit[:, ::-1] * _BORROWED_ROWS / (_BORROWED_ROWS + total)
        shapes = softmax(fit, axis=2).reshape(-1, len(_FREEDOMS), len(_SCALES)).sum(axis=(0, 2))
        prior = np.repeat(np.log(shapes + _EVEN_SIDES / len(_FREEDOMS)), len(_SCALES))
        return cls(np.log(np.maximum(softmax(fit + prior, axis=2) @ beyond.T, 1e-300)))

    def p_values(self, scores: Floats) -> Floats:
        place = np.interp(np.log1p(np.abs(np.nan_to_num(scores))), np.log1p(_EDGES), np.arange(len(_EDGES)))
        edge = np.minimum(place.astype(int), len(_EDGES) - 2)
        line = np.arange(len(scores))[:, None], (scores > 0).astype(int)
        low, high = self.log_chances[(*line, edge)], self.log_chances[(*line, edge + 1)]
        return np.where(np.isnan(scores), np.nan, np.exp(np.minimum(low + (place - edge) * (high - low), 0)))

    def scores(self, p_values: Floats, above: Mask) -> Floats:
        """The residuals that have these p-values."""
        sizes = [
            [np.interp(-np.log(line), -side, np.log1p(_EDGES)) for side in sides]
            for line, sides in zip(p_values, self.log_chances, strict=True)
        ]
        low, high = np.expm1(sizes).transpose(1, 0, 2)
        return np.where(above, high, -low)
