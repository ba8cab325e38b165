"""The predictive distribution: of one response, how it is calibrated, and how responses err together."""

from collections.abc import Sequence
from typing import TypeAlias

from ssel_dask.arrays import Ints
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.distribution.calibration import Calibration, calibrate
from ssel_dask.stack.distribution.copula import copula_correlation, joint_chance
from ssel_dask.stack.distribution.levels import LevelDistribution
from ssel_dask.stack.distribution.quantiles import LEVELS, Distribution

__all__ = [
    "LEVELS",
    "AnyDistribution",
    "Calibration",
    "Distribution",
    "LevelDistribution",
    "calibrate",
    "copula_correlation",
    "joint_chance",
    "merged",
]

AnyDistribution: TypeAlias = Distribution | LevelDistribution


def merged(count: int, ranked: Sequence[tuple[Ints, AnyDistribution]]) -> AnyDistribution:
    """Each of ``count`` rows takes its distribution from the first of these that has the row."""
    first = ranked[0][1]
    if len(first) == count and (ranked[0][0][1:] > ranked[0][0][:-1]).all():
        return first
    tables = ((rows, each.table) for rows, each in ranked)
    return first.with_table(first_available(count, tables, first.table.shape[1]))
