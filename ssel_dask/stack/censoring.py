"""Numbers for learners to train on, where the laboratory gave only a limit."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from scipy.special import log_ndtr

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels

_MARGINAL_ROUNDS = 30
_TOBIT_ROUNDS = 2
_MOST_WIDENING = 2.5
"""Over the stated numbers' spread. With few exact values, nothing else holds the estimate back."""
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
    """Each limit's expected value given its row's features, by expectation and maximisation.

    ``estimate`` predicts every one of the values that it is given from the others.
    """
    values, ends = marginal.substituted(labels, bounds), _scaled(_bounded(labels, bounds), marginal.log)
    spread = marginal.spread
    for _ in range(_TOBIT_ROUNDS):
        centres = estimate(np.log(values) if marginal.log else values)
        spread = min(_fit_spread(ends, centres, spread), marginal.spread)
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


def _expected(ends: Labels, centres: Floats, spread: float) -> tuple[Floats, Floats]:
    values, variances, rows = ends.lower.copy(), np.zeros(len(ends)), ends.censored
    if rows.any():
        values[rows], variances[rows], _ = _moments(ends[rows], centres[rows], spread)
    return values, variances


def _fit_spread(ends: Labels, centres: Floats, spread: float, rounds: int = 5) -> float:
    for _ in range(rounds):
        values, variances = _expected(ends, centres, spread)
        spread = float(np.sqrt(np.mean((values - centres) ** 2 + variances))) or spread
    return spread


def _fit_marginal(labels: Labels, log: bool) -> tuple[float, Marginal]:
    """With its log likelihood, in the response's own units."""
    ends, censored = _scaled(labels, log), labels.censored
    centres, spread = np.full(len(ends), ends.stated.mean()), float(ends.stated.std()) or 1.0
    widest = _MOST_WIDENING * spread
    for _ in range(_MARGINAL_ROUNDS if censored.any() else 0):
        centres[:] = _expected(ends, centres, spread)[0].mean()
        spread = min(_fit_spread(ends, centres, spread, rounds=1), widest)
    exact = ends.lower[~censored]
    density = -(((exact - centres[0]) / spread) ** 2 + np.log(2 * np.pi)) / 2 - np.log(spread) - log * exact
    masses = _moments(ends[censored], centres[censored], spread)[2].sum() if censored.any() else 0.0
    return float(density.sum() + masses), Marginal(log, float(centres[0]), spread)
