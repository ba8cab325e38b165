"""Which members a fit gets."""

from collections.abc import Mapping

from ssel_dask.learners import default_learners
from ssel_dask.learners.protocol import Learner
from ssel_dask.stack.cell import Member
from ssel_dask.stack.sharing import sharing_members


def baseline_members(named: Mapping[str, Learner] | None, rows: int, features: int) -> list[Member]:
    learners = named or default_learners(rows, features)
    return [Member(name, learner, "features") for name, learner in learners.items()]


def sweep_members(
    named: Mapping[str, Learner] | None, stacked: bool, rows: int, features: int, companions: int, folds: int
) -> list[Member]:
    """ssel's ensembles refit every learner on uncentred companions. The stack carries iteration 0 instead."""
    if stacked and not named:
        return sharing_members(rows, folds) if companions else []
    learners = named or default_learners(rows, features + companions)
    return [Member(name, learner, "both", centred=stacked) for name, learner in learners.items()]
