"""Names for the array types that pass between layers.

They alias the plain ``ndarray`` so that msgspec can decode stored records by their annotations.
"""

from typing import TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray
Ints: TypeAlias = np.ndarray
Mask: TypeAlias = np.ndarray
