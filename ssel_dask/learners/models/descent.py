"""Two ways to take rows down flat trees, without the mispredicted branches that slow a compiled loop.

Both read ``scores``, float32 (columns, rows) without gaps, and give each row's leaf as (trees, rows).
"""

import numpy as np

from ssel_dask.arrays import Floats, Ints

_STEPS_BETWEEN_CHECKS = 3
_STILL_WALKING = 0.6


class BySplit:
    """Puts every split to every row, in single bytes. That suits small trees."""

    MOST_NODES = 96

    def __init__(self, roots: Ints, jump: Ints, column: Ints, threshold: Floats) -> None:
        splits = np.flatnonzero(jump)
        tree = np.searchsorted(roots, splits, side="right") - 1
        turn = np.arange(len(splits)) - np.searchsorted(splits, roots)[tree]

        def in_turns(values: np.ndarray, idle: int = 0) -> np.ndarray:
            table = np.full((turn.max(initial=-1) + 1, len(roots), 1), idle, values.dtype)
            table[turn, tree, 0] = values
            return table

        self._roots = roots[:, None]
        self._turns = (
            in_turns((splits - roots[tree]).astype(np.uint8), idle=self.MOST_NODES),
            in_turns(jump[splits].astype(np.uint8)),
            in_turns(column[splits])[..., 0],
            in_turns(threshold[splits]),
        )

    def __call__(self, scores: Floats) -> Ints:
        at = np.zeros((len(self._roots), scores.shape[1]), np.uint8)
        # A child comes after its parent, so one pass in order takes a row all the way.
        for node, jump, column, threshold in zip(*self._turns, strict=True):
            step = (scores[column] > threshold).view(np.uint8)
            step += jump
            step *= (at == node).view(np.uint8)
            at += step
        return at + self._roots


class ByLevel:
    """Takes every row one level down every tree at a time. That suits deep trees."""

    def __init__(self, roots: Ints, jump: Ints, column: Ints, threshold: Floats) -> None:
        self._roots, self._column, self._inner = roots, column, jump != 0
        self._first_child = np.arange(len(jump)) + jump
        self._threshold = np.where(self._inner, threshold, np.float32(np.inf))

    def __call__(self, scores: Floats) -> Ints:
        rows, cells = scores.shape[1], scores.ravel()
        start = self._column * rows
        leaves = np.repeat(self._roots, rows)
        node, walking, row = leaves, np.arange(len(leaves)), np.tile(np.arange(rows), len(self._roots))
        # "wrap" is the quickest mode, and every index is in range.
        while len(node):
            for _ in range(_STEPS_BETWEEN_CHECKS):
                cell = start.take(node, mode="wrap")
                cell += row
                second = cells.take(cell, mode="wrap") > self._threshold.take(node, mode="wrap")
                node = self._first_child.take(node, mode="wrap")
                node += second
            inner = self._inner.take(node, mode="wrap")
            # Dropping those that have arrived costs about as much as a step.
            if np.count_nonzero(inner) <= _STILL_WALKING * len(node):
                leaves[walking] = node
                inner = np.flatnonzero(inner)
                walking, node, row = walking.take(inner), node.take(inner), row.take(inner)
        return leaves.reshape(len(self._roots), rows)
