import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import LEVELS, Distribution, fit_dependence, joint_chance

FREE, POSITIVE = (-np.inf, np.inf), (0.0, np.inf)
NORMAL = stats.norm.ppf(LEVELS)


def rows_of(quantiles, count=1):
    return Distribution(np.tile(quantiles, (count, 1)).astype(float))


def limits(*pairs):
    return Labels(*np.array(pairs, dtype=float).T)


def test_a_normal_answers_as_a_normal():
    normal, x = rows_of(3 + 2 * NORMAL, 4), np.array([-4.0, 2.0, 3.0, 8.5])
    z = (x - 3) / 2
    assert normal.quantile([0.003, 0.6])[0] == pytest.approx(stats.norm.ppf([0.003, 0.6], 3, 2))
    assert normal.at_scores(z[:, None])[:, 0] == pytest.approx(x)
    assert normal.below(x, False) == pytest.approx(stats.norm.cdf(z))
    assert normal.normal_scores(Labels.exactly(x)) == pytest.approx(z)
    assert normal.tail_chance(x) == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert (normal.mean()[0], normal.deviation()[0]) == pytest.approx((3, 2), rel=1e-3)
    crps = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert normal.crps(x) == pytest.approx(crps, rel=0.01)


def test_ties_are_steps_of_probability():
    coin = rows_of(LEVELS > 0.7)
    assert set(coin.quantile(np.linspace(0.001, 0.999, 200))[0]) == {0, 1}
    assert coin.below(0, False) == pytest.approx(0, abs=1e-5)
    assert coin.below(0, True) == coin.below(1, False) == pytest.approx(0.7, abs=0.02)
    assert coin.normal_scores(limits((0, 0))) == pytest.approx(stats.norm.ppf(0.35), abs=0.03)
    assert coin.tail_chance(np.zeros(1)) == 1
    assert coin.deviation() == pytest.approx(0.21**0.5, abs=0.01)


@pytest.mark.parametrize("quantiles", [NORMAL, 0 * NORMAL, np.maximum(NORMAL, 0)])
def test_far_outliers_stay_in_order(quantiles):
    for side in (-1, 1):
        chances = rows_of(quantiles, 8).tail_chance(side * 10.0 ** np.arange(1, 9))
        assert (np.diff(chances) < 0).all()
        assert 0 < chances[-1] < chances[0] < 1e-5


def test_within_limits_is_the_truncated_distribution():
    found = rows_of(NORMAL, 4).within(limits((-np.inf, -1), (2, np.inf), (0.5, 0.5), (np.nan, np.nan)))
    expected = [stats.truncnorm.mean(-np.inf, -1), stats.truncnorm.mean(2, np.inf), 0.5, 0]
    assert found.mean() == pytest.approx(expected, abs=0.01)


def test_within_an_unexpected_limit_stays_near_it():
    low, high = rows_of(50 + NORMAL, 2).within(limits((-np.inf, 0.1), (90, np.inf))).quantiles
    assert 0 <= low[0] < low[-1] <= 0.1
    assert 90 <= high[0] < high[-1] < 93


def test_widening_adds_variance_and_keeps_shape():
    assert rows_of(NORMAL, 3).widened(np.array([0, 0.5, 8]), FREE).deviation() == pytest.approx(
        np.sqrt([1, 1.5, 9]), rel=1e-3
    )
    assert rows_of(0 * NORMAL).widened(4.0, POSITIVE).quantiles[0] == pytest.approx(np.maximum(2 * NORMAL, 0))
    mostly_zero = rows_of(np.maximum(NORMAL - 1, 0))
    assert mostly_zero.widened(0.01, POSITIVE).below(0, True) == mostly_zero.below(0, True)


def test_a_row_without_a_prediction_has_no_answers():
    both, x = Distribution(np.array([NORMAL, np.nan * NORMAL])), np.ones(2)
    under = limits((-np.inf, 1), (-np.inf, 1))
    changed = both.within(under), both.shifted(x, POSITIVE), both.widened(x, POSITIVE)
    answers = [
        both.quantile([0.3])[:, 0],
        both.below(1, True),
        both.normal_scores(under),
        both.tail_chance(x),
    ]
    for answer in [*answers, both.deviation(), both.crps(x), *(each.mean() for each in changed)]:
        assert np.isnan(answer).tolist() == [False, True]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0, 0.1, 1, 30]), min_size=len(LEVELS), max_size=len(LEVELS)))
def test_quantiles_and_chances_are_inverses(rises):
    levels = np.linspace(0.0005, 0.9995, 97)
    each = rows_of(np.cumsum(rises), len(levels))
    values = each.quantile(levels)[0]
    assert (np.diff(values) >= 0).all()
    assert (each.below(values, False) <= levels + 1e-9).all()
    assert (each.below(values, True) >= levels - 1e-9).all()


CORRELATION = np.array([[1, 0.9, -0.4, 0], [0.9, 1, -0.3, 0], [-0.4, -0.3, 1, 0], [0, 0, 0, 1]])


def test_dependence_of_a_few_responses_with_gaps():
    random = np.random.default_rng(0)
    scores = random.multivariate_normal(np.zeros(4), CORRELATION, 4_000).T
    scores[random.random(scores.shape) < 0.3] = np.nan
    found = fit_dependence(np.vstack([scores, np.full(4_000, np.nan), np.zeros(4_000)]))
    assert found.correlation(range(4)) == pytest.approx(CORRELATION, abs=0.05)
    assert found.correlation([0, 4, 5]) == pytest.approx(np.eye(3))
    assert found.loadings @ found.loadings.T + np.diag(found.noise) == pytest.approx(
        found.correlation(range(6))
    )


@pytest.mark.parametrize("strength", [0, 0.4])
def test_dependence_of_many_responses_beats_their_sample_correlation(strength):
    random = np.random.default_rng(0)
    loadings = strength * random.normal(size=(1_200, 3))
    scores = loadings @ random.normal(size=(3, 60)) + random.normal(size=(1_200, 60))
    deviations = np.sqrt(1 + (loadings**2).sum(axis=1, keepdims=True))
    truth = (loadings @ loadings.T + np.eye(1_200)) / deviations / deviations.T
    found = fit_dependence(scores / deviations).correlation(range(1_200))
    assert np.std(found - truth) < 0.85 * np.std(np.corrcoef(scores) - truth)


@pytest.mark.parametrize("terms", [1, 2, 3, 4])
def test_joint_chance_is_the_normal_integral(terms):
    random = np.random.default_rng(terms)
    low, high = (
        random.uniform(-0.3, 0.5, (12, terms)).clip(0),
        random.uniform(0.5, 1.3, (12, terms)).clip(0, 1),
    )
    correlation = CORRELATION[:terms, :terms]
    draws = stats.norm.cdf(random.multivariate_normal(np.zeros(terms), correlation, 100_000))
    expected = [((a < draws) & (draws < b)).all(axis=1).mean() for a, b in zip(low, high, strict=True)]
    found = joint_chance(low, high, correlation)
    assert found == pytest.approx(expected, abs=0.008)
    assert joint_chance(low[5:6], high[5:6], correlation) == found[5]


def test_two_terms_on_one_response_overlap():
    low, high = np.array([[0.2, 0], [0.7, 0], [np.nan, 0]]), np.array([[1, 0.6], [1, 0.6], [1, 0.6]])
    assert joint_chance(low, high, np.ones((2, 2))) == pytest.approx([0.4, 0, np.nan], abs=0.01, nan_ok=True)
