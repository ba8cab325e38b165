"""How the default sweep lets responses share strength."""

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.ensemble.cell import Member
from ssel_dask.ensemble.stacking import stack_weights
from ssel_dask.learners import BUILT_IN


def sharing_members(rows: int, features: int, companions: int) -> list[Member]:
    return [Member("companion_ridge", BUILT_IN["ridge"], "companions", centred=True)]


def sweep_weights(baseline: Floats, own: Floats, y: Floats, groups: Ints | None) -> Floats:
    """The weight of each of the sweep's own members. Iteration 0's ensemble keeps the rest."""
    return stack_weights(np.column_stack([own, baseline]), y)[:-1]
