"""A later table's rows and columns, shared out among several datasets."""

from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Ints, Mask
from ssel_dask.options import Columns
from ssel_dask.tables.columns.names import loose
from ssel_dask.tables.exports.assembled import Origin, assembled, origin_of
from ssel_dask.tables.exports.sample_columns import cell_codes
from ssel_dask.tables.formats.table import Table


@dataclass
class Round:
    name: str
    table: Table
    features: set[str]
    has_results: bool
    samples: Ints
    """A code for each row's key, which all the tables share."""


Rounds = list[Round]
"""One dataset's tables. The first says which features it has."""


def samples_of(dataset: Rounds) -> Ints:
    return np.concatenate([each.samples for each in dataset])


def described_by(later: Round, datasets: list[Rounds]) -> list[Rounds]:
    """The datasets of which it has all the features, or one that no other has."""
    return [
        each
        for each in datasets
        if each[0].features <= later.features or later.features & _own_features(each, datasets)
    ]


def _own_features(dataset: Rounds, datasets: list[Rounds]) -> set[str]:
    return dataset[0].features.difference(*(each[0].features for each in datasets if each is not dataset))


def share_out(later: Round, datasets: list[Rounds], responses: Columns, has_key: bool) -> None:
    """Each dataset gets its own features, on the rows that it has already or that fill them in."""
    table, described = later.table, described_by(later, datasets)
    has_row = np.array([np.isin(later.samples, samples_of(each)) for each in datasets])
    places = [place for place, each in enumerate(datasets) if any(each is other for other in described)]
    for place in places:
        features = _own_features(datasets[place], datasets) or datasets[place][0].features
        for name in (name for name in table.names if loose(name) in features):
            # Without a key, the datasets are matched row by row.
            has_row[place] |= (cell_codes(table, name) >= 0) | (not has_key)
    has_row[places[:1]] |= ~has_row.any(axis=0)
    gets = {name: _receivers(later, name, datasets, has_row) for name in table.index.matching(responses)}
    new_features = later.features.difference(*(each[0].features for each in datasets))
    for place, dataset in enumerate(datasets):
        features = later.features & dataset[0].features | (new_features if place in places[:1] else set())
        kept = table.without({name for name in table.names if loose(name) in later.features - features})
        if len(rows := np.flatnonzero(has_row[place])):
            part = _with_only(kept, {name: each[place] for name, each in gets.items()}).take(rows)
            dataset.append(replace(later, table=part, features=features, samples=later.samples[rows]))


def _receivers(later: Round, response: str, datasets: list[Rounds], has_row: Mask) -> Mask:
    """For each dataset, the rows whose result it gets.

    Datasets must agree, so a retest goes to all that hold the earlier result. Any other result goes to one
    dataset, and to one that has the response if possible.
    """
    holds, has_response = np.zeros_like(has_row), np.zeros((len(datasets), 1), bool)
    for place, dataset in enumerate(datasets):
        for each in dataset:
            for own in each.table.index.like(response)[:1]:
                holds[place] |= np.isin(later.samples, each.samples[cell_codes(each.table, own) >= 0])
                has_response[place] = True
    chosen = np.argmax(has_row * (1 + has_response), axis=0)
    return np.where(holds.any(axis=0), holds, np.arange(len(datasets))[:, None] == chosen)


def _with_only(table: Table, rows_of: dict[str, Mask]) -> Table:
    """These columns keep only their cells in these rows."""

    def origin(name: str) -> Origin:
        whole = origin_of(table, name)
        if name not in rows_of:
            return whole
        kept = rows_of[name][whole.rows]
        return replace(whole, picked=whole.picked[kept], rows=whole.rows[kept])

    names = [name for name in table.names if name not in rows_of or rows_of[name].any()]
    return assembled(table, names, table.lines, origin)
