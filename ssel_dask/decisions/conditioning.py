"""What measuring some of a sample's responses leaves of the errors of its others."""

from collections.abc import Callable

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.decisions.prices import per_price
from ssel_dask.stack.distribution import Dependence

Loss = Callable[[Floats], Floats]
"""What each response's error counts for, given the share of its variance that is left."""

# Scoring every candidate exactly would take time quadratic in the responses.
_SHORTLIST = 16
_SMALL_STEP = 0.01


class Conditioned:
    """A sample's errors, each of variance 1 before anything is measured, as Gaussian factors and noise."""

    def __init__(self, dependence: Dependence, measured: Mask) -> None:
        self._loadings, self._noise, self._measured = dependence.loadings, dependence.noise, measured
        self._weights = self._loadings[measured] / self._noise[measured, None]
        precision = np.eye(self._loadings.shape[1]) + self._weights.T @ self._loadings[measured]
        self._shared = self._loadings @ np.linalg.inv(precision)
        self._common = np.einsum("rf,rf->r", self._shared, self._loadings)
        self.variances = self._noise + self._common * self._left_out()
        """Of each response, given the measured ones other than itself."""

    def _left_out(self) -> Floats:
        """The factor by which a measured response's error grows when its own value is not read."""
        return 1 / (1 - self._measured * self._common / self._noise)

    def surprises(self, errors: Floats) -> Floats:
        """What the other measured responses leave unexplained of ``errors``, which is (rows, responses)."""
        return (errors - errors[:, self._measured] @ self._weights @ self._shared.T) * self._left_out()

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
