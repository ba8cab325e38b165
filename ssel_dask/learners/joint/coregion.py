"""Learn how the responses' signals and noises are correlated, and with that weigh the training rows.

The likelihood is at its peak when the labels' weights have the second moments that the model expects.
The expectation is taken over tables simulated with the same gaps, and each round moves the covariances
by the minorise-maximise rule of Zhou, Hu, Zhou and Lange (2019).
"""

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.joint.kronecker import Precision, across_responses, across_rows
from ssel_dask.learners.joint.labels import completed

# The prior takes correlations of the completed table, which overstates them, at this share of their size.
_PRIOR_CORRELATION = 0.5
# In rows. It grows with the responses, since a larger covariance has more ways to fit chance.
_PRIOR_ROWS, _PRIOR_ROWS_A_RESPONSE = 1.0, 0.2
# On a larger table, learning costs more than all the rest and hardly improves on the prior.
_MOST_RESPONSES, _MOST_CELLS = 40, 5_000
_ROUNDS = 5
# A small table is simulated many times, up to this many cells in all.
_SIMULATED_CELLS, _MOST_SIMULATIONS = 50_000, 16
# Each round goes on from the gaps of the last, so it needs fewer multiplications than the final solve.
_WORK_A_ROUND, _FINAL_WORK = 3e9, 3e10


def row_weights(
    kernel: Floats, noise: float, scores: Floats, distinct: Floats, random: np.random.Generator
) -> Floats:
    """(rows, responses): a new row's scores are its covariances with the training rows, times these.

    The covariances are learnt from the ``distinct`` scores. ``kernel`` is overwritten.
    """
    from scipy.linalg import eigh

    variance = kernel.diagonal().mean() - kernel.mean() + noise
    values, vectors = eigh(kernel.T, driver="evd", overwrite_a=True)
    values, single = np.maximum(values, 0), vectors.astype(np.float32)
    known, full = np.isfinite(scores), completed(scores, random)
    table = full.astype(np.float32)[:, None]
    signal = _correlations(full) / variance
    residual = signal * noise
    if scores.shape[1] <= _MOST_RESPONSES and scores.size <= _MOST_CELLS:
        signal, residual = _learnt(values, single, signal, residual, distinct, random)
    Precision(values, single, signal, residual).fill(table, known, _FINAL_WORK)
    # Gaps may be rough, but weights that nearly cancel may not.
    return Precision(values, vectors, signal, residual).times(table.astype(float))[:, 0] @ signal


def _correlations(full: Floats) -> Floats:
    products = _PRIOR_CORRELATION * full.T @ full / len(full)
    return products + np.diag(np.maximum(1 - products.diagonal(), 1 - _PRIOR_CORRELATION))


def _learnt(
    values: Floats,
    vectors: Floats,
    signal: Floats,
    residual: Floats,
    scores: Floats,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The two covariances, starting from their priors."""
    signal_prior, residual_prior, known = signal, residual, np.isfinite(scores)
    simulations = int(np.clip(_SIMULATED_CELLS // known.size, 1, _MOST_SIMULATIONS))
    deviations = np.sqrt(values, dtype=np.float32)[:, None, None]
    smooth, white = random.standard_normal((2, len(known), simulations, known.shape[1]), np.float32)
    smooth = across_rows(vectors, smooth * deviations)
    stack = np.hstack([np.nan_to_num(scores)[:, None], np.zeros_like(white)], dtype=np.float32)
    for _ in range(_ROUNDS):
        drawn = across_responses(smooth, _root(signal)) + across_responses(white, _root(residual))
        np.copyto(stack[:, 1:], drawn, where=known[:, None])
        precision = Precision(values, vectors, signal, residual)
        precision.fill(stack, known, _WORK_A_ROUND)
        weights = precision.rotated(stack).astype(float)
        signal = _improved(signal, signal_prior, weights * deviations)
        residual = _improved(residual, residual_prior, weights)
    return signal, residual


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
