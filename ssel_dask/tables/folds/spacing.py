"""Whether rows come in tight sets, judged by the jumps in their distances to their nearest rows.

Among rows scattered in D dimensions, the m-th nearest is J times closer than the next with probability
J^(-mD), whatever the density. Replicates show as far more such jumps than that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask

_KNOTS = 9
"""Enough to undo a skew, and few enough that the gaps between samples survive."""
_PROBES = 600
_NEIGHBOURS = 60
_FEWEST_SETS = 8
_LARGE_SET = 4
_JUMP = 2.5
"""Above 2, which is the largest jump on a regular grid."""
_LEAST_SHARE = 0.05
"""Replicates on a smaller share of the rows flatter an error by 2.5% at most."""
_FEWEST_TIGHT, _LOOSER = 3, 4
_DISTANCES_AT_ONCE = 2**22


class Spacing(NamedTuple):
    radius: float
    """How far apart replicates may lie."""
    rows: int
    """How many rows the larger sets have."""


class Probed(NamedTuple):
    """A random few rows, each one's nearest other rows in order, and the distances to them."""

    rows: Ints
    neighbours: Ints
    distances: Floats


def to_unit_range(values: Floats) -> Floats:
    """Each column's distinct values spread over 0 to 1, whatever its unit or skew. A gap is at 0.5."""
    points = np.full(values.shape, 0.5, np.float32)
    steps = np.linspace(0, 1, _KNOTS)
    for position, column in enumerate(values.T):
        known = np.isfinite(column)
        distinct = np.unique(column[known]) / 2
        if len(distinct) > 1:
            knots = np.interp(steps * (len(distinct) - 1), np.arange(len(distinct)), distinct)
            points[known, position] = np.interp(column[known] / 2, knots, steps)
    return points


def replicate_spacing(
    points: Floats, probed: Probed, are_alike: Callable[[Ints, Ints], Mask]
) -> Spacing | None:
    """None unless there are replicates. Only rows that ``are_alike`` count as such."""
    probes, neighbours, distances = probed
    others = np.arange(1, min(distances.shape[1] // 2, len(points) // _FEWEST_SETS) + 1)
    jumps = distances[:, others] > _JUMP * distances[:, others - 1]
    # Noise puts a large set's rows at like distances. A stretch of a time series has near and far ones.
    jumps &= (others < _LARGE_SET) | (distances[:, others - 1] < _JUMP * distances[:, :1])
    probe, rank = np.nonzero(jumps)
    jumps[probe, rank] = are_alike(probes[probe], neighbours[probe, rank])

    by_chance = len(probes) * _JUMP ** (-others * _dimension(distances))
    # The rows of a set jump together, which multiplies the count's variance by their number.
    telling = jumps.sum(axis=0) > 2 * by_chance + 3 * np.sqrt((others + 1) * by_chance)
    jumps &= telling
    if jumps.any(axis=1).mean() < _LEAST_SHARE:
        return None
    probe, rank = np.nonzero(jumps)
    # Looser sets show no jump and were missed, so the radius is set wider than that of the sets found.
    radius = _JUMP * float(np.quantile(distances[probe, rank], 0.75))
    return Spacing(radius, int(np.quantile(rank, 0.95, method="higher")) + 2)


def tight_columns(points: Floats, probed: Probed, many_valued: Mask) -> Mask:
    """All but a few in which nearest rows differ far more, as the room's temperature does between repeats."""
    every = np.ones(len(many_valued), bool)
    if many_valued.sum() <= _FEWEST_TIGHT:
        return every
    steps = np.median(np.abs(points[probed.rows] - points[probed.neighbours[:, 0]]), axis=0)
    loose = many_valued & (steps > _LOOSER * np.median(steps[many_valued]))
    return ~loose if 3 * loose.sum() <= many_valued.sum() else every


def nearest_of_some(points: Floats) -> Probed:
    probes = np.random.default_rng(0).permutation(len(points))[:_PROBES]
    count = min(_NEIGHBOURS, len(points) // 2)
    points = points.astype(float)
    lengths = np.einsum("ij,ij->i", points, points)
    neighbours, distances = [], []
    for rows in np.array_split(probes, min(len(probes) * len(points) // _DISTANCES_AT_ONCE + 1, len(probes))):
        squares = (-2 * points[rows]) @ points.T
        squares += lengths
        squares[np.arange(len(rows)), rows] = np.inf
        nearest = np.argpartition(squares, count)[:, :count]
        squares = np.take_along_axis(squares, nearest, axis=1) + lengths[rows, None]
        neighbours.append(np.take_along_axis(nearest, np.argsort(squares), axis=1))
        # The floor hides the rounding of a distance that is really 0.
        distances.append(np.sqrt(np.maximum(np.sort(squares), 1e-12)))
    return Probed(probes, np.vstack(neighbours), np.vstack(distances))


def _dimension(distances: Floats) -> float:
    """Twice as many rows lie within 2^(1/D) times the distance. Far rows are read, beyond any replicates."""
    count = distances.shape[1]
    growth = np.log(distances[:, -1] / distances[:, count // 2 - 1]).mean()
    return max(np.log(count / (count // 2)) / max(growth, 1e-3), 1.0)
