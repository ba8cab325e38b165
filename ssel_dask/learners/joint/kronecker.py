"""Solve with the covariance K ⊗ B + I ⊗ S of a table of labels, around its gaps.

K relates rows. B and S relate the responses' signals and their noises. Several tables with the same gaps
are solved together, as a stack of shape (rows, tables, responses).
"""

import numpy as np

from ssel_dask.arrays import Floats, Mask

# In squared standard errors of the gaps, summed over a table.
_SETTLED = 1e-3
_FEWEST_STEPS, _MOST_STEPS = 15, 60


def across_rows(matrix: Floats, stack: Floats) -> Floats:
    return (matrix @ stack.reshape(len(stack), -1)).reshape(stack.shape)


def across_responses(stack: Floats, matrix: Floats) -> Floats:
    return (stack.reshape(-1, len(matrix)) @ matrix.astype(stack.dtype, copy=False)).reshape(stack.shape)


class Precision:
    """The inverse covariance of a complete table, which two eigendecompositions make diagonal."""

    def __init__(self, values: Floats, vectors: Floats, signal: Floats, noise: Floats) -> None:
        """``values`` and ``vectors`` are those of K. The work is done in the precision of ``vectors``."""
        from scipy.linalg import eigh

        gains, self._axes = eigh(signal, noise)
        self._vectors = vectors
        self._damping = (1 / (1 + values[:, None, None] * np.maximum(gains, 0))).astype(vectors.dtype)

    def rotated(self, stack: Floats) -> Floats:
        """The precision times each table, with K's eigenvectors in place of rows."""
        independent = across_responses(across_rows(self._vectors.T, stack), self._axes)
        return across_responses(independent * self._damping, self._axes.T)

    def times(self, stack: Floats) -> Floats:
        return across_rows(self._vectors, self.rotated(stack))

    def diagonal(self) -> Floats:
        return across_rows(np.square(self._vectors), across_responses(self._damping, np.square(self._axes).T))

    def fill(self, stack: Floats, known: Mask, work: float) -> None:
        """Move the values in the gaps towards their conditional means, by conjugate gradients.

        Unlike a solve for the known labels' weights, this gives sound predictions wherever it stops,
        which is after about ``work`` multiplications.
        """
        if known.all():
            return
        variances = ~known[:, None] / self.diagonal()
        rest = -self.times(stack)
        direction = rest * variances
        size = _dot(rest, direction)
        steps = work / (stack.size * (len(stack) + stack.shape[2]))
        for _ in range(int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))):
            if (size < _SETTLED).all():
                break
            image = self.times(direction)
            length = size / _dot(direction, image)
            stack += length * direction
            rest -= length * image
            steepest = rest * variances
            size, previous = _dot(rest, steepest), size
            direction = steepest + size / previous * direction


def _dot(left: Floats, right: Floats) -> Floats:
    """One product for each table, never 0."""
    return np.einsum("ijk,ijk->j", left, right)[:, None] + 1e-30
