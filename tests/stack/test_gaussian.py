import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.stages.fill.gaussian import Gaussian


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.floats(0, 0.9))
def test_conditioning_matches_the_textbook_formula(seed, others, gaps):
    random = np.random.default_rng(seed)
    residuals = random.standard_normal((25, 2)) @ random.standard_normal((2, others + 1))
    residuals[random.random(residuals.shape) < gaps] = np.nan
    gaussian = Gaussian.of(residuals)
    loadings = gaussian.loadings.astype(float)
    covariance = loadings @ loadings.T + np.diag(gaussian.noise)
    assert np.linalg.eigvalsh(covariance).min() > 0

    for row, expected, explained in zip(residuals[:, :-1], *gaussian.given(residuals[:, :-1]), strict=True):
        known = np.flatnonzero(~np.isnan(row))
        slopes = covariance[:, known] @ np.linalg.inv(covariance[np.ix_(known, known)])
        np.testing.assert_allclose(expected, slopes @ row[known], atol=1e-8)
        np.testing.assert_allclose(explained, slopes[-1] @ covariance[known, -1], atol=1e-8)


def test_correlation_is_recovered_through_gaps():
    random = np.random.default_rng(0)
    residuals = random.multivariate_normal([0, 0], [[4, -1.6], [-1.6, 1]], 5_000)
    residuals[random.random(residuals.shape) < 0.5] = np.nan
    expected, explained = Gaussian.of(residuals).given(np.array([[1.0]]))
    np.testing.assert_allclose([expected[0, -1], explained[0]], [-0.4, 0.64], rtol=0.07)
