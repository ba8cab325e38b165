"""The sources, weighed by the pinball loss and recalibrated, on rows that they were not fitted to."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.special import ndtri

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.quantiles import LEVELS, MEDIAN, SCORES, Bounds, Distribution, hats, pinball
from ssel_dask.stack.distribution.samples import (
    allowance,
    deal_folds,
    evenly_spread,
    independent_rows,
    stretched,
    weighted_quantiles,
)
from ssel_dask.stack.distribution.sources import Terms, choose_knots, fit_sources
from ssel_dask.stack.distribution.ties import Ties, fit_ties
from ssel_dask.stack.estimates import Estimates

# The lower tail, the middle and the upper tail each have their own weights, scored at two levels.
_SCORED = np.searchsorted(LEVELS, [0.025, 0.1, 0.33, 0.67, 0.9, 0.975])
_PARTS = hats(SCORES, ndtri([0.1, 0.5, 0.9]))
_WEIGHT_STEPS = 4
# The likelihood that the pinball loss stands for is too sure of itself in the tails, where few rows decide.
_TEMPERING = 0.3
# In independent rows: how many it takes to go half way to the level that they show.
_ROWS_TO_MOVE = 150
# In normal scores. A larger one comes from a few wild labels, which the sources' tails already hold.
_LARGEST_SHIFT = 0.7
# Quantiles of the predictions.
_RAMP, _FEWEST_HIGH_ROWS = (0.65, 0.8), 40
# The least ratios may add this share of a level to its misses.
_RATIO_RISK = 0.05


class Blend(Struct, frozen=True):
    terms: Terms
    coefficients: Floats
    """(1 or 2, terms, levels). A second set is for the highest predictions."""
    ramp: Floats
    """The predictions between which it takes over."""
    least_ratios: Floats | None
    """For a positive response: the least share of the mean that each quantile below the median can be."""
    ties: Ties | None

    def quantiles(self, estimates: Estimates) -> Floats:
        values = estimates.values[:, None]
        terms = self.terms.of(estimates)
        quantiles = terms @ self.coefficients[0] + values
        if len(self.coefficients) > 1 and len(high := np.flatnonzero(estimates.values > self.ramp[0])):
            share = np.interp(values[high], self.ramp, [0, 1])
            quantiles[high] += share * (terms[high] @ (self.coefficients[1] - self.coefficients[0]))
        if self.least_ratios is not None:
            quantiles[:, :MEDIAN] = np.maximum(quantiles[:, :MEDIAN], values * self.least_ratios)
        quantiles = _ascending(quantiles)
        return self.ties.snapped(quantiles) if self.ties else quantiles


def fit_blend(estimates: Estimates, y: Floats, labels: Labels, groups: Ints, bounds: Bounds) -> Blend:
    """``y`` has a value within the limits of each censored label. ``groups`` count up from 0."""
    independent = independent_rows(y - estimates.values, groups)
    knots = choose_knots(estimates.values, y, independent)
    folds = deal_folds(estimates.values, groups)
    held_out = _held_out_sources(estimates, y, knots, folds)
    losses, count = _losses(held_out, y, bounds), held_out.shape[1]

    blended = np.empty((len(y), len(LEVELS)))
    for fold in folds:
        weights = _weights(losses[~fold], count, independent * (1 - fold.mean()))
        blended[fold] = _ascending(np.einsum("rsl,sl->rl", held_out[fold], weights))
    ties = fit_ties(y, labels, groups, blended)
    spans = _open_at(bounds, ties.unsnapped(labels) if ties else labels)
    scores = Distribution(blended).normal_scores(spans, evenly_spread(y, estimates.values))

    terms, sources = fit_sources(estimates, y, knots)
    coefficients = np.einsum("tsl,sl->tl", sources, _weights(losses, count, independent))
    # People act on the highest predictions, so a wide margin on the many others must not narrow theirs.
    ramp = np.quantile(estimates.values, _RAMP)
    high = estimates.values > ramp.mean()
    apart = len(knots) > 1 and ramp[0] < ramp[1] and independent * high.mean() >= _FEWEST_HIGH_ROWS
    coefficients = np.array(
        [
            coefficients @ hats(_recalibrated(scores[rows], independent * rows.mean()), SCORES)
            for rows in ([~high, high] if apart else [np.ones(len(y), bool)])
        ]
    )
    widening = allowance(independent, len(y))
    ratios = _least_ratios(estimates.values, y, widening) if bounds[0] >= 0 else None
    blend = Blend(terms, coefficients, ramp, ratios, None)
    ties = ties and fit_ties(y, labels, groups, blend.quantiles(estimates))
    return replace(
        blend, coefficients=np.array([stretched(each, widening) for each in coefficients]), ties=ties
    )


def _held_out_sources(estimates: Estimates, y: Floats, knots: Floats, folds: list[Mask]) -> Floats:
    """(rows, sources, levels): each source's quantiles, fitted without the row's fold."""
    parts = []
    for fold in folds:
        terms, sources = fit_sources(estimates[~fold], y[~fold], knots)
        parts.append(terms.of(estimates[fold]) @ sources.reshape(len(sources), -1))
    offsets = np.concatenate(parts)[np.argsort(np.nonzero(folds)[1])]
    return offsets.reshape(len(y), -1, len(LEVELS)) + estimates.values[:, None, None]


@cache
def _candidates(sources: int) -> Floats:
    """Every way to share the weight among the sources, in equal steps."""
    picks = combinations_with_replacement(range(sources), _WEIGHT_STEPS)
    return np.array([np.bincount(pick, minlength=sources) for pick in picks]) / _WEIGHT_STEPS


def _losses(quantiles: Floats, y: Floats, bounds: Bounds) -> Floats:
    """(rows, parts, candidates), from (rows, sources, levels)."""
    sources = quantiles.shape[1]
    mixed = quantiles[:, :, _SCORED].transpose(0, 2, 1).reshape(-1, sources) @ _candidates(sources).T
    errors = y[:, None, None] - mixed.clip(*bounds).reshape(len(y), len(_SCORED), -1)
    losses = pinball(errors, LEVELS[_SCORED, None])
    return losses[:, ::2] + losses[:, 1::2]


def _weights(losses: Floats, sources: int, independent: float) -> Floats:
    """(sources, levels): the candidates' average, each by its likelihood, so few rows share weight widely."""
    total = losses.sum(axis=0) + 1e-300
    likelihood = (total.min(axis=1, keepdims=True) / total) ** (_TEMPERING * independent)
    return (likelihood @ _candidates(sources)).T / likelihood.sum(axis=1) @ _PARTS


def _open_at(bounds: Bounds, labels: Labels) -> Labels:
    """A label at a bound stands for everything that is clipped to it."""
    return Labels(
        np.where(labels.lower <= bounds[0], -np.inf, labels.lower),
        np.where(labels.upper >= bounds[1], np.inf, labels.upper),
    )


def _recalibrated(scores: Floats, independent: float) -> Floats:
    """For each level, the blend's normal score that really has that share of the labels below it."""
    expected = ndtri(np.arange(1, len(scores) + 1) / (len(scores) + 1))
    shift = np.interp(SCORES, expected, np.sort(scores) - expected).clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    return _ascending((SCORES + shift * independent / (independent + _ROWS_TO_MOVE))[None])[0]


def _least_ratios(values: Floats, y: Floats, widening: Floats) -> Floats | None:
    """A sum of terms runs straight through 0, where a positive response only thins out toward it."""
    predicted = values > 0
    if y.min() <= 0 or not predicted.any():
        return None
    logs = np.log(y[predicted]) - np.log(values[predicted])
    levels = np.where(LEVELS < 0.5, _RATIO_RISK * LEVELS, LEVELS)
    return np.exp(stretched(weighted_quantiles(logs, np.ones((1, len(logs))), levels), widening)[0, :MEDIAN])


def _ascending(quantiles: Floats) -> Floats:
    """In place, outward from the median: weights that change with the level can make quantiles cross."""
    upper, lower = quantiles[:, MEDIAN:], quantiles[:, MEDIAN::-1]
    np.maximum.accumulate(upper, axis=1, out=upper)
    np.minimum.accumulate(lower, axis=1, out=lower)
    return quantiles
