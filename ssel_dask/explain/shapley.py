"""Interventional Shapley values, by antithetic permutation sampling (Štrumbelj and Kononenko, 2014)."""

from collections.abc import Callable

import numpy as np

from ssel_dask.arrays import Floats, Ints

_CELLS_PER_CALL = 4_000_000


def shapley_values(
    predict: Callable[[Floats], Floats], x: Floats, background: Floats, players: Ints
) -> tuple[Floats, Floats]:
    """The baseline (outputs), and the contributions (rows, players, outputs) that lead from it to each row's
    prediction. ``players`` says to which player each column belongs.

    Each background row is turned into the row one player at a time, in a random order and in its reverse.
    The steps of a walk add up to the whole difference, so the sum is exact however few the walks are. All
    rows take the same orders, so a row's explanation does not depend on the other rows.
    """
    count = int(players.max()) + 1
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (len(background), 1)), axis=1)
    turns = np.argsort(orders, axis=1)[:, players]
    at_rows, at_background = np.split(predict(np.vstack([x, background])), [len(x)])

    # A player on which the two rows agree changes nothing, and takes no step.
    differs = np.zeros((len(x), len(background), count), bool)
    for walk, start in enumerate(background):
        rows, columns = np.nonzero((x != start) & ~(np.isnan(x) & np.isnan(start)))
        differs[rows, walk, turns[walk, columns]] = True
    rows, walks, steps = np.nonzero(differs)
    first = np.diff(rows * len(background) + walks, prepend=-1) != 0
    last = np.roll(first, -1)

    # After each step: the prediction on the forward walk, less that on the reverse walk at the same cut.
    whole = at_rows[rows] - at_background[walks]
    after = whole.copy()
    inner, size = np.flatnonzero(~last), max(_CELLS_PER_CALL // (2 * x.shape[1]), 1)
    for part in (inner[start : start + size] for start in range(0, len(inner), size)):
        taken = turns[walks[part]] <= steps[part, None]
        own, other = x[rows[part]], background[walks[part]]
        mixed = np.vstack([np.where(taken, own, other), np.where(taken, other, own)])
        after[part] = np.subtract(*np.split(predict(mixed), 2))
    before = np.where(first[:, None], -whole, np.roll(after, 1, axis=0))

    contributions = np.zeros((len(x), count, at_rows.shape[1]))
    np.add.at(contributions, (rows, orders[walks, steps]), (after - before) / (2 * len(background)))
    return at_background.mean(axis=0), contributions
