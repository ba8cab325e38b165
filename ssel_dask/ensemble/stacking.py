"""Weigh an ensemble's members by their out-of-fold predictions."""

import numpy as np
from scipy.optimize import nnls

from ssel_dask.arrays import Floats


def stack_weights(oof: Floats, y: Floats) -> Floats:
    """Non-negative least-squares weights that sum to 1, for ``oof`` of shape (rows, members)."""
    errors = oof - y[:, None]
    errors /= np.abs(errors).max() or 1.0
    errors /= np.linalg.norm(errors, axis=0).min() or 1.0
    # With weights that sum to 1 the stack's error is errors @ weights. The row of ones fixes their
    # sum up to a factor, which leaves the direction of the solution as it is.
    system = np.vstack([errors, np.ones(errors.shape[1])])
    weights = nnls(system, np.append(np.zeros(len(y)), 1.0))[0]
    return weights / weights.sum()
