"""How far a row lies from a dataset's training rows."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask

_MOST_LANDMARKS = 1_000
_MOST_LANDMARK_CELLS = 250_000
_ROWS_AT_ONCE = 2_000
_RARELY = 0.05


def rarely_missing(features: Floats) -> Mask:
    return np.isnan(features).mean(axis=0) < _RARELY


class Novelty(Struct, frozen=True):
    """Above 1, a row is far from every training row, far outside a column's range, or mostly empty."""

    expected: Mask
    low: Floats
    high: Floats
    centre: Floats
    scale: Floats
    landmarks: Floats
    far: float

    def of(self, features: Floats) -> Floats:
        return self._combine(features, self._distances(features, None, None))

    def _standardise(self, features: Floats) -> Floats:
        return np.nan_to_num((features - self.centre) / self.scale).clip(-1e6, 1e6)

    def _distances(self, features: Floats, folds: Ints | None, landmark_folds: Ints | None) -> Floats:
        landmarks = self.landmarks.astype(float)
        lengths = (landmarks**2).sum(axis=1)
        nearest = np.empty(len(features))
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            points = self._standardise(features[rows])
            squared = points @ (-2 * landmarks.T) + lengths
            if folds is not None:
                np.putmask(squared, folds[rows, None] == landmark_folds, np.inf)
            nearest[rows] = squared.min(axis=1) + (points**2).sum(axis=1)
        # The floor hides the rounding noise of a row's distance to itself.
        return np.sqrt(np.maximum(np.nan_to_num(nearest, posinf=0), 1e-4))

    def _combine(self, features: Floats, distances: Floats) -> Floats:
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        outside = np.maximum(features - self.high, self.low - features) / span
        far = np.maximum(distances / self.far, np.fmax.reduce(outside, axis=1, initial=0))
        empty = 2 * (np.isnan(features) & self.expected).sum(axis=1) > self.expected.sum()
        return np.where(empty, np.maximum(far, np.nextafter(1, 2)), far)


def fit_novelty(features: Floats, folds: Ints, seed: int) -> tuple[Novelty, Floats]:
    """The measure, and its value on every row. A training row is compared with the other folds only."""
    training = np.flatnonzero(folds >= 0)
    known = features[training]
    expected = rarely_missing(known)
    known[:, np.isnan(known).all(axis=0)] = 0
    low, high = np.nanmin(known, axis=0), np.nanmax(known, axis=0)
    # A rare flag has a tiny deviation, and would otherwise outweigh every other column.
    scale = np.where(high > low, np.maximum(np.nanstd(known, axis=0), (high - low) / 6), np.inf)
    count = min(_MOST_LANDMARKS, max(_MOST_LANDMARK_CELLS // max(features.shape[1], 1), 100))
    chosen = np.random.default_rng(seed).permutation(training)[:count]
    novelty = Novelty(expected, low, high, np.nanmean(known, axis=0), scale, landmarks=np.empty(0), far=1.0)
    novelty = replace(novelty, landmarks=novelty._standardise(features[chosen]).astype(np.float32))
    distances = novelty._distances(features, folds, folds[chosen])
    novelty = replace(novelty, far=max(1.5 * float(np.quantile(distances[training], 0.99)), 2.0))
    return novelty, novelty._combine(features, distances)
