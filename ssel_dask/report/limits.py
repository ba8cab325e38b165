"""How much of a run the page holds. These bound its size, and the time to write it."""

from typing import NamedTuple

from ssel_dask.store.inputs import Inputs


class Limits(NamedTuple):
    detailed: int
    """Responses with pictures and predictions."""
    scored_rows: int
    """The measured rows behind each one's pictures."""
    points: int
    """Drawn, over all responses."""
    cells: int
    """Of the samples whose values are held. In a large run only measured cells are held, and counted."""
    keys: int
    """Samples that can be found."""
    described: int
    """Samples with their features and neighbours."""


SMALL = Limits(
    detailed=20_000, scored_rows=20_000, points=400_000, cells=1_000_000, keys=200_000, described=2_000
)
LARGE = Limits(detailed=100, scored_rows=500, points=50_000, cells=100_000, keys=50_000, described=500)
"""A large run's fit did not predict every cell, so whatever the page shows has a cost."""


def limits(inputs: Inputs) -> Limits:
    return LARGE if inputs.is_large else SMALL
