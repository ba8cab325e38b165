"""Rows with fewer measured values than they have, to learn what happens when little is known."""

from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.stages.fill.evidence import Evidence

_ENOUGH_TRIALS = 800
_MOST_COPIES = 4
_MOST_TRIALS = 5_000


def thinned_rows(rows: Ints, random: np.random.Generator) -> Ints:
    """The rows to thin: each several times in a small table, and a sample of a large one."""
    copies = min(-(-_ENOUGH_TRIALS // len(rows)), _MOST_COPIES)
    return random.permutation(np.tile(rows, copies))[:_MOST_TRIALS]


def thin(evidence: Evidence, responses: Ints, random: np.random.Generator) -> Evidence:
    """Each row keeps a random part of ``responses``: at least one value, and more often few than many."""
    known = ~np.isnan(evidence.measured[:, responses])
    kept = np.rint(np.maximum(known.sum(axis=1) - 1, 1) ** random.random(len(known)))
    places = np.where(known, random.random(known.shape), np.inf).argsort(axis=1).argsort(axis=1)
    measured = np.full(evidence.measured.shape, np.nan)
    measured[:, responses] = np.where(places < kept[:, None], evidence.measured[:, responses], np.nan)
    return replace(evidence, measured=measured)
