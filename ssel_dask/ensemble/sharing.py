"""How the default sweep lets responses share strength."""

import numpy as np
from scipy.optimize import nnls

from ssel_dask.arrays import Floats, Ints
from ssel_dask.ensemble.cell import Member
from ssel_dask.ensemble.companion_kernel import MOST_ROWS, CompanionKernel
from ssel_dask.ensemble.companion_ridge import CompanionRidge

_PRIOR_SHARE = 0.4
_PRIOR_ROWS = 16


def sharing_members(rows: int, features: int, companions: int) -> list[Member]:
    members = [Member("companion_ridge", CompanionRidge(), "companions")]
    if rows <= 2 * MOST_ROWS:
        members.append(Member("companion_kernel", CompanionKernel(features), "both", centred=True))
    return members


def sweep_weights(baseline: Floats, own: Floats, y: Floats, groups: Ints | None) -> Floats:
    """The weight of each of the sweep's own members. Iteration 0's ensemble keeps the rest.

    Least squares, drawn toward a fixed share. Weights that follow a few labels freely do worse on new rows,
    and make the out-of-fold error look better than it is.
    """
    count = own.shape[1]
    unit = np.abs(y - baseline).max()
    if not unit:
        return np.zeros(count)
    errors, changes = (y - baseline) / unit, (own - baseline[:, None]) / unit
    independent = len(y) if groups is None else len(np.unique(groups))
    pull = np.sqrt(_PRIOR_ROWS * count * (errors @ errors) / independent)
    system = np.vstack([changes, pull * np.eye(count)])
    weights = nnls(system, np.append(errors, np.full(count, pull * _PRIOR_SHARE / count)))[0]
    weights /= max(weights.sum(), 1)
    # The fixed share must not cost accuracy: stop short of where the gain turns into a loss.
    change = changes @ weights
    return weights * np.clip(1.8 * (change @ errors) / max(change @ change, 1e-300), 0, 1)
