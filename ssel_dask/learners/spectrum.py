"""The principal axes of a table."""

import numpy as np

from ssel_dask.arrays import Floats


def principal_axes(z: Floats) -> tuple[Floats, Floats]:
    """The positive eigenvalues of ``z.T @ z``, largest first, and their unit eigenvectors as columns."""
    # From whichever of its two Gram matrices is smaller.
    tall = len(z) > z.shape[1]
    values, vectors = np.linalg.eigh(z.T @ z if tall else z @ z.T)
    keep = np.flatnonzero(values > values[-1] * 1e-12)[::-1]
    values, vectors = values[keep], vectors[:, keep]
    return values, (vectors if tall else z.T @ (vectors / np.sqrt(values)))
