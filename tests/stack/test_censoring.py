"""What learners are given in place of a limit."""

import numpy as np
import pytest
from scipy.stats import CensoredData, norm

from ssel_dask.labels import Labels
from ssel_dask.stack.censoring import Marginal, tobit_values
from ssel_dask.stack.target import obstacle

ANYWHERE = (-np.inf, np.inf)


def below(y, limit):
    return Labels(np.where(y < limit, -np.inf, y), np.maximum(y, limit))


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_the_marginal_is_the_maximum_likelihood_one(share):
    y = np.random.default_rng(0).normal(-40, 3, 400)
    labels = below(y, np.quantile(y, share))
    found = Marginal.of(labels, log=False)
    expected = norm.fit(CensoredData.left_censored(labels.stated, labels.censored))
    assert (found.centre, found.spread) == pytest.approx(expected, abs=0.02)


def test_limits_follow_a_feature_that_orders_the_measured_values():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = -40 + 3 * x + random.normal(size=300)
    labels = below(y, np.quantile(y, 0.8))
    values = tobit_values(
        labels, Marginal.of(labels, log=False), ANYWHERE, lambda y: np.polyval(np.polyfit(x, y, 1), x)
    )
    assert np.sqrt(np.mean((values - y) ** 2)) < 1.2


def test_two_sides_of_one_limit_have_no_scale():
    sides = Labels(np.resize([-np.inf, 10], 20), np.resize([10, np.inf], 20))
    assert "--levels 'NAME=<10,>10'" in obstacle(sides)
    assert obstacle(Labels(np.resize([-np.inf, 12], 20), sides.upper)) is None
