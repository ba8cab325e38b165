"""The most suspect values of a run's own table, or of new rows, in bounded memory."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.decisions.suspects.screen import Cells, Screen
from ssel_dask.labels import Labels
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store

COLUMNS = ("response", "measured", "expected", "p_value", "hint")
"""After the key."""

_FEWEST_LISTED, _LISTED_SHARE, _MOST_LISTED = 20_000, 0.05, 1_000_000
# Responses are screened in sets, so that time is linear in them and memory is bounded.
_FEWEST_TOGETHER, _MOST_TOGETHER, _CELLS_TOGETHER = 8, 256, 1_000_000


class Listing:
    """Keeps the most suspect of the cells that it is shown."""

    def __init__(self, store: Store) -> None:
        self._inputs, self._cells = store.inputs, 0
        self._parts: list[list[np.ndarray]] = []

    def add(self, responses: Ints, screen: Screen, cells: Cells, listed: Mask | bool = True) -> None:
        found = screen.findings(cells)
        lines, rows = where = np.nonzero(listed & ~np.isnan(found.p_values))
        bounds = np.array([self._inputs.shown_bounds(response) for response in responses])
        expected = found.expected[where].clip(*bounds[lines].T)
        stated = cells.labels.stated[where]
        self._parts.append(
            [cells.keys[rows], responses[lines], stated, expected, found.p_values[where], found.hints[where]]
        )
        self._cells += len(rows)
        if sum(len(part[0]) for part in self._parts) > 2 * _MOST_LISTED:
            self._parts = [self._first(_MOST_LISTED)]

    def table(self, key: str) -> pd.DataFrame:
        count = min(max(_FEWEST_LISTED, int(_LISTED_SHARE * self._cells)), _MOST_LISTED)
        keys, responses, *numbers, hints = self._first(count)
        names = np.array(self._inputs.responses, object)[responses]
        table = pd.DataFrame(dict(zip((key, *COLUMNS), (keys, names, *numbers, hints), strict=True)))
        return table.astype(dict.fromkeys((key, "response", "hint"), "string"))

    def _first(self, count: int) -> list[np.ndarray]:
        columns = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        order = np.argsort(columns[4], kind="stable")[:count]
        return [column[order] for column in columns]


class Suspects:
    """Get one from ``store.derived(Suspects)``."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        self._store, self._last = store, last_iteration
        self._screens: dict[int, Screen] = {}

    @cached_property
    def sets(self) -> list[Ints]:
        fitted = np.array(self._store.fitted)
        size = min(max(_CELLS_TOGETHER // self._store.inputs.rows, _FEWEST_TOGETHER), _MOST_TOGETHER)
        return np.array_split(fitted, -(-len(fitted) // size))

    @cached_property
    def own(self) -> Listing:
        """Of the table that was fitted."""
        listing = Listing(self._store)
        for responses in self.sets:
            cells = self._own_cells(responses)
            listing.add(responses, Screen(cells), cells)
        return listing

    def screen(self, responses: Ints) -> Screen:
        """For one of `sets`."""
        if responses[0] not in self._screens:
            self._screens[responses[0]] = Screen(self._own_cells(responses))
        return self._screens[responses[0]]

    def cells(
        self,
        responses: Ints,
        labels: Labels,
        predicted: Floats,
        keys: np.ndarray,
        noise: Floats,
        widening: Floats | float = 1.0,
    ) -> Cells:
        values = np.where(np.isnan(predicted), np.nan, self._store.inputs.stand_ins(labels, responses))
        return Cells(labels, values, predicted, keys, widening, noise)

    def _own_cells(self, responses: Ints) -> Cells:
        inputs = self._store.inputs
        labels = inputs.labels(responses)
        rows = np.flatnonzero(labels.measured.any(axis=0))
        predicted = self._store.stitched_predictions(responses, self._last)[:, rows]
        own = self._store.derived(OwnRows, self._last)
        noise = np.array(
            [ModelPrediction(own, response, Question()).noise[rows] for response in responses.tolist()]
        )
        return self.cells(responses, labels[:, rows], predicted, inputs.keys[rows], noise)
