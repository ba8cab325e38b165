"""Features as the matrix of numbers that learners read."""

from collections import Counter

import numpy as np
import pandas as pd
from msgspec import Struct, field

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED
from ssel_dask.tables.chemistry.notation import Notation, fit_notation
from ssel_dask.tables.formats.table import distinct_names
from ssel_dask.tables.samples import Dataset

ASSURED_LEVELS = 48
FURTHER_LEVELS = 1_000
"""Shared by a dataset's categories. Every learner pays for each column."""
FURTHER_CELLS = 2**25
"""Rows × further levels: 256 MB."""
FEWEST_ROWS = 2
GAP = ""
"""The level of an empty cell. That a category was not recorded can be informative."""


class OneHot(Struct, frozen=True):
    """A column for each common level, then one for all the rest if training had any."""

    levels: list[str]
    pools: bool
    keeps_case: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) + self.pools

    def positions(self, values: pd.Series) -> Ints:
        """Each row's column. ``len(levels)`` is the pool."""
        known = {level: position for position, level in enumerate(self.levels)}
        pool = len(self.levels)
        gap = known.get(GAP, known.get("na", pool))
        levels, codes = _levels(values, self.keeps_case)
        return np.array([known.get(level, gap if level in NOT_MEASURED else pool) for level in levels])[codes]


class Encoding(Struct, frozen=True):
    """Numbers pass through unscaled. Text becomes one-hot or chemical columns, in its place among them."""

    names: list[str]
    sources: list[str]
    """For each encoded column, the feature that it comes from."""
    one_hots: dict[str, OneHot]
    notations: dict[str, Notation] = field(default_factory=dict)

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(self.sources))

    def transform(self, frame: pd.DataFrame) -> Floats:
        matrix = np.zeros((len(frame), len(self.names)))
        text = self.one_hots.keys() | self.notations.keys()
        numeric = [position for position, source in enumerate(self.sources) if source not in text]
        numbers = frame[[self.sources[position] for position in numeric]].to_numpy(float)
        matrix[:, numeric if text else slice(None)] = numbers
        for source, one_hot in self.one_hots.items():
            positions = one_hot.positions(frame[source])
            rows = np.flatnonzero(positions < one_hot.width)
            matrix[rows, self.sources.index(source) + positions[rows]] = 1
        for source, notation in self.notations.items():
            start = self.sources.index(source)
            matrix[:, start : start + notation.width] = notation.transform(frame[source])
        return matrix


def fit_encoding(dataset: Dataset, training: Mask) -> Encoding:
    """Learn the categories from the dataset's training rows. ``training`` covers all rows of the samples."""
    text = dataset.features.select_dtypes("category")[training[dataset.rows]]
    counts = {name: _counts(text[name]) for name in text if name not in dataset.notations}
    allowed = _allowed_levels(counts, len(dataset.rows))
    names, sources, one_hots, notations = [], [], {}, {}
    for name in dataset.features:
        encoded = [name]
        if name in dataset.notations:
            notations[name], labels = fit_notation(dataset.notations[name], text[name])
            encoded = [f"{name}: {label}" for label in labels]
        elif name in counts:
            keeps_case = name in dataset.readings and dataset.readings[name].keeps_case
            one_hots[name], labels = _fit_one_hot(text[name], counts[name], allowed[name], keeps_case)
            # Only a companion's name may end in ".o".
            encoded = [f"{name}={label}_" if label.endswith(".o") else f"{name}={label}" for label in labels]
        names += encoded
        sources += [name] * len(encoded)
    return Encoding(distinct_names(names)[0], sources, one_hots, notations)


def _counts(values: pd.Series) -> pd.Series:
    """Each code's rows. Order comes from the rows, so that no spelling can change the matrix."""
    appearance, seen = pd.factorize(values.cat.codes.to_numpy())
    return pd.Series(np.bincount(appearance), seen)


def _allowed_levels(counts: dict[str, pd.Series], rows: int) -> dict[str, int]:
    """How many levels each category may keep. The columns that memory allows go to the commonest levels."""
    further = [
        (count, name)
        for name, own in counts.items()
        for count in sorted(own[own >= FEWEST_ROWS], reverse=True)[ASSURED_LEVELS:]
    ]
    further.sort(key=lambda level: -level[0])
    granted = Counter(name for _, name in further[: min(FURTHER_LEVELS, FURTHER_CELLS // max(rows, 1))])
    return {name: ASSURED_LEVELS + granted[name] for name in counts}


def _fit_one_hot(
    values: pd.Series, counts: pd.Series, most: int, keeps_case: bool
) -> tuple[OneHot, list[str]]:
    levels = _levels(values, keeps_case)[0]
    spellings = [*map(str, values.cat.categories), "(missing)"]
    rows = counts.to_numpy()
    commonest = np.argsort(-rows, kind="stable")[:most]
    kept = counts.index[np.sort(commonest[rows[commonest] >= FEWEST_ROWS])]
    one_hot = OneHot([levels[code] for code in kept], len(kept) < len(rows) or not len(kept), keeps_case)
    return one_hot, [spellings[code] for code in kept] + ["(other)"] * one_hot.pools


def _levels(values: pd.Series, keeps_case: bool) -> tuple[list[str], Ints]:
    """The levels, with the gap last where code -1 finds it, and each row's code."""
    categorical = values.astype("category").cat
    levels = [level_of(str(each), keeps_case) for each in categorical.categories]
    return [*levels, GAP], categorical.codes.to_numpy()
