"""The one fold assignment that every response, learner and iteration shares."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ssel_dask.arrays import Ints
from ssel_dask.errors import InputError, nearest
from ssel_dask.tables.columns.encoding import fit_encoding
from ssel_dask.tables.folds.random_folds import random_folds
from ssel_dask.tables.folds.replicates import replicate_sets
from ssel_dask.tables.samples import Samples

_MOST_SPLIT_CELLS = 20_000_000


def assign_folds(folds: Any, samples: Samples, seed: int) -> Ints:
    """Each training row's fold, from 0.

    ``folds`` is a count, one of the samples' fold columns, a scikit-learn splitter, or (train, test) pairs of
    positions among the training rows.
    """
    groups = None if samples.groups is None else samples.groups[samples.training]
    if isinstance(folds, Integral):
        return _counted(int(folds), samples, groups, seed)
    if isinstance(folds, str):
        if folds not in samples.fold_columns:
            raise InputError(f"There is no fold column {folds!r}.{nearest(folds, samples.fold_columns)}")
        codes = samples.fold_columns[folds][samples.training]
    else:
        codes = _from_pairs(_pairs(folds, samples, groups), int(samples.training.sum()))
    what = f"The fold column {folds!r}" if isinstance(folds, str) else "The splitter"
    keys = np.array(samples.keys, object)[samples.training]
    if (codes < 0).any():
        raise InputError(
            f"{what} puts the training row {keys[np.argmin(codes)]!r} in no fold. Give every row one."
        )
    distinct, codes = np.unique(codes, return_inverse=True)
    if len(distinct) < 2:
        raise InputError(f"{what} makes only one fold of the training rows. At least 2 are needed.")
    if groups is not None:
        _, first_rows, members = np.unique(groups, return_index=True, return_inverse=True)
        for row in np.flatnonzero(codes != codes[first_rows[members]])[:1]:
            raise InputError(
                f"{what} splits a group: rows {keys[first_rows[members[row]]]!r} and {keys[row]!r} "
                "are in different folds. Keep each group in one fold, or give a count of folds."
            )
    return codes


def _counted(count: int, samples: Samples, groups: Ints | None, seed: int) -> Ints:
    if count < 2:
        raise InputError(f"At least 2 folds are needed, not {count}.")
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
    else:
        units = np.arange(samples.training.sum()) if samples.searched else replicate_sets(samples)
    available = units.max(initial=-1) + 1
    if available < 2:
        cause = (
            f"there is {available} sample to train on"
            if groups is None
            else "all training rows are in one group"
        )
        raise InputError(f"Folds need at least 2 {'rows' if groups is None else 'groups'}, but {cause}.")
    return random_folds(units, _strata(samples), min(count, available), np.random.default_rng(seed))


def _strata(samples: Samples) -> csr_array:
    """(training rows, strata). A stratum is a response's measured rows, or those of one of its levels."""
    records = samples.training_records
    graded = {name for each in samples.datasets for name, reading in each.readings.items() if reading.levels}
    has_levels = np.array([name in graded for name in samples.responses])[records.responses]
    levels, distinct = pd.factorize(np.where(has_levels, records.labels.lower, 0))
    codes, strata = np.unique(
        records.responses.astype(np.int64) * len(distinct) + levels, return_inverse=True
    )
    return csr_array(
        (np.ones(len(records), bool), (records.rows, strata)), shape=(records.shape[0], len(codes))
    )


def _pairs(folds: Any, samples: Samples, groups: Ints | None) -> list[Any]:
    if not hasattr(folds, "split"):
        if not isinstance(folds, Iterable):
            raise InputError(f"folds is a count, a column, a splitter or (train, test) pairs, not {folds!r}.")
        return list(folds)
    rows = np.flatnonzero(samples.training)
    dataset = samples.datasets[0]
    encoded = fit_encoding(dataset, samples.training).transform(dataset.features, dataset.descriptions)
    features = np.full((len(samples.keys), encoded.shape[1]), np.nan)
    features[dataset.rows] = encoded
    # Thousands of sparse responses would not fit in memory, and no splitter stratifies by them.
    labels = (
        samples.records.dense(rows).stated
        if len(rows) * len(samples.responses) <= _MOST_SPLIT_CELLS
        else None
    )
    arguments = (
        features[rows],
        labels[:, 0] if labels is not None and labels.shape[1] == 1 else labels,
        groups,
    )
    try:
        return list(folds.split(*arguments))
    except ValueError as error:
        raise InputError(
            f"The splitter {type(folds).__name__} cannot split the training rows: {error}"
        ) from error


def _from_pairs(pairs: list[Any], count: int) -> Ints:
    codes, everyone = np.full(count, -1), np.arange(count)
    for fold, pair in enumerate(pairs):
        try:
            train, test = (everyone[np.asarray(side)] if len(side) else everyone[:0] for side in pair)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"Fold {fold} is not a (train, test) pair of positions among the {count:,} training rows."
            ) from error
        if (codes[test] >= 0).any() or not np.array_equal(np.sort(np.concatenate([train, test])), everyone):
            raise InputError(
                "The folds must partition the training rows: each row is tested once, by a model trained "
                f"on all the others. Fold {fold} does not. Use a splitter such as KFold or GroupKFold."
            )
        codes[test] = fold
    return codes
