"""Accumulated local effects (Apley and Zhu, 2020).

A row is only moved across the small step that it lies in, so correlated features stay in step.
"""

from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.explain.variables import Variable


@dataclass(frozen=True)
class EffectCurve:
    variable: Variable
    values: Floats
    """Ascending, except that a category's levels come in order of likeness."""
    effects: Floats
    """Their mean over the training rows is 0."""
    deviation: float
    """Of the effect over the training rows: how much the variable matters."""


class LocalSteps:
    """The rows to predict for one variable's curves, and the curves from their predictions."""

    def __init__(self, variable: Variable, reference: Floats, steps: int, rows_per_step: int) -> None:
        """``reference`` is training rows, in a random order."""
        self.variable, self._reference = variable, reference
        values = variable.values(reference)
        self._known = np.flatnonzero(~np.isnan(values))
        self._values = values[self._known]
        self._grid, self._places = (
            self._by_likeness(steps) if variable.kind == "category" else self._by_rank(steps)
        )
        inside = (
            np.flatnonzero(np.abs(self._places - step - 0.5) <= 0.5) for step in range(len(self._grid) - 1)
        )
        self._moved = [rows[:rows_per_step] for rows in inside]
        self.count = 2 * sum(map(len, self._moved))
        """Of the rows to predict: none if the variable is constant."""

    def _by_rank(self, steps: int) -> tuple[Floats, Floats]:
        """The ends of the steps, and each row's place along them."""
        grid = np.unique(self._values)
        if len(grid) > steps + 1:
            grid = np.unique(np.quantile(self._values, np.linspace(0, 1, steps + 1), method="nearest"))
        return grid, np.interp(self._values, grid, np.arange(len(grid))) if len(grid) else grid

    def _by_likeness(self, steps: int) -> tuple[Floats, Floats]:
        """The commonest levels, along the first principal axis of their other features' means."""
        levels, counts = np.unique(self._values, return_counts=True)
        levels = np.sort(levels[np.argsort(-counts, kind="stable")[: steps + 1]])
        if len(levels) > 2:
            others = np.nan_to_num(np.delete(self._reference[self._known], self.variable.columns, axis=1))
            others = (others - others.mean(axis=0)) / np.where((sd := others.std(axis=0)) > 0, sd, 1)
            means = np.array([others[self._values == level].mean(axis=0) for level in levels])
            levels = levels[np.argsort(np.linalg.eigh(means @ means.T)[1][:, -1], kind="stable")]
        matches = self._values[:, None] == levels
        return levels, np.where(matches.any(axis=1), matches @ np.arange(len(levels)), np.nan)

    def rows(self) -> Floats:
        """Each moved row at the start of its step, and then each at the end."""
        steps = np.repeat(np.arange(len(self._moved)), list(map(len, self._moved)))
        moved, ends = np.tile(np.concatenate(self._moved), 2), np.append(steps, steps + 1)
        x, columns = self._reference[self._known[moved]], self.variable.columns
        if self.variable.kind == "category":
            examples: Ints = self._known[(self._values[:, None] == self._grid).argmax(axis=0)]
            x[:, columns] = self._reference[np.ix_(examples[ends], columns)]
        elif self.variable.kind == "band":
            x[:, columns] += (self._grid[ends] - self._values[moved])[:, None]
        else:
            x[:, columns] = self._grid[ends, None]
        return x

    def curve(self, predictions: Floats) -> EffectCurve:
        """From one response's predictions of `rows`."""
        starts, ends = np.split(predictions, 2)
        by_step = np.split(ends - starts, np.cumsum(list(map(len, self._moved)))[:-1])
        effects = np.cumsum([0, *(changes.mean() for changes in by_step)])
        by_row = np.interp(self._places[~np.isnan(self._places)], np.arange(len(effects)), effects)
        return EffectCurve(self.variable, self._grid, effects - by_row.mean(), float(by_row.std()))
