"""The calibration that format 2 stored: a row's quantiles are linear in a few terms."""

from typing import Any

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.learners.log_scale import knot_shares
from ssel_dask.stack.distribution.quantiles import LEVELS, MEDIAN, Bounds, Distribution
from ssel_dask.stack.distribution.ties import Ties
from ssel_dask.stack.distribution.unseen import UnseenTail
from ssel_dask.stack.estimates import Estimates
from ssel_dask.store.codec import convert


class _Terms(Struct, frozen=True):
    knots: Floats
    slopes: Floats
    has_trees: bool

    def of(self, estimates: Estimates, noise: Floats) -> Floats:
        values, trees = estimates.values, estimates.trees if self.has_trees else None
        signs = [np.ones(len(values)), estimates.disagreement]
        if len(self.knots) > 1:
            signs += [np.maximum(values - self.knots[0], 0), np.maximum(self.knots[-1] - values, 0)]
        if trees is not None:
            signs += [trees[:, -1] - trees[:, 0], trees[:, -2] - trees[:, 1]]
        if estimates.knowledge is not None and (deviation := estimates.chain_deviation) is not None:
            signs += [deviation, deviation * np.sqrt(np.maximum(1 - estimates.knowledge, 0))]
        near, error = knot_shares(values, self.knots).T, sum(map(np.multiply, self.slopes, signs)) * noise
        return np.vstack([near, near * error, *([] if trees is None else [trees.T - values])]).T


class _Blend(Struct, frozen=True):
    terms: _Terms
    coefficients: Floats
    """(1 or 2, terms, levels). A second set takes over along the ramp."""
    ramp: Floats
    least_ratios: Floats | None
    ties: Ties | None

    def quantiles(self, estimates: Estimates, noise: Floats) -> Floats:
        values = estimates.values[:, None]
        low, high = (self.terms.of(estimates, noise) @ self.coefficients)[[0, -1]]
        quantiles = values + low + np.interp(values, self.ramp, [0, 1]) * (high - low)
        if self.least_ratios is not None:
            quantiles[:, :MEDIAN] = np.maximum(quantiles[:, :MEDIAN], values * self.least_ratios)
        quantiles[:, MEDIAN:] = np.maximum.accumulate(quantiles[:, MEDIAN:], axis=1)
        quantiles[:, MEDIAN::-1] = np.minimum.accumulate(quantiles[:, MEDIAN::-1], axis=1)
        return self.ties.snapped(quantiles) if self.ties else quantiles


class Format2Calibration(Struct, frozen=True):
    """It stands where today's `Calibration` does."""

    blends: list[_Blend]
    edges: Floats
    unseen: tuple[UnseenTail, ...] = ()

    def distribution(self, estimates: Estimates, bounds: Bounds, noise: Floats | None = None) -> Distribution:
        """``noise`` is what the response's tree of noisy parts gives for each row, if it has one."""
        count, knowledge = len(estimates.values), estimates.knowledge
        bands = self.edges.searchsorted(np.zeros(count) if knowledge is None else knowledge, "right")
        quantiles, noise = np.empty((count, len(LEVELS))), np.ones(count) if noise is None else noise
        for band, blend in enumerate(self.blends):
            rows = bands == band
            quantiles[rows] = blend.quantiles(estimates[rows], noise[rows]).clip(*bounds)
        for tail in self.unseen:
            quantiles = tail.spread(quantiles).clip(*bounds)
        return Distribution(quantiles)


def upgraded(calibration: dict[str, Any] | None) -> Any:
    return calibration and convert(calibration, Format2Calibration)
