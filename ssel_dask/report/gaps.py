"""Which responses are measured on which training rows, and their detection limits."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.report.embedding import evenly, sides
from ssel_dask.store.inputs import Inputs

MOST_DRAWN_ROWS = 240

_RESPONSES_SORTED_BY, _ROWS_SORTED = 24, 20_000


class Limit(Struct):
    side: int
    rows: int
    span: Floats
    """The lowest and the highest of the limits that were stated."""


class GapPattern(Struct):
    strip: str
    """A digit for each row that is drawn: 0 is a gap, 1 a value and 2 a limit."""
    measured: int
    limits: list[Limit]


def patterns(inputs: Inputs) -> Iterator[GapPattern]:
    """For every response, on the same rows."""
    records, training = inputs.training_records, np.flatnonzero(inputs.training)
    training = training[evenly(len(training), _ROWS_SORTED)]
    leading = np.argsort(-records.counts, kind="stable")
    measured = inputs.labels(leading[evenly(len(leading), _RESPONSES_SORTED_BY)], training).measured
    # Rows with the same gaps come together, so that responses that are measured together form blocks.
    drawn = training[np.lexsort(~measured[::-1])[evenly(len(training), MOST_DRAWN_ROWS)]]
    labels = records.dense(drawn).T
    digits = (ord("0") + labels.measured + labels.censored).astype(np.uint8)
    stated, all_sides = records.labels.stated, sides(records.labels)
    for response, strip in enumerate(digits):
        span = records.span(response)
        limits = [
            Limit(side, len(own), np.array([own.min(), own.max()]))
            for side in (-1, 1)
            if len(own := stated[span][all_sides[span] == side])
        ]
        yield GapPattern(strip.tobytes().decode(), int(span.stop - span.start), limits)
