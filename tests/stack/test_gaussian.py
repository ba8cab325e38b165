import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csc_array

from ssel_dask.stack.gaussian import FactorGaussian


def with_gaps(seed, columns, gaps, rows=25):
    random = np.random.default_rng(seed)
    residuals = random.standard_normal((rows, 2)) @ random.standard_normal((2, columns))
    return np.where(random.random(residuals.shape) < gaps, np.nan, residuals)


def textbook(covariance, row, known):
    slopes = covariance[:, known] @ np.linalg.inv(covariance[np.ix_(known, known)])
    return slopes @ row[known], covariance - slopes @ covariance[known]


@given(st.integers(0, 10**6), st.integers(2, 6), st.floats(0, 0.9))
def test_conditioning_matches_the_textbook_formula(seed, columns, gaps):
    residuals = with_gaps(seed, columns, gaps, rows=12)
    gaussian = FactorGaussian.fit(residuals)
    covariance = gaussian.covariance(range(columns))
    assert np.linalg.eigvalsh(covariance).min() > 0

    residuals[:, -1] = np.nan
    found = (*gaussian.condition(residuals), *gaussian.leave_one_out(residuals))
    for row, expected, explained, means, variances in zip(residuals, *found, strict=True):
        known = np.flatnonzero(~np.isnan(row))
        mean, left = textbook(covariance, row, known)
        np.testing.assert_allclose(expected, mean, atol=1e-6)
        np.testing.assert_allclose(explained, (covariance - left)[-1, -1], atol=1e-6)
        np.testing.assert_allclose(gaussian.covariance([-1], ~np.isnan(row)), left[-1, -1], atol=1e-5)
        mean, left = textbook(covariance, row, known[known != 0])
        np.testing.assert_allclose([means[0], variances[0]], [mean[0], left[0, 0]], atol=1e-6)


def test_correlation_is_recovered_through_gaps():
    random = np.random.default_rng(0)
    residuals = random.multivariate_normal([0, 0], [[4, -1.6], [-1.6, 1]], 5_000)
    residuals[random.random(residuals.shape) < 0.5] = np.nan
    expected, explained = FactorGaussian.fit(residuals).condition(np.array([[1.0, np.nan]]))
    np.testing.assert_allclose([expected[0, -1], explained[0]], [-0.4, 0.64], rtol=0.07)


def test_a_sparse_table_gives_the_same_model():
    residuals = with_gaps(0, 8, 0.7, rows=200)
    rows, columns = np.nonzero(~np.isnan(residuals))
    sparse = csc_array((residuals[rows, columns], (rows, columns)), residuals.shape)
    np.testing.assert_allclose(
        *(FactorGaussian.fit(each).covariance(range(8)) for each in (sparse, residuals)), atol=1e-4
    )
