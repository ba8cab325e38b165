"""Which of a sample's responses to measure next, to take most off the errors of its others."""

from collections.abc import Callable

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.decisions.prices import per_price
from ssel_dask.stack.gaussian import FactorGaussian

Loss = Callable[[Floats], Floats]
"""What each response's error counts for, given the share of its variance that is left."""

# Scoring every candidate exactly would take time quadratic in the responses.
_SHORTLIST = 16
_SMALL_STEP = 0.01


class Conditioned:
    """A sample's errors, each of variance 1 before anything is measured."""

    def __init__(self, gaussian: FactorGaussian, measured: Mask) -> None:
        self._loadings, self._measured = gaussian.loadings, measured
        whitened = self._loadings[measured] / np.sqrt(gaussian.noise[measured, None])
        self._shared = self._loadings @ np.linalg.inv(np.eye(whitened.shape[1]) + whitened.T @ whitened)
        self._common = np.einsum("rf,rf->r", self._shared, self._loadings)
        self.variances = gaussian.noise + self._common
        """Of each response that is not measured."""

    def best(self, loss: Loss, prices: Floats, allowed: Mask) -> tuple[int, float]:
        """The allowed response that takes most off the total loss for its price, and how much."""
        variances, waiting = self.variances, ~self._measured
        losses = loss(variances) * waiting
        slopes = (losses - loss(variances * (1 - _SMALL_STEP)) * waiting) / (variances * _SMALL_STEP)
        spread = self._shared @ ((self._loadings.T * slopes) @ self._loadings)
        of_others = (np.einsum("rf,rf->r", spread, self._shared) - slopes * self._common**2) / variances
        candidates = np.flatnonzero(allowed & waiting)
        rough = per_price(losses + of_others, prices)[candidates]
        candidates = candidates[np.argsort(-rough, kind="stable")[:_SHORTLIST]]

        explained = (self._shared[candidates] @ self._loadings.T) ** 2 / variances[candidates, None]
        after = loss(variances - explained * waiting) * waiting
        after[np.arange(len(candidates)), candidates] = 0
        gains = (losses - after).sum(axis=1)
        best = per_price(gains, prices[candidates]).argmax()
        return int(candidates[best]), float(gains[best])
