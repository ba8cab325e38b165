"""How the default sweep lets responses share strength."""

import numpy as np
from scipy.optimize import nnls

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.cell import Member
from ssel_dask.stack.companion_process import CompanionProcess
from ssel_dask.stack.companion_ridge import CompanionRidge
from ssel_dask.stack.stacking import outlier_discounts
from ssel_dask.stack.verdict import compare

_THIN_ROWS = 600
_FOLDS_SAFE_UNCENTRED = 5
_PRIOR_SHARE = 0.4
_PRIOR_ROWS = 30
_FEW_GROUPS = 30
_MARGINS_OF_DOUBT = 2
_LEAST_BELIEF = 0.02


def sharing_members(rows: int, folds: int) -> list[Member]:
    """With many labels, iteration 0 leaves a second kernel model too little to be worth its time."""
    members = [Member("companion_ridge", CompanionRidge(), "companions")]
    if rows <= _THIN_ROWS:
        # Centring costs real signal, and a few large folds betray too little of their labels to need it.
        centred = folds > _FOLDS_SAFE_UNCENTRED
        members.append(Member("companion_process", CompanionProcess(), "both", centred))
    return members


def sweep_weights(
    baseline: Floats, own: Floats, y: Floats, groups: Ints | None, named: bool = False
) -> Floats:
    """The weight of each of the sweep's own members. Iteration 0's ensemble keeps the rest.

    Least squares, drawn toward a fixed share. Weights that follow a few labels freely do worse on new rows,
    and make the out-of-fold error look better than it is.
    """
    count = own.shape[1]
    unit = np.abs(y - baseline).max()
    if not unit:
        return np.zeros(count)
    errors, changes = (y - baseline) / unit, (own - baseline[:, None]) / unit
    scales = outlier_discounts(np.column_stack([errors, errors[:, None] - changes]))
    calm_errors, calm_changes = errors * scales, changes * scales[:, None]
    independent = len(y) if groups is None else len(np.unique(groups))
    pull = np.sqrt(_PRIOR_ROWS * count * (calm_errors @ calm_errors) / independent)
    system = np.vstack([calm_changes, pull * np.eye(count)])
    weights = nnls(system, np.append(calm_errors, np.full(count, pull * _PRIOR_SHARE / count)))[0]
    weights /= max(weights.sum(), 1)
    weights *= min(_safe_step(errors, changes @ weights), _safe_step(calm_errors, calm_changes @ weights))
    doubtful = named or (groups is not None and independent < min(_FEW_GROUPS, len(y) / 2))
    return weights * _belief(errors, changes @ weights, groups) if doubtful else weights


def _safe_step(errors: Floats, change: Floats) -> float:
    """The fixed share must not cost accuracy: stop short of where the gain turns into a loss."""
    return float(np.clip(1.8 * (change @ errors) / max(change @ change, 1e-300), 0, 1))


def _belief(errors: Floats, change: Floats, groups: Ints | None) -> float:
    """How much of a gain lies well beyond chance.

    A user's learner can set companions against the features that they came from. What is left differs from
    fold to fold and betrays each fold's labels, which looks like a small gain. With only a few groups in
    a fold, any member can do the same.
    """
    found = compare(errors, change, np.zeros(len(errors)), groups)
    gain, doubt = 1 - found.ratio, _MARGINS_OF_DOUBT * found.margin
    return max(1 - doubt / gain, _LEAST_BELIEF) if gain > 0 else _LEAST_BELIEF
