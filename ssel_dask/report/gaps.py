"""Which responses are measured on which training rows, and their detection limits."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.report.embedding import evenly, sides
from ssel_dask.store.inputs import Inputs

MOST_DRAWN_ROWS = 240

_RESPONSES_SORTED_BY = 24


class Limit(Struct):
    side: int
    rows: int
    span: Floats
    """The lowest and the highest of the limits that were stated."""


class Pattern(Struct):
    strip: str
    """A digit for each row that is drawn: 0 is a gap, 1 a value and 2 a limit."""
    measured: int
    limits: list[Limit]


def patterns(inputs: Inputs) -> Iterator[Pattern]:
    """For every response, on the same rows."""
    training = np.flatnonzero(inputs.training)
    leading = np.argsort(-inputs.label_counts, kind="stable")
    measured = inputs.labels(leading[evenly(len(leading), _RESPONSES_SORTED_BY)]).measured[:, training]
    # Rows with the same gaps come together, so that responses that are measured together form blocks.
    drawn = np.lexsort(~measured[::-1])[evenly(len(training), MOST_DRAWN_ROWS)]
    for block in inputs.blocks():
        labels = inputs.labels(block)[:, training]
        digits = (ord("0") + labels.measured + labels.censored)[:, drawn].astype(np.uint8)
        for response, strip, stated, side in zip(block, digits, labels.stated, sides(labels), strict=True):
            limits = [
                Limit(each, len(own), np.array([own.min(), own.max()]))
                for each in (-1, 1)
                if len(own := stated[side == each])
            ]
            yield Pattern(strip.tobytes().decode(), int(inputs.label_counts[response]), limits)
