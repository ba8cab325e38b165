"""Quantiles from out-of-fold errors: a normalised, localised conformal predictive distribution.

An error is divided by the size that was expected of it (Papadopoulos, Gammerman and Vovk 2008), and the
quantiles of these scores are taken among rows with similar predictions (Guan 2023).
"""

from functools import reduce

import numpy as np
import scipy
from msgspec import Struct
from msgspec.structs import replace
from scipy.optimize import nnls
from scipy.special import logit, stdtrit

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features
from ssel_dask.labels import Labels
from ssel_dask.learners.log_scale import knot_shares
from ssel_dask.stack.distribution.noise import Stump, fit_noise, noise_factors
from ssel_dask.stack.distribution.quantiles import LEVELS, MEDIAN
from ssel_dask.stack.distribution.ties import Ties, fit_ties
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.scores import correlation
from ssel_dask.stack.weights import independent_rows

_KNOTS = (0.02, 0.15, 0.5, 0.85, 0.98)
"""Quantiles of the predictions: closer toward the ends, where a response's shape changes fastest."""
_POOLED_ROWS = 30
"""In rows' worth: how much all the scores, and a logistic shape, count among those near one knot."""
_PRIOR_ROWS = 3
"""In rows' worth: the pull toward giving each covariate an equal part of the expected error."""
_CONSTANT_SHARE = 0.05
"""Of the mean error. It is expected of every row, so that no score is divided by 0."""
_LEAST_UNIT = 0.1
"""In mean errors. A covariate that is all but 0 on the training rows must not get a huge slope."""


class Conformal(Struct, frozen=True):
    knots: Floats
    """Predictions, ascending."""
    slopes: Floats
    """(2, covariates): the expected size of an error below the prediction, and of one above it."""
    scores: Floats
    """(knots, levels): the quantiles of the errors over their expected sizes."""
    positive: bool
    """Then an error below the prediction is taken on a log scale, so that quantiles thin out toward 0."""
    stumps: tuple[Stump, ...] = ()
    """How the features scale the expected size further."""
    ties: Ties | None = None

    def quantiles(self, estimates: Estimates, features: Features | None) -> Floats:
        values = estimates.values[:, None]
        found = self._scores_at(estimates.values)
        below, above = (
            reduce(np.add, map(np.multiply, slopes, _covariates(estimates, self.knots, side)))[:, None]
            for slopes, side in zip(self.slopes, (-1, 1), strict=True)
        )
        found *= np.where(found > 0, above, below)
        if self.stumps and features is not None:
            found *= noise_factors(self.stumps, features)[:, None]
        if self.positive:
            lower, size = found[:, : (self.scores.min(axis=0) < 0).sum()], np.maximum(values, 1e-150)
            lower[:] = np.where(lower < 0, size * np.expm1(np.minimum(lower, 0) / size), lower)
        found += values
        return self.ties.snapped(found) if self.ties else found

    def _scores_at(self, values: Floats) -> Floats:
        """(rows, levels), interpolated between the knots."""
        place = np.interp(values, self.knots, np.arange(len(self.knots)))
        left = np.fmax(place, 0).astype(int)
        rises = np.diff(self.scores, axis=0, append=0)
        return self.scores.take(left, axis=0) + (place - left)[:, None] * rises.take(left, axis=0)


def fit_conformal(
    estimates: Estimates,
    features: Features | None,
    y: Floats,
    labels: Labels,
    groups: Ints | None,
    weights: Floats,
    floor: float,
) -> Conformal:
    """``y`` has a value within the limits of each censored label. ``floor`` is the response's lower bound."""
    errors, weights = y - estimates.values, weights / weights.mean()
    if positive := bool(floor == 0 < y.min()):
        # m log(y / m) where y is below the prediction m. For a small error that is y - m.
        above = np.maximum(estimates.values, y)
        errors = np.maximum(errors, 0) + above * np.log(y / above)
    # With fewer than three, Student's distribution has no mean.
    independent = max(independent_rows(scipy.stats.rankdata(errors) - (len(y) + 1) / 2, groups), 3)
    # Out of fold, a model with no skill predicts lower where the held-out labels are higher. Rows with like
    # predictions then have like labels, as new rows will not. So the rank correlation must be clear.
    skilled = (
        correlation(scipy.stats.rankdata(y), scipy.stats.rankdata(estimates.values)) * np.sqrt(independent)
        > 1
    )
    knots = np.unique(np.quantile(estimates.values, _KNOTS if skilled else [0.5]))
    covariates = [np.column_stack(_covariates(estimates, knots, side)) for side in (-1, 1)]
    slopes, scores = _normalised(errors, covariates, weights)
    stumps = () if features is None else fit_noise(features, np.abs(scores), weights, independent)
    if features is not None and stumps:
        slopes, scores = _normalised(errors / noise_factors(stumps, features), covariates, weights)
    near = knot_shares(estimates.values, knots).T + _POOLED_ROWS / len(y)
    found = _stretched(_smoothed_quantiles(scores, near * weights), _student_factors(independent, len(y)))
    model = Conformal(knots, slopes, found, positive, stumps)
    return replace(model, ties=fit_ties(y, labels, groups, lambda: model.quantiles(estimates, features)))


def conformal_quantiles(values: Floats, weights: Floats) -> Floats:
    """(weightings, levels). The i-th of n values stands at i / (n + 1), the chance of a new one below it.

    Past the last value the tail is exponential.
    """
    order = np.argsort(values, kind="stable")
    values, shares = values[order], weights[:, order] / weights.sum(axis=1, keepdims=True)
    rows = np.maximum(1 / (shares**2).sum(axis=1, keepdims=True), 2)
    places = (shares.cumsum(axis=1) - shares / 2) * rows + 0.5
    wanted = np.minimum(np.maximum(LEVELS * (rows + 1), 1), rows)
    seen = np.array([np.interp(at, known, values) for at, known in zip(wanted, places, strict=True)])
    return _stretched(seen, np.maximum(np.abs(logit(LEVELS)) / np.log(rows), 1))


def _smoothed_quantiles(scores: Floats, weights: Floats) -> Floats:
    """A few scores give ragged tails, so their quantiles are shrunk toward a logistic distribution's."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    negative = (shares @ (scores < 0))[:, None].clip(LEVELS[2], LEVELS[-3])
    # It has the same share below 0, and the same mean size.
    levels = np.where(negative > LEVELS, LEVELS / negative / 2, 1 - (1 - LEVELS) / (1 - negative) / 2)
    logistic = logit(levels) / np.log(4) * (shares @ np.abs(scores))[:, None]
    seen = 1 / (1 + _POOLED_ROWS * np.square(shares).sum(axis=1, keepdims=True))
    return seen * conformal_quantiles(scores, weights) + (1 - seen) * logistic


def _covariates(estimates: Estimates, knots: Floats, side: int) -> list[Floats]:
    """What may make an error on one side larger. None is negative."""
    values = estimates.values
    found = [np.ones(len(values)), estimates.disagreement]
    if len(knots) > 1:
        found += [values - knots[0], knots[-1] - values]
    if estimates.trees is not None:
        outermost_first = estimates.trees[:, ::-side]
        found += [side * (outermost_first[:, place] - values) for place in (0, 1)]
    if estimates.knowledge is not None and (deviation := estimates.chain_deviation) is not None:
        found += [deviation, deviation * np.sqrt(np.maximum(1 - estimates.knowledge, 0))]
    return [np.maximum(each, 0) for each in found]


def _normalised(errors: Floats, covariates: list[Floats], weights: Floats) -> tuple[Floats, Floats]:
    """The slopes for each side, and the errors over the sizes that those expect."""
    slopes, scores = np.zeros((2, covariates[0].shape[1])), np.zeros(len(errors))
    slopes[:, 0] = np.average(np.abs(errors), weights=weights)  # For a side that has no error.
    for own, side, columns in zip(slopes, (-1, 1), covariates, strict=True):
        if (rows := side * errors > 0).any():
            own[:] = _fit_scale(columns[rows], side * errors[rows], weights[rows])
            scores[rows] = errors[rows] / (columns[rows] @ own)
    return slopes, scores


def _fit_scale(covariates: Floats, sizes: Floats, weights: Floats) -> Floats:
    """Gamma regression with an identity link and non-negative slopes, by reweighted least squares."""
    typical, means = weights @ sizes / weights.sum(), covariates.mean(axis=0)
    units = np.append(1, np.maximum(means[1:], _LEAST_UNIT * typical))
    design, expected = covariates / units, np.ones(len(sizes))
    prior = np.sqrt(_PRIOR_ROWS) * np.eye(len(units))
    even = prior @ ((means > 0) / np.count_nonzero(means))
    for _ in range(3):
        root = np.sqrt(weights) / expected
        system = np.concatenate([design * root[:, None], prior])
        wanted = np.append(sizes / typical * root, even)
        parts = (1 - _CONSTANT_SHARE) * nnls(system, wanted, maxiter=1_000)[0]
        parts[0] += _CONSTANT_SHARE
        expected = design @ parts
    return parts * typical / units


def _student_factors(independent: float, rows: int) -> Floats | float:
    """How much wider Student's prediction interval is, if the rows of a group err together."""
    if independent >= rows:
        return 1.0
    # Past 1% the tails are already exponential.
    levels = 0.5 + np.abs(LEVELS - 0.5).clip(0.1, 0.49)
    few, many = (stdtrit(n - 1, levels) * np.sqrt((n + 1) / (n - 1)) for n in (independent, rows))
    return few / many


def _stretched(quantiles: Floats, factors: Floats | float) -> Floats:
    median = quantiles[:, MEDIAN, None]
    return median + (quantiles - median) * factors
