"""What measuring some of a sample's responses leaves of the errors of its others."""

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.distribution import Dependence


class Conditioned:
    """One sample's errors, each of variance 1 before anything is measured.

    They share a few factors, so only those factors' covariance is kept, and time is linear in the responses.
    """

    def __init__(self, dependence: Dependence, measured: Mask) -> None:
        self._loadings, self._noise, self.measured = dependence.loadings, dependence.noise, measured.copy()
        scaled = self._loadings[measured] / np.sqrt(self._noise[measured])[:, None]
        self._factors = np.linalg.inv(np.eye(scaled.shape[1]) + scaled.T @ scaled)

    def measure(self, response: int) -> None:
        shared = self._factors @ self._loadings[response]
        self._factors -= np.outer(shared, shared) / (
            shared @ self._loadings[response] + self._noise[response]
        )
        self.measured[response] = True

    def variances(self) -> Floats:
        """As if each response were itself not measured yet."""
        return np.einsum("rf,rf->r", self._loadings @ self._factors, self._loadings) + self._noise

    def left_after(self, candidates: Ints) -> Floats:
        """(candidates, responses): the variances, if that one candidate were measured too."""
        variances = self.variances()
        covariances = self._loadings[candidates] @ self._factors @ self._loadings.T
        left = np.where(self.measured, 0, variances - covariances**2 / variances[candidates, None])
        left[np.arange(len(candidates)), candidates] = 0
        return left

    def gains(self, weights: Floats) -> Floats:
        """What measuring each response that is left would take off the weighted sum of variances."""
        weights, shared = np.where(self.measured, 0, weights), self._loadings @ self._factors
        common = np.einsum("rf,rf->r", shared, self._loadings)
        squares = np.einsum("rf,rf->r", shared @ ((self._loadings.T * weights) @ self._loadings), shared)
        variances = common + self._noise
        return np.maximum(squares - weights * common**2, 0) / variances + weights * variances
