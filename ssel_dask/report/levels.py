"""How the probabilities of a yes/no or graded response fared out of fold."""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.report.embedding import evenly, rounded, sides
from ssel_dask.report.held_out import MOST_MISSES, HeldOut
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.stack.distribution.levels import allowed_levels

PROBABILITY_DIGITS = 4

_BINS, _FEWEST_IN_A_BIN = 10, 15
_GAIN_POINTS = 101


class Level(Struct):
    """One level against the rest."""

    rows: int
    reliability: list[tuple[float, float, int]]
    """For rows with a like probability: its mean, the share that have the level, and how many they are."""
    gains: list[tuple[int, int]]
    """The cumulative gains curve: rows tested, the likeliest first, and those found to have the level."""


class Miss(Struct):
    row: int
    measured: float
    side: int
    probabilities: Floats


class LevelScores(Struct):
    rows: int
    levels: list[Level]
    misses: list[Miss]

    @property
    def missed_rows(self) -> Ints:
        return np.array([miss.row for miss in self.misses], int)


def level_scores(held_out: HeldOut) -> LevelScores:
    distribution, labels = held_out.model.distribution, held_out.labels
    assert isinstance(distribution, LevelDistribution)
    probabilities = distribution.probabilities[held_out.scored]
    allowed = allowed_levels(labels, distribution.numbers)
    worst = np.argsort((probabilities * allowed).sum(axis=1), kind="stable")[:MOST_MISSES]
    misses = zip(
        held_out.rows[held_out.scored[worst]].tolist(),
        labels.stated[worst].tolist(),
        sides(labels[worst]).tolist(),
        rounded(probabilities[worst], PROBABILITY_DIGITS),
        strict=True,
    )
    # A label that allows several levels cannot say whether a row has one of them.
    exact = allowed.sum(axis=1) == 1
    levels = [
        Level(int(hits.sum()), reliability(own, hits), gains(own, hits))
        for own, hits in zip(probabilities[exact].T, allowed[exact].T, strict=True)
    ]
    return LevelScores(int(exact.sum()), levels, [Miss(*each) for each in misses])


def reliability(probabilities: Floats, hits: Mask) -> list[tuple[float, float, int]]:
    """In tenths of probability. A tenth with few rows joins the one below, as a share of few is noise."""
    if not len(hits):
        return []
    order = np.argsort(probabilities, kind="stable")
    starts = [len(order)]
    for start in np.searchsorted(probabilities[order], np.arange(_BINS - 1, 0, -1) / _BINS).tolist():
        if min(start, starts[0] - start) >= _FEWEST_IN_A_BIN:
            starts.insert(0, start)
    return [
        (round(float(probabilities[part].mean()), 4), round(float(hits[part].mean()), 4), len(part))
        for part in np.split(order, starts[:-1])
    ]


def gains(probabilities: Floats, hits: Mask) -> list[tuple[int, int]]:
    # Ties go in a random order, or a table that is sorted by its result would flatter the model.
    order = np.lexsort((np.random.default_rng(0).random(len(hits)), -probabilities))
    found = np.append(0, hits[order].cumsum())
    return [(tested, int(found[tested])) for tested in evenly(len(found), _GAIN_POINTS).tolist()]
