"""Features as the matrix of numbers that learners read."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec import Struct, field
from scipy.sparse import csr_array, hstack

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.features import ColumnKind, FeatureMatrix
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED
from ssel_dask.tables.chemistry.notation import Notation, fit_notation
from ssel_dask.tables.chemistry.toolkits import Descriptions
from ssel_dask.tables.columns.fingerprints import find_fingerprint, to_csr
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
    fingerprint: list[str] = field(default_factory=list)
    """The table's own columns of bits or counts."""

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(self.sources))

    @property
    def kinds(self) -> Ints:
        """Each encoded column's `ColumnKind`."""
        by_source = dict.fromkeys(self.one_hots, ColumnKind.ONE_HOT)
        by_source |= dict.fromkeys(self.fingerprint, ColumnKind.FINGERPRINT)
        kinds = np.array([by_source.get(source, ColumnKind.NUMBER) for source in self.sources], np.int8)
        for source, notation in self.notations.items():
            if notation.kind == "smiles":
                start = self.sources.index(source)
                kinds[start + len(notation.descriptors) : start + notation.width] = ColumnKind.FINGERPRINT
        return kinds

    def matrix(
        self, frame: pd.DataFrame, descriptions: Mapping[str, Descriptions] | None = None
    ) -> FeatureMatrix:
        """Molecules and formulas are described now, unless ``descriptions`` has their column."""
        sources, is_sparse = np.array(self.sources, object), self.kinds == ColumnKind.FINGERPRINT
        is_sparse |= np.array([isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes[sources]], bool)
        is_number = ~pd.Index(sources).isin([*self.one_hots, *self.notations])
        dense_sources = sources[~is_sparse]
        dense = np.zeros((len(frame), len(dense_sources)))
        dense[:, is_number[~is_sparse]] = frame[sources[is_number & ~is_sparse]].to_numpy(float)
        own_bits = np.flatnonzero(is_number & is_sparse)
        blocks, places = [to_csr(frame[sources[own_bits]])], [own_bits]
        for source, one_hot in self.one_hots.items():
            positions = one_hot.positions(frame[source])
            rows = np.flatnonzero(positions < one_hot.width)
            dense[rows, np.argmax(dense_sources == source) + positions[rows]] = 1
        for source, notation in self.notations.items():
            described = (descriptions or {}).get(source) or notation.describe(frame[source])
            numbers, parts = notation.columns(frame[source], described)
            if notation.kind == "smiles":
                blocks.append(parts)
                places.append(np.flatnonzero(is_sparse & (sources == source)))
            else:
                numbers = np.hstack([numbers, parts.toarray()])
            dense[:, dense_sources == source] = numbers
        sparse = csr_array(hstack(blocks, format="csr")[:, np.argsort(np.concatenate(places))])
        sparse.sort_indices()
        return FeatureMatrix(dense, sparse, is_sparse)

    def transform(
        self, frame: pd.DataFrame, descriptions: Mapping[str, Descriptions] | None = None
    ) -> Floats:
        """`matrix`, with every column dense."""
        return self.matrix(frame, descriptions)[:]


def fit_encoding(dataset: Dataset, training: Mask) -> Encoding:
    """Learn the categories from the dataset's training rows. ``training`` covers all rows of the samples."""
    text = dataset.features.select_dtypes("category")[training[dataset.rows]]
    counts = {name: _counts(text[name]) for name in text if name not in dataset.notations}
    allowed = _allowed_levels(counts, len(dataset.rows))
    names, sources, one_hots, notations = [], [], {}, {}
    for name in dataset.features:
        encoded = [name]
        if name in dataset.notations:
            notations[name], labels = fit_notation(
                dataset.notations[name], text[name], dataset.descriptions[name]
            )
            encoded = [f"{name}: {label}" for label in labels]
        elif name in counts:
            keeps_case = name in dataset.readings and dataset.readings[name].keeps_case
            one_hots[name], labels = _fit_one_hot(text[name], counts[name], allowed[name], keeps_case)
            # Only a companion's name may end in ".o".
            encoded = [f"{name}={label}_" if label.endswith(".o") else f"{name}={label}" for label in labels]
        names += encoded
        sources += [name] * len(encoded)
    fingerprint = find_fingerprint(dataset.features, training[dataset.rows])
    return Encoding(distinct_names(names)[0], sources, one_hots, notations, fingerprint)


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
