"""Permutation importance: the same scale for every learner and every column."""

from collections.abc import Iterable

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.protocol import Fitted

_PREDICTIONS_PER_FOLD = 20_000
_CELLS_PER_CALL = 2_000_000


def permutation_importance(
    x: Floats, y: Floats, held_out: Iterable[tuple[Fitted, Ints]], donors: Ints, seed: int
) -> Floats:
    """The rise in held-out squared error when a column takes other rows' values. Never negative."""
    random = np.random.default_rng(seed)
    columns = x.shape[1]
    rise = np.zeros(columns)
    for model, rows in held_out:
        if not len(rows):
            continue
        rows = random.permutation(rows)[: max(_PREDICTIONS_PER_FOLD // columns, 20)]
        intact, swapped = x[rows], x[random.choice(donors, len(rows))]
        error = ((model.predict(intact) - y[rows]) ** 2).sum()
        calls = min(-(-columns * intact.size // _CELLS_PER_CALL), columns)
        for batch in np.array_split(np.arange(columns), calls):
            copies = np.tile(intact, (len(batch), 1, 1))
            copies[np.arange(len(batch)), :, batch] = swapped[:, batch].T
            predicted = model.predict(copies.reshape(-1, columns)).reshape(len(batch), -1)
            rise[batch] += ((predicted - y[rows]) ** 2).sum(axis=1) - error
    return np.maximum(rise, 0)
