"""Features as the matrix of numbers that learners read."""

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED
from ssel_dask.tables.formats.table import distinct_names
from ssel_dask.tables.samples import Dataset

MOST_LEVELS = 48
FEWEST_ROWS = 2
GAP = ""
"""The level of an empty cell. That a category was not recorded can be informative."""


class OneHot(Struct, frozen=True):
    """A column for each common level, then one for all the rest if training had any."""

    levels: list[str]
    pools: bool

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools

    def positions(self, values: pd.Series) -> Ints:
        """Each row's column. ``len(levels)`` is the pool."""
        known = {level: position for position, level in enumerate(self.levels)}
        pool = len(self.levels)
        gap = known.get(GAP, known.get("na", pool))
        levels, codes = _levels(values)
        return np.array([known.get(level, gap if level in NOT_MEASURED else pool) for level in levels])[codes]


class Encoding(Struct, frozen=True):
    """Numbers pass through unscaled. Text becomes one-hot columns, in its place among them."""

    names: list[str]
    sources: list[str]
    """For each encoded column, the feature that it comes from."""
    one_hots: dict[str, OneHot]

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(self.sources))

    def transform(self, frame: pd.DataFrame) -> Floats:
        matrix = np.zeros((len(frame), len(self.names)))
        numeric = [position for position, source in enumerate(self.sources) if source not in self.one_hots]
        numbers = frame[[self.sources[position] for position in numeric]].to_numpy(float)
        matrix[:, numeric if self.one_hots else slice(None)] = numbers
        for source, one_hot in self.one_hots.items():
            positions = one_hot.positions(frame[source])
            rows = np.flatnonzero(positions < one_hot.width)
            matrix[rows, self.sources.index(source) + positions[rows]] = 1
        return matrix


def fit_encoding(dataset: Dataset, training: Mask) -> Encoding:
    """Learn the categories from the dataset's training rows. ``training`` covers all rows of the samples."""
    names, sources, one_hots = [], [], {}
    for name, dtype in dataset.features.dtypes.items():
        encoded = [name]
        if isinstance(dtype, pd.CategoricalDtype):
            one_hots[name], labels = _fit_one_hot(dataset.features[name][training[dataset.rows]])
            # Only a companion's name may end in ".o".
            encoded = [f"{name}={label}_" if label.endswith(".o") else f"{name}={label}" for label in labels]
        names += encoded
        sources += [name] * len(encoded)
    return Encoding(distinct_names(names)[0], sources, one_hots)


def _fit_one_hot(values: pd.Series) -> tuple[OneHot, list[str]]:
    levels, codes = _levels(values)
    spellings = [*map(str, values.cat.categories), "(missing)"]
    # Order comes from the rows, so that no spelling can change the matrix.
    appearance, seen = pd.factorize(codes)
    counts = np.bincount(appearance)
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    kept = seen[np.sort(commonest[counts[commonest] >= FEWEST_ROWS])]
    one_hot = OneHot([levels[code] for code in kept], pools=len(kept) < len(seen) or not len(kept))
    return one_hot, [spellings[code] for code in kept] + ["(other)"] * one_hot.pools


def _levels(values: pd.Series) -> tuple[list[str], Ints]:
    """The levels, with the gap last where code -1 finds it, and each row's code."""
    categorical = values.astype("category").cat
    return [*(level_of(str(each)) for each in categorical.categories), GAP], categorical.codes.to_numpy()
