"""What a stack says about some rows, before it is calibrated."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ssel_dask.arrays import Floats

TREE_LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


class Estimates(Struct, frozen=True):
    """Every array has a line for each row."""

    values: Floats
    """The mean, within the bounds."""
    disagreement: Floats
    """The members' weighted standard deviation about it."""
    trees: Floats | None = None
    """The `tree_quantiles` of a forest, if the stack has one."""
    knowledge: Floats | None = None
    """Fill only: the share, from 0 to 1, that the row's measured values tell of what all could."""
    chain_deviation: Floats | None = None
    """Fill only: the standard deviation of the chain's own distribution."""
    extra_variance: Floats | None = None
    """Fill only: what comes from the row's other values that are limits, or imprecise."""

    @classmethod
    def concatenated(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """A field that some part lacks is dropped."""
        fields = zip(*(astuple(part) for part in parts), strict=True)
        joined: list[Any] = [
            None if any(a is None for a in arrays) else np.concatenate(arrays) for arrays in fields
        ]
        return cls(*joined)

    def __getitem__(self, rows: Any) -> "Estimates":
        arrays: list[Any] = [getattr(self, name) for name in self.__struct_fields__]
        return Estimates(*(array[rows] if isinstance(array, np.ndarray) else array for array in arrays))


def tree_quantiles(by_tree: Floats) -> Floats:
    """(rows, ``TREE_LEVELS``), from each tree's prediction of each row."""
    count = by_tree.shape[1]
    return np.sort(by_tree, axis=1)[:, np.minimum((TREE_LEVELS * count).astype(int), count - 1)].astype(float)
