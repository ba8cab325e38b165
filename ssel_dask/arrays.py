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
