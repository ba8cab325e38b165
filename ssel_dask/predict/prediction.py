"""One response on every row, once the rows' own labels have had their say."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import LEVELS, AnyDistribution, Distribution
from ssel_dask.stack.distribution.quantiles import Bounds
from ssel_dask.stack.family import Family, Ordinal

_DRAWS = 100


@dataclass(frozen=True)
class Prediction:
    """One response on every row."""

    values: Floats
    """The means. With levels, of their numbers."""
    distribution: AnyDistribution
    """A single point where the value was measured, and NaN where there is no model."""
    labels: Labels
    """Those that were passed through."""


def without_model(family: Family, trained: Labels, values: Floats, bounds: Bounds) -> AnyDistribution:
    """For a response that was not fitted. ``values`` are NaN, unless all its labels allow one value.

    One that was never detected may lie anywhere between its floor and its limit.
    """
    if isinstance(family, Ordinal):
        rates = family.from_counts(trained, len(values))
        return rates.with_table(np.where(np.isnan(values)[:, None], np.nan, rates.table))
    quantiles = np.full((len(values), len(LEVELS)), np.nan)
    if not np.isnan(values).all():
        low, high = np.clip([trained.lower.max(), trained.upper.min()], *bounds)
        if low < high:
            # With no bound on the open side, nothing but the limit's own size gives a scale.
            above, size = np.isfinite(low), abs(low if np.isfinite(low) else high) or 1.0
            open_ended = low - size * np.log1p(-LEVELS) if above else high + size * np.log(LEVELS)
            quantiles[:] = low + LEVELS * (high - low) if np.isfinite(high - low) else open_ended
    return Distribution(quantiles)


def given_labels(found: Prediction, bounds: Bounds, estimate_limits: bool) -> Prediction:
    """A measured value is a single point, and a limit cuts the distribution off."""
    labels, values, model = found.labels, found.values.copy(), Distribution(found.distribution.table)
    points = np.where(labels.censored, np.nan, values)[:, None]
    quantiles = np.where(labels.measured[:, None], points, model.quantiles)
    if (limited := labels.censored & ~np.isnan(model.quantiles[:, 0]) & estimate_limits).any():
        inside = _beyond_limit(model[limited], labels[limited], bounds)
        quantiles[limited], values[limited] = inside.quantiles, labels[limited].nearest(inside.mean())
    return Prediction(values, Distribution(quantiles), labels)


def _beyond_limit(distribution: Distribution, labels: Labels, bounds: Bounds) -> Distribution:
    """No censored label can confirm what is piled on the floor, so that may lie anywhere below the limit."""
    inside = (
        distribution.within(labels).quantiles.clip(*bounds).clip(labels.lower[:, None], labels.upper[:, None])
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
