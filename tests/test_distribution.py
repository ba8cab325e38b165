import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ssel_dask.labels import Labels
from ssel_dask.stack.distribution import (
    LEVELS,
    Calibration,
    Distribution,
    LevelDistribution,
    calibrate,
    copula_correlation,
    joint_chance,
)
from ssel_dask.stack.estimates import TREE_LEVELS, Estimates
from ssel_dask.stack.gaussian import FactorGaussian
from ssel_dask.store.codec import pack, unpack

FREE, POSITIVE = (-np.inf, np.inf), (0.0, np.inf)
NORMAL = stats.norm.ppf(LEVELS)


def rows_of(quantiles, count=1):
    return Distribution(np.tile(quantiles, (count, 1)).astype(float))


def limits(*pairs):
    return Labels(*np.array(pairs, dtype=float).T)


def tail_chance(distribution, values):
    """The two-sided p-value."""
    return 2 * stats.norm.sf(np.abs(distribution.normal_scores(Labels.exactly(values))))


def test_a_normal_answers_as_a_normal():
    normal, x = rows_of(3 + 2 * NORMAL, 4), np.array([-4.0, 2.0, 3.0, 8.5])
    z = (x - 3) / 2
    assert normal.quantile([0.003, 0.6])[0] == pytest.approx(stats.norm.ppf([0.003, 0.6], 3, 2))
    assert normal.at_scores(z[:, None])[:, 0] == pytest.approx(x)
    assert normal.below(x, False) == pytest.approx(stats.norm.cdf(z))
    assert normal.normal_scores(Labels.exactly(x)) == pytest.approx(z)
    assert (normal.mean()[0], normal.deviation()[0]) == pytest.approx((3, 2), rel=1e-3)
    crps = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert normal.crps(x) == pytest.approx(crps, rel=0.01)


def test_ties_are_steps_of_probability():
    coin = rows_of(LEVELS > 0.7)
    assert set(coin.quantile(np.linspace(0.001, 0.999, 200))[0]) == {0, 1}
    assert coin.below(0, False) == pytest.approx(0, abs=1e-5)
    assert coin.below(0, True) == coin.below(1, False) == pytest.approx(0.7, abs=0.02)
    assert coin.normal_scores(limits((0, 0))) == pytest.approx(stats.norm.ppf(0.35), abs=0.03)
    assert coin.deviation() == pytest.approx(0.21**0.5, abs=0.01)


@pytest.mark.parametrize("quantiles", [NORMAL, 0 * NORMAL, np.maximum(NORMAL, 0)])
def test_far_outliers_stay_in_order(quantiles):
    for side in (-1, 1):
        chances = tail_chance(rows_of(quantiles, 8), side * 10.0 ** np.arange(1, 9))
        assert (np.diff(chances) < 0).all()
        assert 0 < chances[-1] < chances[0] < 1e-5


def test_within_limits_is_the_truncated_distribution():
    found = rows_of(NORMAL, 4).within(limits((-np.inf, -1), (2, np.inf), (0.5, 0.5), (np.nan, np.nan)))
    expected = [stats.truncnorm.mean(-np.inf, -1), stats.truncnorm.mean(2, np.inf), 0.5, 0]
    assert found.mean() == pytest.approx(expected, abs=0.01)


def test_a_limit_that_the_model_missed_leaves_room_in_proportion_to_the_miss():
    found = rows_of(50 + NORMAL, 2).within(limits((-np.inf, 0.1), (500, np.inf)))
    low, high = found.quantile([0.05, 0.95])
    assert low == pytest.approx([0.005, 0.095], abs=0.001)
    assert 500 < high[0] < 520 and high[1] > 1_000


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
    changed = both.within(under), both.widened(x, POSITIVE)
    answers = [
        both.quantile([0.3])[:, 0],
        both.below(1, True),
        both.normal_scores(under),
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


def plain(values):
    return Estimates(values, np.zeros(len(values)))


def held_out(estimates, y, rows, bounds=FREE):
    """Calibrated on the first rows: the distribution of the others, and their labels."""
    calibration = calibrate(estimates[:rows], Labels.exactly(y[:rows]), None, bounds)
    return calibration.distribution(estimates[rows:], bounds), y[rows:]


def misses(distribution, y):
    lower, upper = distribution.quantile([0.05, 0.95]).T
    return np.array([y < lower, y > upper])


def test_skewed_error_that_grows_with_the_value_is_covered_in_every_fifth():
    random = np.random.default_rng(0)
    values = np.exp(random.normal(size=30_000))
    found, y = held_out(plain(values), values * random.lognormal(-0.18, 0.6, 30_000), 10_000, POSITIVE)
    for fifth in np.split(np.argsort(values[10_000:]), 5):
        assert misses(found[fifth], y[fifth]).mean(axis=1) == pytest.approx([0.05, 0.05], abs=0.025)
    assert (found.quantile([0.001]) > 0).all()
    assert (tail_chance(found, y) < 0.01).mean() == pytest.approx(0.01, abs=0.006)
    assert min((tail_chance(found, y * slip) < 0.02).mean() for slip in (0.1, 10)) > 0.8


@pytest.mark.parametrize("sign", ["disagreement", "trees"])
def test_width_follows_a_sign_of_doubt(sign):
    random = np.random.default_rng(0)
    values, deviations = random.normal(size=3_000), random.choice([0.3, 2], 3_000)
    trees = values[:, None] + 0.5 * deviations[:, None] * stats.norm.ppf(TREE_LEVELS)
    estimates = Estimates(values, 0 * values, trees) if sign == "trees" else Estimates(values, deviations)
    found, _ = held_out(estimates, random.normal(values, deviations), 1_000)
    assert np.median(np.abs(found.deviation() / deviations[1_000:] - 1)) < 0.2


@pytest.mark.parametrize("noisier", [1, 7])
def test_width_follows_a_noisy_part_of_the_table_if_there_is_one(noisier):
    random = np.random.default_rng(0)
    values, x = random.normal(size=3_000), random.normal(size=(3_000, 30))
    x[::9, 4] = np.nan
    noisy = x[:, 4] > 0.5
    y = random.normal(values, np.where(noisy, noisier, 1))
    calibration = calibrate(plain(values[:600]), Labels.exactly(y[:600]), None, FREE, features=x[:600])
    missed = misses(calibration.distribution(plain(values), FREE, x), y).sum(axis=0)
    assert [missed[noisy].mean(), missed[~noisy].mean()] == pytest.approx([0.1, 0.1], abs=0.04)
    assert bool(calibration.model.stumps) == (noisier > 1)


def test_zeros_get_their_chance():
    random = np.random.default_rng(0)
    present = random.uniform(0.05, 0.9, 3_000)
    found, _ = held_out(
        plain(5 * present), (random.random(3_000) < present) * random.gamma(5, 1, 3_000), 1_500, POSITIVE
    )
    assert np.abs(found.below(0, True) - (1 - present[1_500:])).mean() < 0.07


def test_a_few_valued_response_has_those_values_for_quantiles():
    random = np.random.default_rng(0)
    chance = random.uniform(0.1, 0.9, 2_000)
    found, _ = held_out(plain(2 * chance - 1), random.binomial(2, chance) - 1.0, 1_000)
    assert set(found.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).ravel()) == {-1, 0, 1}
    assert np.abs(1 - found.below(0, True) - chance[1_000:] ** 2).mean() < 0.05


def test_a_value_just_under_a_common_one_is_no_outlier_if_it_was_seen():
    random = np.random.default_rng(0)
    values = np.exp(random.normal(size=3_000))
    y = np.maximum(values * random.lognormal(0, 0.5, 3_000), 0.5)
    y[np.flatnonzero(y == 0.5)[:5]] = 0.4
    found, _ = held_out(plain(np.maximum(values, 0.5)), y, 2_000, POSITIVE)
    low = found[values[2_000:] < 0.5]
    assert tail_chance(low, np.full(len(low), 0.4)).min() > 0.001


@pytest.mark.parametrize(
    ("groups", "size", "shared", "signal"), [(8, 1, 0, 1), (40, 1, 0, 0), (5, 20, 0.5, 1), (5, 20, 0.9, 0)]
)
def test_few_labels_or_groups_still_cover(groups, size, shared, signal):
    """Each group is held out in turn, so without a signal the prediction betrays its labels."""
    random, group, covered = np.random.default_rng(0), np.arange(groups).repeat(size), []
    for _ in range(150):
        x = signal * random.normal(size=len(group))
        errors = random.normal(0, shared**0.5, groups)[group] + random.normal(
            0, (1 - shared) ** 0.5, len(group)
        )
        others = (errors.sum() - np.bincount(group, errors)[group]) / (len(group) - size)
        calibration = calibrate(plain(x + others), Labels.exactly(x + errors), group, FREE)
        new = signal * random.normal(size=50)
        found = calibration.distribution(plain(new + errors.mean()), FREE)
        covered.append(1 - misses(found, new + random.normal(size=50)).sum(axis=0).mean())
    assert 0.87 < np.mean(covered) < 0.965


@pytest.mark.parametrize("side", [-1, 1])
def test_a_limit_is_neither_a_tie_nor_an_error(side):
    random = np.random.default_rng(0)
    values = random.normal(size=1_000)
    y = random.normal(values, 0.7)
    past = side * y > 0.3
    ends = np.sort([np.where(past, side * 0.3, y), np.where(past, side * np.inf, y)], axis=0)
    found = calibrate(plain(values), Labels(*ends), None, FREE).distribution(plain(values), FREE)
    truth = values[:, None] + 0.7 * stats.norm.ppf([0.05, 0.5, 0.95])
    assert np.abs(found.quantile([0.05, 0.5, 0.95]) - truth)[side * truth < 0.3].mean() < 0.1
    assert np.abs(found.mean() - values).mean() < 0.1
    assert found.below(side * 0.3, True) == pytest.approx(found.below(side * 0.3, False))


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("share_hidden", [1.0, 0.5])
def test_only_a_tail_that_was_never_seen_is_doubted(side, share_hidden):
    """The model is sure of itself, and beyond the limit it finds only half of the depth."""
    random = np.random.default_rng(0)
    y = random.normal(size=1_000)
    past, hidden = side * y > 0, random.random(len(y)) < share_hidden
    values = np.where(past & (share_hidden == 1), y / 2, y) + random.normal(0, 0.05, len(y))
    ends = np.sort([np.where(past & hidden, 0, y), np.where(past & hidden, side * np.inf, y)], axis=0)
    found = calibrate(plain(values), Labels(*ends), None, FREE).distribution(plain(values), FREE)
    low, high = found.quantile([0.05, 0.95]).T
    assert np.mean(((low <= y) & (y <= high))[past]) > 0.8
    assert np.mean((high - low)[~past | (share_hidden < 1)]) < 0.25


def test_fill_is_calibrated_at_each_level_of_knowledge():
    random = np.random.default_rng(0)

    def copies(rows):
        group, knowledge = np.tile(np.arange(rows), 3), np.repeat([0.1, 0.6, 0.98], rows)
        y = random.normal(size=rows)[group]
        values = knowledge * y + np.sqrt(knowledge * (1 - knowledge)) * random.normal(size=3 * rows)
        return Estimates(values, 0 * y, None, knowledge, np.ones(3 * rows)), y, group

    (estimates, y, group), (new, truth, _) = copies(600), copies(2_000)
    found = calibrate(estimates, Labels.exactly(y), group, FREE).distribution(new, FREE)
    assert misses(found, truth).sum(axis=0).reshape(3, -1).mean(axis=1) == pytest.approx(0.09, abs=0.04)
    assert found.deviation().reshape(3, -1).mean(axis=1) == pytest.approx(np.sqrt([0.9, 0.4, 0.02]), rel=0.2)


@pytest.mark.parametrize("noisier", [40, 1])
def test_with_weights_it_is_for_a_measurement_like_those_that_count(noisier):
    """Weights that have nothing to do with the errors only leave fewer rows to go by."""
    random = np.random.default_rng(0)
    values, careless = random.normal(size=2_000), np.arange(2_000) % 2 == 1
    labels = Labels.exactly(random.normal(values, np.where(careless, noisier, 1) * 0.05))
    calibration = calibrate(plain(values), labels, None, FREE, np.where(careless, 1 / 1_600, 1))
    low, high = calibration.distribution(plain(values), FREE).quantile([0.05, 0.95]).T
    assert np.mean(high - low) == pytest.approx(2 * 1.645 * 0.05, rel=0.1)


def test_no_error_gives_no_width():
    values = np.linspace(1, 2, 30)
    found, y = held_out(plain(values), values, 20)
    assert found.quantile([0.05, 0.95]) == pytest.approx(np.column_stack([y, y]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    rows=st.sampled_from([5, 6, 13, 60]),
    kinds=st.tuples(*[st.sampled_from(["constant", "counts", "normal", "one wild"])] * 2),
    unit=st.sampled_from([1e-20, 1, 1e20]),
    groups=st.sampled_from([None, 1, 2, 5]),
    censored=st.sampled_from([0, 0, 0.4, 1]),
    bounds=st.sampled_from([FREE, POSITIVE]),
    has_trees=st.booleans(),
    is_fill=st.booleans(),
)
def test_any_sample_gives_a_stored_distribution_that_is_the_same_row_by_row(
    rows, kinds, unit, groups, censored, bounds, has_trees, is_fill
):
    random = np.random.default_rng(rows)
    drawn = {
        "constant": lambda: np.full(rows, 0.1),
        "counts": lambda: random.poisson(0.7, rows),
        "normal": lambda: random.normal(2, 1, rows),
        "one wild": lambda: np.append(1e9, random.random(rows - 1)),
    }
    values, y = ((unit * drawn[kind]().astype(float)).clip(*bounds) for kind in kinds)
    trees = np.sort(values[:, None] * random.lognormal(size=(rows, len(TREE_LEVELS)))).astype(np.float32)
    fill = (random.random(rows).round(1), np.full(rows, unit)) if is_fill else ()
    estimates = Estimates(values, 0 * values, trees if has_trees else None, *fill)
    labels = Labels(np.where(random.random(rows) < censored, -np.inf, y), y)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        calibration = calibrate(estimates, labels, groups and 7 * (np.arange(rows) % groups), bounds)
        quantiles = calibration.distribution(estimates, bounds).quantiles
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.min() >= bounds[0]

    stored, _ = unpack(pack(calibration), Calibration)
    values[0] = np.nan
    assert np.isnan(stored.distribution(estimates[:2], bounds).quantiles[0]).all()
    assert (stored.distribution(estimates[3:4], bounds).quantiles == quantiles[3]).all()
    assert stored.distribution(estimates[:0], bounds).quantile([0.5]).shape == (0, 1)


CORRELATION = np.array([[1, 0.9, -0.4, 0], [0.9, 1, -0.3, 0], [-0.4, -0.3, 1, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_the_copula_finds_the_correlation_behind_yes_and_no(share):
    hidden = np.random.default_rng(0).multivariate_normal(np.zeros(4), CORRELATION, 8_000)
    rates = np.array([1 - share, share])
    coin = LevelDistribution(np.tile(rates, (len(hidden), 1)), np.array([0.0, 1]), rates)
    for column in (1, 2):
        hidden[:, column] = coin.normal_scores(
            Labels.exactly(1.0 * (hidden[:, column] > stats.norm.isf(share)))
        )
    found = copula_correlation(FactorGaussian.fit(hidden), np.arange(4), np.array([0, 1, 1, 0], bool), None)
    assert found == pytest.approx(CORRELATION, abs=0.08)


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
