"""Error away from the measured rows, and the reasons for extrapolating, beside a real forest's errors."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor

from ssel_dask.features import FeatureMatrix
from ssel_dask.neighbours import UNIT, NeighbourIndex, Space, nearest_distances
from ssel_dask.stack.domain import Domain, Growth, Measured, Sources, fit_domain, fit_growth
from ssel_dask.stack.domain.growth import _fit_trends
from ssel_dask.store.codec import pack, unpack


@dataclass
class Fit:
    domain: Domain
    growth: Growth
    forest: ExtraTreesRegressor
    folds: np.ndarray
    mse: float

    def variances(self, x):
        return self.mse + self.growth.added_variance(self.domain.locate(x), self.forest.predict(x))

    def claimed_over_real(self, x, y):
        return np.sqrt(self.variances(x).mean() / np.mean((y - self.forest.predict(x)) ** 2))

    def coverage(self, x, y):
        return np.mean(np.abs(y - self.forest.predict(x)) < 1.645 * np.sqrt(self.variances(x)))

    def reasons(self, x):
        return self.domain.locate(x).reasons


def fit(x, y, sources=None, dates=(), groups=None, pooled=()):
    folds = (np.arange(len(x)) if groups is None else groups) % 5
    measured, oof = ~np.isnan(y), np.zeros(len(x))

    def grow(rows):
        return ExtraTreesRegressor(20, min_samples_leaf=2, random_state=0).fit(x[rows], y[rows])

    for fold in range(5):
        oof[folds == fold] = grow(measured & (folds != fold)).predict(x[folds == fold])
    forest = grow(measured)
    shares = 100 * forest.feature_importances_
    sources = sources or [f"x{column}" for column in range(x.shape[1])]
    categories = {"rock": "rock" in pooled} if "rock" in sources else {}
    domain = fit_domain(x, folds, Sources.of(sources, dates, categories), shares)
    rows, errors = np.flatnonzero(measured), (y - oof)[measured]
    growth = fit_growth(Measured(domain, rows, x[rows]), y[rows], errors, np.mean(errors**2), shares)
    return Fit(domain, growth, forest, folds, np.mean(errors**2))


def sites(count, rows, seed):
    """Tight clusters of rows, each with an offset that its features do not foretell."""
    random = np.random.default_rng(seed)
    site = np.repeat(np.arange(count), rows)
    x = random.normal(size=(count, 4))[site] + random.normal(0, 0.05, (len(site), 4))
    return x, x[:, 0] + random.normal(size=count)[site] + random.normal(0, 0.2, len(site)), site


@pytest.mark.parametrize("rows", [8, 25])
def test_error_on_new_sites_is_foreseen_without_being_told_of_sites(rows):
    x, y, site = sites(400, rows, 0)
    found = fit(x[site < 60], y[site < 60])
    new = x[site >= 60], y[site >= 60]
    assert found.mse < 0.1 * np.mean((new[1] - found.forest.predict(new[0])) ** 2)
    assert 0.8 < found.claimed_over_real(*new) < 1.25
    assert 0.8 < found.coverage(*new) < 0.97


def test_nothing_is_added_twice_when_folds_already_hold_out_sites():
    x, y, site = sites(400, 6, 1)
    found = fit(x[site < 80], y[site < 80], groups=site[site < 80])
    assert np.sqrt(found.variances(x[site >= 80]).mean() / found.mse) == pytest.approx(1, abs=0.05)


def test_values_near_zero_by_chance_add_nothing_to_a_precise_fit():
    x = np.random.default_rng(11).random((20_300, 1))
    found = fit(x[:300], x[:300, 0] + np.random.default_rng(12).normal(0, 0.05, 300))
    assert np.sqrt(found.variances(x[300:]).mean() / found.mse) == pytest.approx(1, abs=0.03)
    assert found.reasons(x[:300].min(keepdims=True) / 6)[0] == ""


@pytest.mark.parametrize("signal", [0, 1, 10])
def test_rows_like_the_training_rows_keep_their_error_and_are_not_flagged(signal):
    random = np.random.default_rng(signal)
    x = np.column_stack(
        [random.normal(size=(2300, 3)), random.lognormal(size=2300), random.random((2300, 3))]
    )
    found = fit(x[:300], (signal * np.sin(x[:, 0]) + random.normal(size=2300))[:300])
    assert np.sqrt(found.variances(x[300:]).mean() / found.mse) == pytest.approx(1, abs=0.08)
    flagged = (found.reasons(x[300:]) != "") | found.growth.beyond(found.domain.locate(x[300:]))
    assert flagged.mean() < 0.02


@pytest.mark.parametrize("idle_columns", [1, 12])
def test_gaps_far_from_where_a_response_was_measured_are_flagged_and_wide(idle_columns):
    random = np.random.default_rng(2)
    x = random.uniform(0, 10, (400, 1 + idle_columns))
    east = x[:, 0]
    y = east + random.normal(0, 0.25, 400)
    found = fit(x, np.where(east <= 3, y, np.nan))
    location = found.domain.locate(x, found.folds)
    beyond = found.growth.beyond(location)
    assert beyond[east > 5].all() and not beyond[east <= 3].any()
    assert np.mean(location.reasons != "") < 0.02
    half_widths = 1.645 * np.sqrt(found.mse + found.growth.added_variance(location, found.forest.predict(x)))
    assert np.mean((np.abs(y - found.forest.predict(x)) < half_widths)[east > 5]) > 0.8
    assert np.median(half_widths[east <= 3]) < 0.6


def rocks(rows=300):
    random = np.random.default_rng(3)
    rock = random.integers(3, size=rows)
    x = np.column_stack([np.eye(3)[rock], random.normal(size=(rows, 2))])
    return x, 10.0 * rock + random.normal(0, 0.2, rows), ["rock"] * 3 + ["a", "b"]


def test_an_unseen_level_is_named_and_may_be_any_of_the_others():
    x, y, sources = rocks()
    found = fit(x, y, sources)
    new = x.copy()
    new[:, :3] = 0
    assert set(found.reasons(new)) == {"rock is empty or a category not seen in training"}
    assert found.coverage(new, y) > 0.9
    assert found.variances(x).max() < 0.2


def test_a_rare_pool_of_levels_is_unseen_and_a_rare_last_level_is_not():
    x, y, sources = rocks()
    x = np.insert(x, 3, 0, axis=1)
    x[:3, :4] = 0, 0, 0, 1
    assert "rock" in fit(x, y, ["rock", *sources], pooled=["rock"]).reasons(x[:1])[0]
    assert fit(x, y, ["rock", *sources]).reasons(x[:1])[0] == ""


def test_a_level_that_only_other_responses_were_measured_at_is_beyond():
    x, y, sources = rocks()
    third = x[:, 2] == 1
    found = fit(x, np.where(third, np.nan, y), sources)
    assert (found.growth.beyond(found.domain.locate(x, found.folds)) == third).all()
    assert found.coverage(x[third], y[third]) > 0.9


def test_a_gap_costs_what_its_feature_explains():
    random = np.random.default_rng(4)
    x = random.normal(size=(300, 3))
    found = fit(x, 3 * x[:, 0] + random.normal(0, 0.3, 300))
    new = np.array([[np.nan, 0, 0], [0, np.nan, 0], [0, np.nan, np.nan]])
    chief, idle, _ = found.variances(new)
    assert chief > 8 and idle < 0.3
    assert [reason.split()[0] for reason in found.reasons(new)] == ["x0", "x1", "most"]


def test_gaps_that_cost_nothing_in_training_cost_nothing_later():
    random = np.random.default_rng(5)
    x = random.normal(size=(400, 1)) + random.normal(0, 0.01, (400, 4))
    y = x[:, 3] + random.normal(0, 0.3, 400)
    x[:100, 0] = np.nan
    found = fit(x, y)
    assert found.variances(x[:100]).mean() < 2 * found.mse


@pytest.mark.parametrize(("factor", "side"), [(1e-4, "below"), (1e-3, "below"), (1e3, "above")])
@pytest.mark.parametrize("draw", ["lognormal", "uniform"])
def test_a_batch_in_other_units_is_caught_from_each_row_alone(factor, side, draw):
    random = np.random.default_rng(6)
    x = 1000 * getattr(random, draw)(size=(400, 8))
    y = np.sqrt(x[:, :4]).sum(axis=1) + random.normal(size=400)
    found = fit(x[:300], y[:300], ["Fe", "Mn", "Ti", *"abcde"])
    new = x[300:] * np.where(np.arange(8) < 3, factor, 1)
    reasons = [found.reasons(row[None])[0] for row in new]
    assert np.mean([each[:2] in ("Fe", "Mn", "Ti") and side in each for each in reasons]) > 0.95
    assert found.coverage(new, y[300:]) > 0.85


def test_many_values_just_under_their_range_are_not_taken_for_other_units():
    random = np.random.default_rng(13)
    x = random.uniform(10, 50, (300, 1)) + random.normal(0, 0.5, (300, 30))
    found = fit(x, x.mean(axis=1))
    low = np.full((1, 30), 7.0)
    assert found.reasons(low)[0].endswith(
        "is below its training range, and other features are outside theirs"
    )
    assert found.variances(low)[0] < x.var()


def test_later_dates_are_ordinary_though_drift_widens_them():
    random = np.random.default_rng(7)
    x = np.column_stack([18_000 + np.arange(1200.0), random.normal(size=(1200, 2))])
    y = x[:, 1] + random.normal(0, 0.15, 1200).cumsum() + random.normal(0, 0.1, 1200)
    found = fit(x[:300], y[:300], ["day", "a", "b"], dates=["day"])
    later = found.domain.locate(x[300:])
    assert np.mean(later.reasons != "") < 0.03
    assert found.variances(x[400:]).mean() > 2 * found.mse
    assert (
        fit(x[:300], y[:300], ["day", "a", "b"]).reasons(x[-1:])[0] == "day is far above its training range"
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_date_that_explains_nothing_adds_nothing_later(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([np.arange(900.0), random.normal(size=900)])
    found = fit(x[:200], (x[:, 1] + random.normal(0, 0.3, 900))[:200], ["day", "a"], dates=["day"])
    assert np.sqrt(found.variances(x[200:]).mean() / found.mse) < 1.15


def test_a_training_row_is_compared_with_the_other_folds_only():
    random = np.random.default_rng(8)
    x = random.normal(size=(200, 2))
    x[0, 1] = 40
    found = fit(x, x[:, 0])
    assert found.domain.locate(x, found.folds).reasons[0] == "x1 is far above its training range"
    assert "range" not in found.reasons(x)[0]


def test_a_thin_response_in_a_large_table_is_measured_from_its_own_rows():
    x = np.random.default_rng(9).uniform(0, 10, (8000, 2))
    found = fit(x, np.where(x.sum(axis=1) < 1.5, x[:, 0], np.nan))
    beyond = found.growth.beyond(found.domain.locate(x))
    assert beyond[x.sum(axis=1) > 8].all() and not beyond[x.sum(axis=1) < 1.5].any()


def test_a_row_that_breaks_a_fixed_sum_is_named_and_wider():
    random = np.random.default_rng(14)
    x = np.column_stack([(100 * random.dirichlet([4, 5, 6, 7], 500)).round(1), random.random(500)])
    found = fit(x[:200], (x[:, 0] - x[:, 1] + random.normal(size=500))[:200], [*"ABCD", "time"])
    assert not any("sum" in reason for reason in found.reasons(x[200:]))
    for factor in (0.7, 1.3):
        new = x[200:] * [*[factor] * 4, 1]
        assert np.mean([reason.startswith("A, B, C, D break") for reason in found.reasons(new)]) > 0.95
        assert found.variances(new).mean() > 2 * found.variances(x[200:]).mean()


def test_skewed_assays_with_a_lower_detection_limit_are_no_harder_to_predict():
    random = np.random.default_rng(15)
    x = random.lognormal(0, 2, (900, 6))
    y = np.log1p(x[:, :3]).sum(axis=1) + random.normal(0, 0.5, 900)
    found = fit(x[:300].clip(2), y[:300])
    assert 0.8 < found.claimed_over_real(x[300:], y[300:]) < 1.3


@pytest.mark.parametrize("columns", [3, 400])
def test_the_index_and_the_search_find_the_nearest_rows_of_dense_or_sparse_features(columns):
    x = np.random.default_rng(10).poisson(0.5, (90, columns)).astype(float)
    space = Space.of(x[:60], 128)
    points = space.points(FeatureMatrix.of(x, np.arange(columns) > 0))
    assert (points == space.points(x)).all()
    apart = cdist(points[60:], points[:60]) / UNIT
    assert nearest_distances(points[60:], points[:60]) == pytest.approx(apart.min(axis=1))
    assert NeighbourIndex(points[:60]).nearest(points[60:], 4)[0] == pytest.approx(np.sort(apart)[:, :4])
    assert apart == pytest.approx(
        cdist(*np.split(x.clip(0, space.high) * space.scale, [60])[::-1]) / UNIT, 0.3, 0.01
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    rows=st.integers(6, 40),
    columns=st.sampled_from([1, 2, 5, 5, 30, 30, 700]),
    gaps=st.sampled_from([0, 0.3, 0.95]),
    scale=st.sampled_from([1, 1e-150, 1e150]),
    ties=st.booleans(),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_results_are_finite_and_free_of_neighbours_batches_and_storage(
    seed, rows, columns, gaps, scale, ties
):
    random = np.random.default_rng(seed)
    x = random.standard_t(2, size=(rows + 5, columns))
    x = scale * (x.round() if ties else x)
    x[random.random(x.shape) < gaps] = np.nan
    folds = np.append(np.arange(rows) // 2 % 3, np.full(5, -1))
    labels, errors = random.normal(size=(2, rows + 5))
    domain = fit_domain(x, folds, Sources.of([f"x{at}" for at in range(columns)], {"x1"}, {}), None)
    own = np.arange(1, rows)
    growth = fit_growth(Measured(domain, own, x[own]), labels[own], errors[own] / 2, 0.25, None)
    together = domain.locate(x, folds)
    added = growth.added_variance(together, labels)
    assert np.isfinite(added).all() and (added > -0.25).all()

    stored, kept = unpack(pack((domain, growth)), tuple[Domain, Growth])[0]
    for row in range(rows, rows + 5):
        one = stored.locate(x[[row]])
        assert kept.added_variance(one, labels[[row]])[0] == pytest.approx(added[row], rel=1e-12)
        assert kept.beyond(one)[0] == growth.beyond(together)[row]
        assert one.reasons[0] == together.reasons[row]
    empty = stored.locate(x[:0])
    assert len(empty.reasons) == len(kept.added_variance(empty, labels[:0])) == len(kept.beyond(empty)) == 0


def test_another_sample_of_the_same_rows_seldom_passes_the_end_of_a_trend():
    x = np.random.default_rng(0).normal(size=(80, 1))
    trends = _fit_trends(x, x[:, 0], np.ones(1))
    assert not trends.missed(np.array([[x.max() + 0.1], [x.min() - 0.1]])).any()
    assert trends.missed(np.array([[8.0]])) > 5
