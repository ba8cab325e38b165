"""Parts of a total that need no measuring, because they follow from the others."""

import numpy as np

from ssel_dask.arrays import Ints, Mask
from ssel_dask.store import Store

_EXACT = 0.01
"""A total whose measured sums lie within this share of it."""


def exact_totals(store: Store, responses: Ints) -> list[Ints]:
    """The places among ``responses`` of each total's parts, if all the others leave no doubt of the last."""
    places = {store.inputs.responses[response]: place for place, response in enumerate(responses)}
    return [
        np.array([places[part] for part in total.parts])
        for total in store.settings.totals
        if places.keys() >= set(total.parts) and total.spread <= _EXACT * abs(total.whole)
    ]


def with_last_parts(measured: Mask, totals: list[Ints]) -> Mask:
    """What is known once these are measured."""
    known = measured.copy()
    for parts in totals:
        known[parts] |= np.count_nonzero(~measured[parts]) == 1
    return known
