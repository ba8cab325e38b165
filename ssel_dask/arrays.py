"""Names for the array types that pass between layers.

They alias the plain ``ndarray`` so that msgspec can decode stored records by their annotations.
"""

from typing import TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray
Ints: TypeAlias = np.ndarray
Mask: TypeAlias = np.ndarray


def skewness(z: Floats) -> Floats:
    """Of each column, and 0 for a constant one."""
    z = z - z.sum(axis=0) / len(z)
    squares = z * z
    return (
        np.einsum("ij,ij->j", squares, z) * np.sqrt(len(z)) / np.maximum(squares.sum(axis=0), 1e-100) ** 1.5
    )


def positions(wanted: Ints, among: Ints, *, ascending: bool = False) -> Ints:
    """Where each wanted number stands among some distinct ones, or -1."""
    if not len(among):
        return np.full(len(wanted), -1)
    order = None if ascending else np.argsort(among, kind="stable")
    found = np.searchsorted(among, np.asarray(wanted, among.dtype), sorter=order).clip(max=len(among) - 1)
    found = found if order is None else order[found]
    return np.where(among[found] == wanted, found, -1)


def evenly_spaced(values: np.ndarray, most: int) -> np.ndarray:
    """At most this many of them."""
    return values[:: max(-(-len(values) // max(most, 1)), 1)]
