"""Weigh an ensemble's members by their out-of-fold predictions."""

import numpy as np

from ssel_dask.arrays import Floats

# In rows' worth of error. It shares weight between members that the rows cannot tell apart.
_PENALTY = 8.0
# In root-mean-square errors. A row that members miss by more counts linearly, as in Huber's loss.
_OUTLYING = 1.5


def stack_weights(oof: Floats, y: Floats) -> Floats:
    """Non-negative least-squares weights that sum to 1, for ``oof`` of shape (rows, members).

    The last member is the fallback, usually the training mean: its weight alone is not penalised.
    """
    from scipy.optimize import nnls

    errors = oof - y[:, None]
    rows, members = errors.shape
    exact = np.flatnonzero(~errors.any(axis=0))
    if members == 1 or len(exact):
        return np.eye(members)[exact[-1] if len(exact) else 0]
    errors = errors / np.abs(errors).max()
    errors *= _row_scales(errors[:, :-1])[:, None]
    errors /= max(np.linalg.norm(errors, axis=0).min(), 1e-100)

    # With weights that sum to 1 the stack's error is errors @ weights. The row of ones only sets
    # their sum, and leaves their proportions as they would be under the constraint.
    penalty = np.sqrt(_PENALTY / rows) * np.eye(members)[:-1]
    system = np.vstack([errors, penalty, np.ones(members)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1.0), maxiter=100 * members)[0]
    return weights / weights.sum()


def _row_scales(errors: Floats) -> Floats:
    """Keep one or two extreme rows from deciding the weights."""
    miss = np.median(np.abs(errors), axis=1)
    limit = _OUTLYING * np.sqrt(np.mean(miss**2))
    return np.sqrt(limit / np.maximum(miss, limit)) if limit else np.ones(len(miss))
