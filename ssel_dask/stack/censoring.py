"""Numbers for learners to train on, where the laboratory gave only a limit."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize
from scipy.special import log_ndtr

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels

_TOBIT_ROUNDS = 2
_MOST_WIDENING = 2.5
"""Over the spread that the labels show. With few exact values, nothing else holds the estimate back."""
_STEEPEST, _NARROWEST = 3.0, 1e-3
"""Limits that the features separate perfectly would give infinite coefficients, and no deviation."""
_FARTHEST_SCORE = 30.0
"""Beyond this many deviations a tail's moments lose their precision, and no longer matter."""


class Marginal(Struct, frozen=True):
    """A response's values as a normal or log-normal distribution, fitted with their limits respected."""

    log: bool
    centre: float
    spread: float

    @classmethod
    def of(cls, labels: Labels, log: bool) -> "Marginal":
        """The likelier of the two, unless the user chose the ``log`` scale. ``labels`` are all measured."""
        if not len(labels):
            return cls(False, 0.0, 1.0)
        can_log = bool((labels.stated > 0).all())
        fits = [
            _fit_marginal(labels, each) for each in ([True] if log and can_log else sorted({False, can_log}))
        ]
        return max(fits, key=lambda pair: pair[0])[1]

    def substituted(self, labels: Labels, bounds: tuple[float, float]) -> Floats:
        """Measured values as they are, and for a limit the mean of what lies beyond it."""
        return self.given(labels, np.full(len(labels), self.centre), self.spread, bounds)

    def given(self, labels: Labels, centres: Floats, spread: float, bounds: tuple[float, float]) -> Floats:
        """The same, if each row's value is normal on this scale about its own centre."""
        values, rows = labels.stated, labels.censored
        if rows.any():
            within = _bounded(labels[rows], bounds)
            means = _moments(_scaled(within, self.log), centres[rows], spread)[0]
            values[rows] = within.nearest(np.exp(means) if self.log else means)
        return values


def log_normal_gain(labels: Labels) -> float:
    """How much likelier a log-normal distribution makes positive labels than a normal one, in logs."""
    if not len(labels) or not np.ptp(labels.stated):
        return 0.0
    return _fit_marginal(labels, True)[0] - _fit_marginal(labels, False)[0]


def tobit_values(
    labels: Labels, marginal: Marginal, bounds: tuple[float, float], estimate: Callable[[Floats], Floats]
) -> Floats:
    """Each limit's expected value given its row's features, under a Tobit model.

    ``estimate`` predicts every one of the values that it is given from the others.
    """
    values, ends = marginal.substituted(labels, bounds), _scaled(_bounded(labels, bounds), marginal.log)
    for _ in range(_TOBIT_ROUNDS):
        index = estimate(np.log(values) if marginal.log else values)
        _, centres, spread = _fit_tobit(ends, index, marginal.spread)
        values = marginal.given(labels, centres, spread, bounds)
    return values


def _bounded(labels: Labels, bounds: tuple[float, float]) -> Labels:
    """An open end stops at the response's bound, if that lies on the open side."""
    low, high = bounds
    return Labels(
        np.where(np.isinf(labels.lower) & (low < labels.upper), low, labels.lower),
        np.where(np.isinf(labels.upper) & (high > labels.lower), high, labels.upper),
    )


def _scaled(labels: Labels, log: bool) -> Labels:
    if not log:
        return labels
    with np.errstate(divide="ignore"):
        return Labels(np.log(labels.lower.clip(0)), np.log(labels.upper.clip(0)))


def _moments(ends: Labels, centres: Floats, spread: float) -> tuple[Floats, Floats, Floats]:
    """The mean, variance and log probability of a normal distribution between each row's ends."""
    low, high = (
        ((end - centres) / spread).clip(-_FARTHEST_SCORE, _FARTHEST_SCORE) for end in (ends.lower, ends.upper)
    )
    # In the lower tail, where small probabilities keep their precision.
    sign = np.where(low + high > 0, -1, 1)
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    low = np.minimum(low, high - 1e-6)
    mass = log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))
    at_low, at_high = (np.exp(-(end**2) / 2 - mass) / np.sqrt(2 * np.pi) for end in (low, high))
    mean = at_low - at_high
    variance = (1 + low * at_low - high * at_high - mean**2).clip(0, 1)
    return ends.nearest(centres + spread * sign * mean), variance * spread**2, mass


def _fit_tobit(ends: Labels, index: Floats, widest: float) -> tuple[float, Floats, float]:
    """A censored normal regression on ``index``: its log likelihood, each row's centre, and the deviation.

    The index was learnt from substituted values, which flatten it, so its slope is at least 1.
    """
    censored, limits, offsets = ends.censored, ends[ends.censored], index - index.mean()

    def normal(parameters: Floats) -> tuple[Floats, float]:
        shift, slope, log_share = parameters
        return index.mean() + shift * widest + slope * offsets, widest * np.exp(log_share)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        (centres, spread), values, variances = normal(parameters), ends.lower.copy(), np.zeros(len(ends))
        values[censored], variances[censored], masses = _moments(limits, centres[censored], spread)
        scores = (values - centres) / spread
        densities = -(scores[~censored] ** 2) / 2 - parameters[2]
        # By Fisher's identity, the gradient is the one to expect of the values themselves.
        by_spread = np.sum(scores**2 + variances / spread**2 - 1)
        gradient = np.array([scores.sum() * widest / spread, scores @ offsets / spread, by_spread])
        return -(densities.sum() + masses.sum()) / len(ends), -gradient / len(ends)

    bounds = (-_STEEPEST, _STEEPEST), (1, _STEEPEST), (np.log(_NARROWEST), 0)
    found = minimize(loss, (0, 1, -np.log(_MOST_WIDENING)), method="L-BFGS-B", jac=True, bounds=bounds)
    constant = np.count_nonzero(~censored) * np.log(widest * np.sqrt(2 * np.pi))
    return -found.fun * len(ends) - constant, *normal(found.x)


def _fit_marginal(labels: Labels, log: bool) -> tuple[float, Marginal]:
    """With its log likelihood, in the response's own units."""
    ends = _scaled(labels, log)
    stated, exact = ends.stated, ends.lower[~labels.censored]
    # Where most labels are one limit, only the exact values show the scale.
    shown = max(stated.std(), np.abs(exact - np.median(stated)).sum() / max(len(exact), 1))
    widest = _MOST_WIDENING * (shown if np.ptp(stated) else 1.0)
    likelihood, centres, spread = _fit_tobit(ends, np.full(len(ends), stated.mean()), widest)
    return likelihood - log * exact.sum(), Marginal(log, float(centres[0]), float(spread))
