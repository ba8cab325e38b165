"""Columns whose values repeat as a hole's, a batch's or a patient's would. No name or label is read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.tables.folds.shared_errors import FOLDS
from ssel_dask.tables.samples import Samples

_MOST_TESTED, _MOST_NUMBERS_TESTED = 10, 3
_MANY_LEVELS = 20
"""Predictors such as rock type or land use have fewer. Whole numbers with under half as many are settings."""
_TO_PREDICT = 0.1
"""As a share of the training rows. A few rows without an assay do not show what a run is for."""


@dataclass(frozen=True)
class Candidate:
    name: str
    codes: Ints
    """Each row's level, and -1 for none."""
    levels: int
    """Among the training rows."""
    is_number: bool
    recurs: bool
    """Whether the table's rows to predict come from the training rows' levels."""
    brings_new_levels: bool
    """Whether the table shows that further rows will have other levels."""


def candidates(samples: Samples) -> list[Candidate]:
    """The likeliest few: text before numbers, and then those whose levels come in the longest runs."""
    found = []
    for name, codes, is_number in _columns(samples):
        trained = codes[samples.training & (codes >= 0)]
        levels = len(np.unique(trained))
        fewest = _MANY_LEVELS // 2 if is_number else FOLDS
        if 2 * len(trained) < samples.training.sum() or not fewest <= levels < len(trained):
            continue
        predicted = codes[~samples.training & (codes >= 0)]
        is_new = ~np.isin(predicted, trained)
        recurs = len(predicted) >= _TO_PREDICT * len(trained) and is_new.mean() < _TO_PREDICT
        runs = (np.count_nonzero(np.diff(trained)) + 1) / levels
        # A reading returns to its earlier values, and a batch's number does not.
        is_in_runs = runs == 1 if is_number else runs < 2
        common_levels = round(1 / np.square(np.bincount(trained) / len(trained)).sum())
        is_left_out = name in samples.left_out
        brings_new_levels = not recurs and (
            (2 * is_new.sum() > len(predicted) and len(np.unique(predicted[is_new])) > 1)
            or (levels >= _MANY_LEVELS and is_in_runs)
            or (is_left_out and common_levels >= FOLDS)
        )
        # Further rows may come from another patient, but hardly from a seventh rock type.
        if brings_new_levels or is_left_out or is_in_runs or common_levels >= _MANY_LEVELS // 2:
            candidate = Candidate(name, codes, levels, is_number, bool(recurs), bool(brings_new_levels))
            found.append(((is_number, runs), candidate))
        found = sorted(found, key=lambda pair: pair[0])[:_MOST_TESTED]
    texts = sum(not each.is_number for _, each in found)
    return [each for _, each in found[: texts + _MOST_NUMBERS_TESTED]]


def _columns(samples: Samples) -> Iterator[tuple[str, Ints, bool]]:
    """Each column of text or whole numbers, its codes, and whether it is a numeric feature."""
    yield from ((name, codes, False) for name, codes in samples.left_out.items())
    for dataset in samples.datasets:
        for name, values in dataset.features.items():
            is_number = not isinstance(values.dtype, pd.CategoricalDtype)
            if name not in dataset.notations and (not is_number or _may_number_groups(np.asarray(values))):
                codes = np.full(len(samples.keys), -1)
                codes[dataset.rows] = pd.factorize(values, sort=is_number)[0]
                yield str(name), codes, is_number


def _may_number_groups(values: np.ndarray) -> bool:
    return np.fmax.reduce(values) - np.fmin.reduce(values) >= FOLDS and not (values % 1 > 0).any()
