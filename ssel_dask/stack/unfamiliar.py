"""Wider intervals for rows unlike any that gave a residual: far from the others, or with unusual gaps."""

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from ssel_dask.arrays import Floats
from ssel_dask.stack.inputs import View
from ssel_dask.stack.novelty import rarely_missing

_MOST_WIDENING = 10


class Reliance(Struct, frozen=True):
    """What a response's predictions lose without features that its training rows nearly always had."""

    shares: Floats
    deviation: float
    """Of the predictions: the most that can be lost."""

    @classmethod
    def of(cls, features: Floats, predictions: Floats, importances: Floats | None) -> "Reliance":
        count = features.shape[1]
        shares = np.ones(count) / count if importances is None else importances / 100
        # Importances are spread more evenly than explained variance is.
        return cls((2 * shares * rarely_missing(features)).astype(np.float32), float(predictions.std()))

    def widen(self, half_width: Floats, view: View, level: float) -> Floats:
        lost = np.zeros(len(half_width))
        lost[view.gappy] = np.minimum(np.isnan(view.features[view.gappy]) @ self.shares.astype(float), 1)
        blind = ndtri((1 + level) / 2) * self.deviation * np.sqrt(lost)
        return np.hypot(half_width * view.novelty.clip(1, _MOST_WIDENING), blind)
