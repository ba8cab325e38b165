"""The most suspect values of a run's own table, or of new rows, a block of responses at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.recipes import own_features, side_by_side
from ssel_dask.decisions.suspects.hints import SuspectFinder
from ssel_dask.decisions.suspects.screen import CENTRAL_LEVELS, Cells
from ssel_dask.frames import Part, frame
from ssel_dask.labels import LabelRecords
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.stack.distribution.levels import allowed_levels
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.store import Store

_COLUMNS = (
    ("", str),
    ("response", str),
    ("measured", float),
    ("expected", float),
    ("p_value", float),
    ("hint", str),
)
COLUMNS = tuple(name for name, _ in _COLUMNS[1:])
"""After the key, whose column has no name."""

_FEWEST_LISTED, _LISTED_SHARE, _MOST_LISTED = 20_000, 0.05, 1_000_000
# A block is screened as a dense table of its measured rows, so these bound its time and memory.
_FEWEST_TOGETHER, _MOST_TOGETHER, _MOST_CELLS, _MOST_CELLS_A_VALUE = 8, 256, 1_000_000, 16

Distributions = Callable[[int, Ints], Any]
"""A response's distribution on some rows, which has not seen its labels there."""


def suspect_blocks(store: Store) -> list[Ints]:
    """The fitted responses. A value is compared with the others of its row that are in its block."""
    records, blocks = _screened(store), []
    block: list[int] = []
    rows, values = np.empty(0, int), 0
    for response in store.fitted:
        own = records.column(response)[0]
        rows, values = np.union1d(rows, own), values + len(own)
        is_full = len(rows) * len(block) > min(_MOST_CELLS, _MOST_CELLS_A_VALUE * values)
        if len(block) == _MOST_TOGETHER or (is_full and len(block) >= _FEWEST_TOGETHER):
            blocks.append(np.array(block))
            block, rows, values = [], own, len(own)
        block.append(response)
    return [*blocks, np.array(block)] if block else blocks


def block_suspects(store: Store, responses: Ints, last_iteration: int | None = None) -> pd.DataFrame:
    """Every measured cell of one of `suspect_blocks`. It reads only their rows."""
    inputs, records = store.inputs, _screened(store)
    last = store.last_iteration if last_iteration is None else last_iteration
    numeric, graded = _by_family(store, responses)
    parts = [
        _levels(store, r, records, inputs.keys, partial(_own, store, last, store.settings.fill))
        for r in graded
    ]
    if len(numeric):
        rows, cells = _cells(store, numeric, records, inputs.folds, partial(_own, store, last, False))

        def features(places: Ints) -> Floats:
            return side_by_side(own_features(store, rows[places]), len(places))

        parts.append(_numbers(store, numeric, SuspectFinder(cells), cells, inputs.keys[rows], features))
    return frame(_COLUMNS, parts)


def most_suspect(parts: Iterable[pd.DataFrame], cells: int) -> pd.DataFrame:
    """What suspects.csv lists of so many cells in all, in bounded memory. It may be nested."""
    count = min(max(_FEWEST_LISTED, int(_LISTED_SHARE * cells)), _MOST_LISTED)
    kept = [frame(_COLUMNS, [])]
    for part in parts:
        kept.append(part)
        if sum(map(len, kept)) > 2 * count:
            kept = [_first(kept, count)]
    return _first(kept, count)


def suspects_table(store: Store) -> pd.DataFrame:
    """Of the table that was fitted."""
    parts = (block_suspects(store, block) for block in suspect_blocks(store))
    return most_suspect(parts, int(store.inputs.records.counts[store.fitted].sum()))


class NewSuspects:
    """Is shown new rows a chunk at a time."""

    def __init__(self, store: Store) -> None:
        self._store, self._blocks = store, [_by_family(store, block) for block in suspect_blocks(store)]
        self._finders: dict[int, SuspectFinder] = {}
        self._parts: list[pd.DataFrame] = []

    def add(self, records: LabelRecords, keys: np.ndarray, chain: Forecast, fill: Forecast | None) -> None:
        """Both forecasts hide each label."""
        store, parts = self._store, []
        for index, (numeric, graded) in enumerate(self._blocks):
            parts += [
                _levels(store, response, records, keys, partial(_new, fill or chain))
                for response in graded[records.counts[graded] > 0]
            ]
            if records.counts[numeric].any():
                rows, cells = _cells(store, numeric, records, np.full(len(keys), -1), partial(_new, chain))

                def features(places: Ints, rows: Ints = rows) -> Floats:
                    datasets = ((each.rows, each.features[:]) for each in chain.rows.datasets)
                    return side_by_side(datasets, len(keys))[rows[places]]

                parts.append(_numbers(store, numeric, self._finder(index), cells, keys[rows], features))
        self._parts.append(frame(_COLUMNS, parts))

    def table(self) -> pd.DataFrame:
        return most_suspect(self._parts, sum(map(len, self._parts)))

    def _finder(self, block: int) -> SuspectFinder:
        if block not in self._finders:
            store = self._store
            own = partial(_own, store, store.last_iteration, False)
            _, cells = _cells(store, self._blocks[block][0], _screened(store), store.inputs.folds, own)
            self._finders[block] = SuspectFinder(cells)
        return self._finders[block]


def _screened(store: Store) -> LabelRecords:
    """The fit of a large table has not predicted its prediction rows."""
    return store.inputs.training_records if store.inputs.is_large else store.inputs.records


def _by_family(store: Store, responses: Ints) -> tuple[Ints, Ints]:
    """The numeric responses, and those with levels."""
    graded = np.array([isinstance(family_of(store.inputs.schema, each), Ordinal) for each in responses])
    return responses[~graded], responses[graded]


def _own(store: Store, last: int, fill: bool, response: int, rows: Ints) -> Any:
    """On a small table the responses share the work on every row."""
    question = Question(fill=fill, hide_each=True)
    if store.inputs.is_large:
        return Forecast(OwnRows(store, last, rows), question).models(response).distribution
    return _new(Forecast(store.derived(OwnRows, last), question), response, rows)


def _new(forecast: Forecast, response: int, rows: Ints) -> Any:
    return forecast.models(response).distribution[rows]


def _cells(
    store: Store, responses: Ints, records: LabelRecords, folds: Ints, distributions: Distributions
) -> tuple[Ints, Cells]:
    """The rows where any of the responses is measured, and their cells."""
    rows = np.unique(np.concatenate([records.column(response)[0] for response in responses]))
    labels, quantiles = records.dense(rows, responses), np.full((3, len(rows), len(responses)), np.nan)
    for column, response in enumerate(responses.tolist()):
        if len(own := np.flatnonzero(labels.measured[:, column])):
            quantiles[:, own, column] = distributions(response, rows[own]).quantile(CENTRAL_LEVELS).T
    values = np.where(np.isnan(quantiles[1]), np.nan, store.inputs.substituted_lines(labels.T, responses).T)
    return rows, Cells(labels, values, quantiles, folds[rows])


def _numbers(
    store: Store,
    responses: Ints,
    finder: SuspectFinder,
    cells: Cells,
    keys: np.ndarray,
    features: Callable[[Ints], Floats],
) -> Part:
    found, inputs = finder.findings(cells, keys, features), store.inputs
    columns, rows = np.nonzero(~np.isnan(found.p_values.T))
    expected = found.expected.clip(*np.transpose([inputs.shown_bounds(response) for response in responses]))
    names = np.array([inputs.responses[response] for response in responses], object)
    listed = (cells.labels.stated, expected, found.p_values, found.hints)
    return keys[rows], names[columns], *(each[rows, columns] for each in listed)


def _levels(
    store: Store, response: int, records: LabelRecords, keys: np.ndarray, distributions: Distributions
) -> Part:
    """The exact test: the probability of every level that is no likelier than the measured one."""
    rows, labels = records.column(response)
    distribution, family = distributions(int(response), rows), family_of(store.inputs.schema, response)
    assert isinstance(distribution, LevelDistribution) and isinstance(family, Ordinal)
    chances = distribution.probabilities
    own = (chances * allowed_levels(labels, family.numbers)).max(axis=1, keepdims=True)
    p = (chances * (chances <= own)).sum(axis=1).clip(max=1)
    hints = np.full(len(rows), "", object)
    odd = chances.max(axis=1) > own[:, 0]
    hints[odd] = (
        family.words(labels.stated[odd])
        + ", where "
        + family.words(distribution.likeliest()[odd])
        + " is likelier"
    )
    names = np.full(len(rows), store.inputs.responses[response], object)
    return tuple(
        each[~np.isnan(p)] for each in (keys[rows], names, labels.stated, distribution.mean(), p, hints)
    )


def _first(parts: list[pd.DataFrame], count: int) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return table.sort_values("p_value", kind="stable", ignore_index=True).head(count)
