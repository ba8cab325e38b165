"""Learn how the responses' signals and noises are correlated, and with that weigh the training rows.

The likelihood is at its peak when the labels' weights have the second moments that the model expects.
The expectation is taken over tables simulated with the same gaps, and each round moves the covariances
by the minorise-maximise rule of Zhou, Hu, Zhou and Lange (2019).
"""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.joint.kronecker import Precision, across_responses, across_rows
from ssel_dask.learners.joint.labels import completed

_ROUNDS = 5
# The prior takes correlations of the completed table, which overstates them, at this share of their size.
_PRIOR_CORRELATION = 0.6
# In rows. It grows with the responses, since a larger covariance has more ways to fit chance.
_PRIOR_ROWS, _PRIOR_ROWS_A_RESPONSE = 1.0, 0.2
# A small table is simulated many times, up to this many cells in all.
_SIMULATED_CELLS, _MOST_SIMULATIONS = 20_000, 32
# Each round goes on from the gaps of the last, for as many steps as this many multiplications allow.
_WORK_A_ROUND = 1e9
_FEWEST_STEPS, _MOST_STEPS = 8, 50


def row_weights(kernel: Floats, noise: float, scores: Floats, random: np.random.Generator) -> Floats:
    """(rows, responses): a new row's scores are its covariances with the training rows, times these."""
    from scipy.linalg import eigh

    size = 1 / (kernel.diagonal().mean() - kernel.mean() + noise)
    values, vectors = eigh(kernel, driver="evd")
    values = np.maximum(values, 0)
    prior = size * _correlations(scores, random)
    known, (rows, responses) = np.isfinite(scores), scores.shape
    simulations = int(np.clip(_SIMULATED_CELLS // scores.size, 1, _MOST_SIMULATIONS))
    work = scores.size * (simulations + 1) * (rows + responses + 200)
    steps = int(np.clip(_WORK_A_ROUND / work, _FEWEST_STEPS, _MOST_STEPS))

    # The first table of the stack is the real one.
    stack = np.zeros((rows, 1 + simulations, responses), np.float32)
    stack[:, 0] = np.nan_to_num(scores)
    signal, residual = prior, prior * noise
    # With fewer rows than responses, the labels cannot tell the two covariances apart.
    if rows > responses:
        single, variances = vectors.astype(np.float32), values.astype(np.float32)[:, None, None]
        smooth, white = random.standard_normal((2, rows, simulations, responses), np.float32)
        smooth = across_rows(single, smooth * np.sqrt(variances))
        for _ in range(_ROUNDS):
            drawn = across_responses(smooth, _root(signal)) + across_responses(white, _root(residual))
            np.copyto(stack[:, 1:], drawn, where=known[:, None])
            precision = Precision(values, single, signal, residual)
            precision.fill(stack, known, steps)
            weights = precision.rotated(stack).astype(float)
            signal = _improved(signal, prior, weights * np.sqrt(variances))
            residual = _improved(residual, prior * noise, weights)

    table = np.where(known, scores, stack[:, 0])[:, None]
    precision = Precision(values, vectors, signal, residual)
    precision.fill(table, known, steps)
    return precision.times(table)[:, 0] @ signal


def _correlations(scores: Floats, random: np.random.Generator) -> Floats:
    full = completed(scores, random)
    products = _PRIOR_CORRELATION * full.T @ full / len(full)
    return products + np.diag(np.maximum(1 - products.diagonal(), 1 - _PRIOR_CORRELATION))


def _improved(current: Floats, prior: Floats, weights: Floats) -> Floats:
    """The covariance C with C (expected + n prior⁻¹) C = current seen current + n prior, for n prior rows."""
    real, simulated = weights[:, 0], weights[:, 1:].reshape(-1, len(prior))
    seen, expected = real.T @ real, simulated.T @ simulated * (len(real) / len(simulated))
    strength = _PRIOR_ROWS + _PRIOR_ROWS_A_RESPONSE * len(prior)
    lower = np.linalg.cholesky(expected + strength * np.linalg.inv(prior))
    inverse = np.linalg.inv(lower)
    return inverse.T @ _root(lower.T @ (current @ seen @ current + strength * prior) @ lower) @ inverse


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 1e-14 * values[-1]))) @ vectors.T
