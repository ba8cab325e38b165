"""Which responses are measured on which training rows."""

from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Mask
from ssel_dask.report.selection import MOST_PICTURED, evenly
from ssel_dask.store import Store

_MOST_ROWS = 400


class Strip(NamedTuple):
    name: str
    path: str
    share: float
    censored: int


class Gaps(NamedTuple):
    rows: int
    complete_rows: int
    drawn_rows: int
    strips: list[Strip]


def gaps(store: Store) -> Gaps:
    inputs = store.inputs
    training, count = inputs.training, len(inputs.responses)
    complete, shares = np.ones(training.sum(), dtype=bool), np.empty(count)
    for block in np.split(np.arange(count), range(inputs.manifest.block, count, inputs.manifest.block)):
        measured = inputs.labels(block).measured[:, training]
        complete &= measured.all(axis=0)
        shares[block] = measured.mean(axis=1)

    drawn = np.argsort(-shares, kind="stable")[evenly(count, MOST_PICTURED)]
    measured = inputs.labels(drawn).measured[:, training]
    # Rows with the same gaps come together, so that responses that are measured together form blocks.
    order = np.lexsort(~measured[::-1])[evenly(len(complete), _MOST_ROWS)]
    censored = np.count_nonzero(inputs.labels(drawn).censored[:, training], axis=1)
    strips = [
        Strip(inputs.responses[response], _runs(line[order]), shares[response], limited)
        for response, line, limited in zip(drawn.tolist(), measured, censored.tolist(), strict=True)
    ]
    return Gaps(len(complete), int(complete.sum()), len(order), strips)


def _runs(measured: Mask) -> str:
    """An SVG path with a box for each unbroken run."""
    edges = np.flatnonzero(np.diff(measured, prepend=False, append=False)).reshape(-1, 2)
    return "".join(f"M{start} 0H{end}V1H{start}z" for start, end in edges.tolist())
