"""Cutting blocks of new rows into chunks. Parsing sees only the blocks, so chunk size changes no value."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from ssel_dask.labels import Labels
from ssel_dask.tables.samples import NewRows


def rechunked(blocks: Iterator[NewRows], size: int) -> Iterator[NewRows]:
    """Chunks of ``size`` rows and then the rest. No rows at all make one empty chunk."""
    held: list[NewRows] = []
    any_given = False
    for block in blocks:
        held.append(block)
        count = sum(len(each.keys) for each in held)
        if count >= size:
            rows, full = _concatenated(held), count - count % size
            for start in range(0, full, size):
                yield _sliced(rows, start, start + size)
            held, any_given = [_sliced(rows, full, count)], True
    rest = _concatenated(held)
    if rest.keys or not any_given:
        yield rest


def _sliced(rows: NewRows, start: int, stop: int) -> NewRows:
    features = []
    for positions, matrix in rows.features:
        first, last = np.searchsorted(positions, [start, stop])
        features.append((positions[first:last] - start, matrix[first:last]))
    labels = None if rows.labels is None else rows.labels[start:stop]
    keyed = None if rows.keyed is None else rows.keyed[start:stop]
    return NewRows(rows.keys[start:stop], features, labels, keyed)


def _concatenated(blocks: list[NewRows]) -> NewRows:
    if len(blocks) == 1:
        return blocks[0]
    offsets = list(accumulate((len(block.keys) for block in blocks[:-1]), initial=0))
    features = [
        (
            np.concatenate(
                [positions + offset for (positions, _), offset in zip(pieces, offsets, strict=True)]
            ),
            np.concatenate([matrix for _, matrix in pieces]),
        )
        for pieces in zip(*(block.features for block in blocks), strict=True)
    ]
    rows = NewRows([key for block in blocks for key in block.keys], features)
    if labels := [block.labels for block in blocks if block.labels is not None]:
        rows.labels = Labels.concatenated(labels)
    if keyed := [block.keyed for block in blocks if block.keyed is not None]:
        rows.keyed = np.concatenate(keyed)
    return rows
