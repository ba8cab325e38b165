"""A table of labels with gaps: its standard scores, and what each row's labels say about its gaps."""

import msgspec
import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.scaling import centre_and_spread

# A prediction may leave the labels' range by this multiple of that range.
_REACH = 1.0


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
        low, high = np.nanmin(scores, axis=0), np.nanmax(scores, axis=0)
        return cls(centre, spread, low - _REACH * (high - low), high + _REACH * (high - low))

    def scores(self, y: Floats) -> Floats:
        varies = self.spread > 0
        return (y[:, varies] - self.centre[varies]) / self.spread[varies]

    def restore(self, scores: Floats) -> Floats:
        values = np.zeros((len(scores), len(self.centre)))
        values[:, self.spread > 0] = np.clip(scores, self.lowest, self.highest)
        return self.centre + self.spread * values


FACTORS, ROUNDS, RIDGE = 12, 12, 3.0


def completed(scores: Floats, random: np.random.Generator) -> Floats:
    """Fill each row's gaps from its other labels, by factor analysis fitted with EM."""
    known = np.isfinite(scores)
    if known.all():
        return scores
    y, mask = np.where(known, scores, 0.0), known.astype(float)
    rank = min(FACTORS, y.shape[1])
    loadings = y.T @ (y @ (y.T @ random.normal(size=(len(y), rank))))
    loadings = np.linalg.qr(loadings)[0] * np.sqrt(y.shape[1] / rank / 2)
    noise, identity = np.full(y.shape[1], 0.5), np.eye(rank)
    for _ in range(ROUNDS):
        weighted = loadings / noise[:, None]
        doubt = np.linalg.inv(identity + np.tensordot(mask, weighted[:, :, None] * loadings[:, None], 1))
        factors = np.einsum("ijk,ik->ij", doubt, y @ weighted)
        squares = np.tensordot(mask.T, doubt + factors[:, :, None] * factors[:, None], 1)
        moments = y.T @ factors
        loadings = np.linalg.solve(squares + RIDGE * identity, moments[:, :, None])[:, :, 0]
        noise = np.maximum(1 - (loadings * moments).sum(axis=1) / mask.sum(axis=0), 0.02)
    return np.where(known, scores, factors @ loadings.T)


def reliability(estimates: Floats, scores: Floats) -> Floats:
    """For each response, the factor by which held-out estimates should be scaled: 0 on noise."""
    known = np.isfinite(estimates) & np.isfinite(scores)
    estimates, scores = np.where(known, estimates, 0.0), np.where(known, scores, 0.0)
    products, squares = (estimates * scores).sum(axis=0), np.square(estimates).sum(axis=0)
    pooled = products.sum() / (squares.sum() + 1e-12)
    return np.clip((products + FIRM * pooled) / (squares + FIRM), 0, TOP)


FIRM, TOP = 50.0, 1.2
