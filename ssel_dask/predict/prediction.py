"""One response on every row, once the rows' own labels have had their say."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import LEVELS, Distribution

_DRAWS = 100


@dataclass(frozen=True)
class Prediction:
    """One response on every row."""

    values: Floats
    distribution: Distribution
    """A single point where the value was measured, and NaN where there is no model."""
    labels: Labels
    """Those that were passed through."""


def beyond_limit(distribution: Distribution, labels: Labels, bounds: tuple[float, float]) -> Distribution:
    """No censored label can confirm what is piled on the floor, so that may lie anywhere below the limit."""
    inside = (
        distribution.within(labels)
        .shifted(0, bounds)
        .quantiles.clip(labels.lower[:, None], labels.upper[:, None])
    )
    piled = (inside[:, 1] == bounds[0]) & (labels.upper > bounds[0]) & np.isfinite(labels.upper)
    if piled.any():
        places = (np.arange(_DRAWS) + 0.5) / _DRAWS
        draws = Distribution(inside[piled]).quantile(places)
        on_floor = draws == bounds[0]
        # Mostly near the floor, and up to the limit only where all of it is piled there.
        spread = places**2 / np.maximum(on_floor.mean(axis=1, keepdims=True), 1 / _DRAWS)
        draws = np.where(on_floor, bounds[0] + spread * (labels.upper[piled, None] - bounds[0]), draws)
        inside[piled] = np.quantile(draws, LEVELS, axis=1).T
    return Distribution(inside)
