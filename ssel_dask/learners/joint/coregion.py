"""The covariance K ⊗ B + I ⊗ S of a table with gaps: learn B and S, and solve for the labels."""

import numpy as np

from ssel_dask.arrays import Floats, Mask

ROUNDS, NU, NUS, NUT, PROBE, WORK, ITER, RE = 5, 2.0, 2.0, 0.3, 200, 1e9, 8, 0.0


def weights(
    kernel: Floats, noise: float, scores: Floats, start: Floats, random: np.random.Generator
) -> Floats:
    from scipy.linalg import eigh

    known = np.isfinite(scores)
    rows, count = scores.shape
    values, vectors = eigh(kernel if rows < 600 else kernel.astype(np.float32), driver="evd")
    kind = vectors.dtype
    values = np.maximum(values, 0)[:, None, None]
    probes = int(np.clip(PROBE * 100 // scores.size, 1, 32))
    steps = int(np.clip(WORK / (rows * count * (probes + 1) * (rows + count + 200)), ITER, 50))
    draws = random.standard_normal((2, rows, probes, count), kind)
    draws[0] = _left(vectors, draws[0] * np.sqrt(values))
    priors = [start, start * noise]
    signal, residual = priors
    tables = np.zeros((rows, probes + 1, count), kind)
    tables[:, 0] = np.nan_to_num(scores)
    for _ in range(ROUNDS):
        fake = _mix(draws[0], power(signal, 0.5)) + _mix(draws[1], power(residual, 0.5))
        np.copyto(tables[:, 1:], fake, where=known[:, None])
        solution = _solve(values, vectors, signal, residual, known, tables, steps)
        new = []
        for current, prior, other, nu in zip(
            (signal, residual), priors, (solution * values, solution), (NU, NUS), strict=True
        ):
            seen = solution[:, 0].T.astype(float) @ other[:, 0]
            expected = solution[:, 1:].reshape(-1, count).T.astype(float) @ other[:, 1:].reshape(-1, count)
            expected /= probes
            if RE:
                prior = prior * np.vdot(np.linalg.inv(prior), current) / count
            nu = (nu + NUT * count) / 2
            half = power(expected + nu * np.linalg.inv(prior), 0.5)
            back = np.linalg.inv(half)
            new.append(back @ power(half @ (current @ seen @ current + nu * prior) @ half, 0.5) @ back)
        signal, residual = new
    final = _solve(values, vectors, signal, residual, known, tables[:, :1].copy(), 2 * steps)
    return vectors @ final[:, 0].astype(float) @ signal


def _mix(stack: Floats, matrix: Floats) -> Floats:
    return (stack.reshape(-1, len(matrix)) @ matrix.astype(stack.dtype, copy=False)).reshape(stack.shape)


def _left(matrix: Floats, stack: Floats) -> Floats:
    return (matrix @ stack.reshape(len(stack), -1)).reshape(stack.shape)


def power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return (vectors * np.maximum(values, 1e-12 * values[-1]) ** exponent) @ vectors.T


def _solve(
    values: Floats, vectors: Floats, signal: Floats, residual: Floats, known: Mask, tables: Floats, steps: int
) -> Floats:
    from scipy.linalg import eigh

    gains, axes = eigh(signal, residual)
    damping = (1 / (1 + values * np.maximum(gains, 0))).astype(tables.dtype)

    def rotated(v: Floats) -> Floats:
        return _mix(_mix(_left(vectors.T, v), axes) * damping, axes.T)

    def dot(a: Floats, b: Floats) -> Floats:
        return np.einsum("ijk,ijk->j", a, b)[:, None] + np.float32(1e-30)

    if not known.all():
        ease = ~known[:, None] / _left(np.square(vectors), _mix(damping, np.square(axes).T))
        rest = -_left(vectors, rotated(tables))
        direction = rest * ease
        size = dot(rest, direction)
        for _ in range(steps):
            image = _left(vectors, rotated(direction))
            length = size / dot(direction, image)
            tables += length * direction
            rest -= length * image
            better = rest * ease
            size, old = dot(rest, better), size
            direction = better + size / old * direction
            if (size < 1e-6).all():
                break
    return rotated(tables)
