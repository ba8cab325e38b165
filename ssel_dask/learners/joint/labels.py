"""A table of labels with gaps: its standard scores, what a row's labels say about its gaps, and shrinkage."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.scaling import centre_and_spread

_FACTORS = 12
_FACTOR_ROUNDS = 12
# In rows: a loading is shrunk as if this many more had shown no relation.
_LOADING_PRIOR = 3.0
# No response is taken for an exact function of the others.
_LEAST_UNIQUENESS = 0.02
# A response's own slope counts half when its estimates' squares sum to this: a standard error near 0.15.
_SLOPE_PRIOR = 50.0
# An average of models is often a little timid, but held-out rows are too few to justify more.
_STEEPEST = 1.2


class LabelScale(msgspec.Struct, frozen=True):
    """Standard scores of the responses that vary. Any other is its one value, or 0 without a label."""

    centre: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    """The limits of a predicted score."""

    @classmethod
    def of(cls, y: Floats) -> "LabelScale":
        centre, spread = centre_and_spread(y)
        scores = cls(centre, spread, np.zeros(0), np.zeros(0)).scores(y)
        ends = [np.percentile(column[np.isfinite(column)], [0, 50, 100]) for column in scores.T]
        low, median, high = np.reshape(ends, (-1, 3)).T
        # Each tail may be extended by its own length, so labels that crowd at a floor keep that floor.
        return cls(centre, spread, 2 * low - median, 2 * high - median)

    def scores(self, y: Floats) -> Floats:
        varies = self.spread > 0
        return (y[:, varies] - self.centre[varies]) / self.spread[varies]

    def restore(self, scores: Floats) -> Floats:
        values = np.zeros((len(scores), len(self.centre)))
        values[:, self.spread > 0] = np.clip(scores, self.lowest, self.highest)
        return self.centre + self.spread * values


def completed(scores: Floats, random: np.random.Generator) -> Floats:
    """Fill each row's gaps from its other labels, by factor analysis fitted with EM."""
    known = np.isfinite(scores)
    if known.all():
        return scores
    y, mask = np.where(known, scores, 0.0), known.astype(float)
    rank = min(_FACTORS, y.shape[1])
    # Start near the leading principal axes, with half of the variance explained.
    axes = np.linalg.qr(y.T @ (y @ (y.T @ random.normal(size=(len(y), rank)))))[0]
    loadings = axes * np.sqrt(y.shape[1] / rank / 2)
    uniqueness, identity = np.full(y.shape[1], 0.5), np.eye(rank)
    for _ in range(_FACTOR_ROUNDS):
        weighted = loadings / uniqueness[:, None]
        covariances = np.linalg.inv(identity + np.tensordot(mask, _outer(weighted, loadings), 1))
        factors = np.einsum("ijk,ik->ij", covariances, y @ weighted)
        squares, moments = np.tensordot(mask.T, covariances + _outer(factors, factors), 1), y.T @ factors
        loadings = np.linalg.solve(squares + _LOADING_PRIOR * identity, moments[:, :, None])[:, :, 0]
        uniqueness = np.maximum(1 - (loadings * moments).sum(axis=1) / mask.sum(axis=0), _LEAST_UNIQUENESS)
    return np.where(known, scores, factors @ loadings.T)


def without_copies(scores: Floats, points: Floats, random: np.random.Generator) -> Floats:
    """Blank a label that repeats another at the same point, which would pass for an absence of noise."""
    places = (points * random.normal(size=points.shape[1])).sum(axis=1)
    distinct = np.full_like(scores, np.nan)
    for kept, labels in zip(distinct.T, scores.T, strict=True):
        first = np.unique(places + labels, return_index=True)[1]
        kept[first] = labels[first]
    return distinct


def calibration_slopes(estimates: Floats, scores: Floats) -> Floats:
    """For each response, the slope of its scores on held-out estimates of them, which is about 0 on noise.

    A response with few labels takes the slope of all responses together.
    """
    known = np.isfinite(estimates) & np.isfinite(scores)
    estimates, scores = np.where(known, estimates, 0.0), np.where(known, scores, 0.0)
    products, squares = (estimates * scores).sum(axis=0), np.square(estimates).sum(axis=0)
    pooled = products.sum() / (squares.sum() or 1.0)
    return np.clip((products + _SLOPE_PRIOR * pooled) / (squares + _SLOPE_PRIOR), 0, _STEEPEST)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[:, :, None] * right[:, None]
