"""From a stack's estimate to each level's probability: a cumulative link model (McCullagh 1980).

Its predictors are those of beta calibration (Kull, Silva Filho and Flach 2017) and of Platt scaling.
"""

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize
from scipy.special import expit, logit

from ssel_dask.arrays import Floats
from ssel_dask.features import Features
from ssel_dask.labels import Labels
from ssel_dask.stack.distribution.levels import LevelDistribution, allowed_levels
from ssel_dask.stack.estimates import Estimates

_EDGE = 0.01
"""Added before taking logarithms, as an estimate can be the lowest or the highest level itself."""
_NEUTRAL_SLOPES = np.array([1.0, 1.0, 0.0])
"""With these, the probability of yes is the estimate itself."""
_ADDED_ROWS = 2.0
"""Of each level, spread over all rows (label smoothing). A few rows can split cleanly by luck."""


class CumulativeLink(Struct, frozen=True, tag=True):
    """P(level <= k) = expit(cuts[k] - slopes @ predictors), but for a share that is spread evenly."""

    numbers: Floats
    base_rates: Floats
    cuts: Floats
    slopes: Floats
    lapse: float
    """That share, by Laplace's rule of succession: n labels cannot show an event to be rarer than 1 / n."""

    def distribution(
        self, estimates: Estimates, bounds: tuple[float, float], features: Features | None = None
    ) -> LevelDistribution:
        latent = (_predictors(estimates.values, self.numbers) * self.slopes).sum(axis=1)
        probabilities = _probabilities(expit(self.cuts - latent[:, None]), self.lapse)
        return LevelDistribution(probabilities, self.numbers, self.base_rates)


def fit_link(values: Floats, labels: Labels, numbers: Floats, weights: Floats, rows: float) -> CumulativeLink:
    """By maximum likelihood. The out-of-fold ``values`` are worth as much as ``rows`` independent ones.

    The slopes cannot be negative, and have a standard normal prior about the neutral ones.
    """
    allowed, predictors = allowed_levels(labels, numbers), _predictors(values, numbers)
    weights, lapse = weights * rows / weights.sum(), len(numbers) / (rows + len(numbers))
    base_rates = (weights @ (allowed / allowed.sum(axis=1, keepdims=True)) + 1) / (rows + len(numbers))
    centre = weights @ predictors / rows
    centred, smoothing = predictors - centre, _ADDED_ROWS / rows

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, cuts = parameters[:3], parameters[3:].cumsum()
        through = expit(cuts - (centred @ slopes)[:, None])
        probabilities = _probabilities(through, lapse)
        likelihood = (probabilities * allowed).sum(axis=1)
        fit = weights @ (np.log(likelihood) + smoothing * np.log(probabilities).sum(axis=1))
        by_level = weights[:, None] * (allowed / likelihood[:, None] + smoothing / probabilities)
        by_cut = (1 - lapse) * np.diff(by_level) * through * (1 - through)
        gradient = [
            slopes - _NEUTRAL_SLOPES - by_cut.sum(axis=1) @ centred,
            by_cut.sum(axis=0)[::-1].cumsum()[::-1],
        ]
        return np.square(slopes - _NEUTRAL_SLOPES).sum() / 2 - fit, np.concatenate(gradient)

    # The first cut, and then the steps to the others, which keep them in order.
    start = np.append(_NEUTRAL_SLOPES, np.diff(logit(base_rates.cumsum()[:-1]), prepend=0))
    limits = [(None if place == 3 else 0, None) for place in range(len(start))]
    found = minimize(loss, start, jac=True, bounds=limits, method="L-BFGS-B").x
    return CumulativeLink(numbers, base_rates, found[3:].cumsum() + centre @ found[:3], found[:3], lapse)


def _predictors(values: Floats, numbers: Floats) -> Floats:
    share = ((values - numbers[0]) / (numbers[-1] - numbers[0])).clip(0, 1)
    # The logit's slope at one half is 4.
    return np.column_stack([np.log(share + _EDGE), -np.log(1 - share + _EDGE), 4 * share])


def _probabilities(through: Floats, lapse: float) -> Floats:
    return (1 - lapse) * np.diff(through, prepend=0, append=1) + lapse / (through.shape[1] + 1)
