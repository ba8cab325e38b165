"""Features that sum to one total in every training row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_ROUNDING = 0.01
"""The share of the total by which rounded parts may miss it."""


class Mixture(NamedTuple):
    parts: list[str]
    whole: float

    def __str__(self) -> str:
        return f"{','.join(self.parts)}={self.whole:g}"


def evident_mixtures(numbers: pd.DataFrame) -> list[Mixture]:
    """When least squares fits a constant from the columns, a mixture's parts get equal coefficients."""
    numbers = numbers.loc[:, (numbers >= 0).all() & (numbers.nunique() > 1)]
    if not 2 <= numbers.shape[1] < len(numbers) - 1:
        return []
    weights = np.linalg.lstsq(numbers.to_numpy(float), np.ones(len(numbers)), rcond=None)[0]
    leading = np.argmax(np.abs(weights) * numbers.std().to_numpy())
    parts = numbers.loc[:, np.isclose(weights, weights[leading], rtol=0.2, atol=0)]
    totals = parts.sum(axis=1)
    # Parts that hardly vary have a steady sum too.
    if np.ptp(totals) > min(2 * _ROUNDING * totals.median(), (parts.max() - parts.min()).max() / 10):
        return []
    found = Mixture(list(parts), float(f"{totals.median():.3g}"))
    return [found, *evident_mixtures(numbers.drop(columns=found.parts))]
