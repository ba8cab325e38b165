"""Rows with fewer measured values than they have, to learn what happens when little is known."""

from dataclasses import replace

import numpy as np

from ssel_dask.fill.evidence import Evidence


def thin(evidence: Evidence, random: np.random.Generator) -> Evidence:
    """Each row keeps a random part of its measured values: as often 1 to 3 of them as 10 to 30."""
    known = ~np.isnan(evidence.measured)
    kept = np.floor(np.maximum(known.sum(axis=1), 1) ** random.random(len(known))).astype(int)
    lots = np.where(known, random.random(known.shape), np.inf)
    last = np.take_along_axis(np.sort(lots, axis=1), kept[:, None] - 1, axis=1)
    return replace(evidence, measured=np.where(lots <= last, evidence.measured, np.nan))
