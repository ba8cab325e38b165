"""Which members a fit gets."""

from collections.abc import Mapping

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners import default_learners
from ssel_dask.learners.protocol import Learner
from ssel_dask.stack.cell import Member
from ssel_dask.stack.sharing import sharing_members


def baseline_members(named: Mapping[str, Learner] | None, x: Floats) -> list[Member]:
    learners = named or default_learners(x)
    return [Member(name, learner, "features") for name, learner in learners.items()]


def sweep_members(
    named: Mapping[str, Learner] | None, stacked: bool, x: Floats, companions: Floats, folds: int
) -> list[Member]:
    """ssel's ensembles refit every learner on uncentred companions. The stack carries iteration 0 instead."""
    if stacked and not named:
        return sharing_members(len(x), folds) if companions.size else []
    learners = named or default_learners(np.hstack([x, companions]))
    return [Member(name, learner, "both", centred=stacked) for name, learner in learners.items()]
