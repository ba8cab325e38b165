"""Weigh an ensemble's members by their out-of-fold predictions."""

import numpy as np
from scipy.optimize import nnls

from ssel_dask.arrays import Floats, Ints

# In rows' worth of error. It shares weight between members that the rows cannot tell apart.
_PENALTY = 8.0
# In root-mean-square errors. A row that members miss by more counts linearly, as in Huber's loss.
_OUTLYING = 1.5


def stack_weights(oof: Floats, y: Floats, groups: Ints | None = None) -> Floats:
    """Non-negative least-squares weights that sum to 1, for ``oof`` of shape (rows, members).

    The last member is the fallback, usually the training mean: its weight alone is not penalised.
    """
    errors = oof - y[:, None]
    members = errors.shape[1]
    exact = np.flatnonzero(~errors.any(axis=0))
    if members == 1 or len(exact):
        return np.eye(members)[exact[-1] if len(exact) else 0]
    errors = errors / np.abs(errors).max()
    errors *= outlier_discounts(errors[:, :-1])[:, None]
    errors /= max(np.linalg.norm(errors, axis=0).min(), 1e-100)

    # With weights that sum to 1 the stack's error is errors @ weights. The row of ones only sets
    # their sum, and leaves their proportions as they would be under the constraint.
    best = errors[:, np.linalg.norm(errors, axis=0).argmin()]
    penalty = np.sqrt(_PENALTY / independent_rows(best, groups)) * np.eye(members)[:-1]
    system = np.vstack([errors, penalty, np.ones(members)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1.0), maxiter=100 * members)[0]
    return weights / weights.sum()


def independent_rows(errors: Floats, groups: Ints | None) -> float:
    """How many rows these are worth. Rows of a group that err together count as one."""
    if groups is None or not errors.any():
        return len(errors)
    together = np.square(np.bincount(groups, errors)).sum() / (errors @ errors)
    return len(errors) / max(together, 1)


def outlier_discounts(errors: Floats) -> Floats:
    """Keep one or two extreme rows from deciding the weights."""
    miss = np.median(np.abs(errors), axis=1)
    limit = _OUTLYING * np.sqrt(np.mean(miss**2))
    return np.sqrt(limit / np.maximum(miss, limit)) if limit else np.ones(len(miss))
