"""The one way to weigh members: non-negative least squares, drawn toward a prior.

The last member is always the fallback: the training mean, iteration 0's ensemble or the chain.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from scipy.optimize import nnls

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.log_scale import knot_shares
from ssel_dask.learners.scaling import centre_within
from ssel_dask.stack.comparison import compare

_EVEN_ROWS = 12.0
"""Enough to spread weight over members that the rows cannot tell apart."""
_BAND_ROWS, _LEVEL_ROWS = 60.0, 12.0
"""How strongly the weights at one knowledge, or one level, are drawn toward the overall ones."""
_HUBER = 1.5
"""In root-mean-square errors. A row that the members miss by more counts linearly, as in Huber's loss."""
_HUBER_PEAK = 4.0
"""A skewed response's large misses are all on one side, and discounting them would shave its peaks."""
_LEVELS = (0.15, 0.5, 0.85)
"""Quantiles of a skewed response's predictions: its background, its middle and its peaks."""
_KNOWLEDGE = np.array([0.0, 0.05, 0.4, 0.75, 1.0])
_LEAST_WEIGHT = 0.025
"""A member with less changes no prediction that matters, and is not worth storing and running."""
_HANDFUL = 12
"""So few groups' means follow some column by luck, and only a gain within the groups is believed."""
_LEAST_BELIEF = 0.02


@dataclass(frozen=True)
class Prior:
    shares: Floats
    """Of each member but the fallback."""
    rows: float
    """How many rows' worth of evidence it is."""

    @classmethod
    def even(cls, members: int) -> "Prior":
        return cls(np.zeros(members), _EVEN_ROWS)


class Weights(Struct, frozen=True):
    """They may vary with a row's knowledge, or else with the size of its prediction."""

    overall: Floats
    """(members,), summing to 1."""
    knots: Floats | None = None
    bands: Floats | None = None
    """(knots, members). A row blends the two bands nearest to it."""

    def by_row(self, members: Floats, knowledge: Floats | None) -> Floats:
        if self.knots is None or self.bands is None:
            return self.overall
        position = (members * self.overall).sum(axis=1) if knowledge is None else knowledge
        return np.column_stack([np.interp(position, self.knots, member) for member in self.bands.T])

    @property
    def used(self) -> np.ndarray:
        return (self.overall > 0) | (self.bands is not None and (self.bands > 0).any(axis=0))

    def of(self, members: np.ndarray) -> "Weights":
        return Weights(
            self.overall[members], self.knots, None if self.bands is None else self.bands[:, members]
        )


@dataclass(frozen=True)
class Evidence:
    """Out-of-fold predictions of measured rows, from which weights are learnt."""

    members: Floats
    errors: Floats
    groups: Ints | None
    counts: Floats
    """How much each row counts."""
    intact: Mask
    """Which are rows as they were measured, and not altered copies."""
    knowledge: Floats | None = None
    huber: float = _HUBER
    """Infinite for a response with levels, or its rare positives would be discounted."""

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        groups, knowledge = (None if each is None else each[rows] for each in (self.groups, self.knowledge))
        return Evidence(
            self.members[rows],
            self.errors[rows],
            groups,
            self.counts[rows],
            self.intact[rows],
            knowledge,
            self.huber,
        )


def fit_weights(evidence: Evidence, prior: Prior, *, by_level: bool, doubtful: bool) -> Weights:
    """With ``doubtful``, the members keep only a token weight unless their gain is well beyond chance."""
    errors, groups, counts = evidence.errors, evidence.groups, evidence.counts
    overall = weigh(errors, prior, groups, counts, evidence.huber)
    fallback, local = np.eye(len(overall))[-1], Prior(overall[:-1], _BAND_ROWS)
    knots, bands = None, []
    if evidence.knowledge is not None:
        knots = _KNOWLEDGE
        # With no knowledge, a fill is the chain's own answer.
        bands = [
            fallback,
            *(
                weigh(errors, local, groups, counts * shares, evidence.huber)
                for shares in knot_shares(evidence.knowledge, knots).T[1:]
            ),
        ]
    elif by_level and (level := evidence.members @ overall).max() > 0:
        knots = np.unique(np.quantile(level, _LEVELS))
        # Errors grow with the level, so each counts against its own.
        relative = errors / np.maximum(level, knots[knots > 0].min(initial=level.max()))[:, None]
        local = Prior(overall[:-1], _LEVEL_ROWS)
        bands = [
            weigh(relative, local, groups, counts * shares, _HUBER_PEAK)
            for shares in knot_shares(level, knots).T
        ]
    belief = _belief(evidence, overall) if doubtful else 1.0
    table = np.array([overall, *bands])
    table[:, :-1] *= table[:, :-1].max(axis=0, initial=0) >= min(_LEAST_WEIGHT, 1 / len(overall))
    believed = belief * table / table.sum(axis=1, keepdims=True) + (1 - belief) * fallback
    return Weights(believed[0], knots, believed[1:] if bands else None)


def weigh(
    errors: Floats,
    prior: Prior,
    groups: Ints | None = None,
    counts: Floats | None = None,
    huber: float = _HUBER,
) -> Floats:
    """Non-negative weights that sum to 1, for ``errors`` of shape (rows, members)."""
    members = errors.shape[1]
    if counts is None:
        counts = np.ones(len(errors))
    elif not (counted := counts > 0).all():
        errors, counts, groups = errors[counted], counts[counted], None if groups is None else groups[counted]
    if not len(errors):
        return np.append(prior.shares, max(1 - prior.shares.sum(), 0))
    exact = np.flatnonzero(~errors.any(axis=0))
    if members == 1 or len(exact):
        return np.eye(members)[exact[-1] if len(exact) else 0]
    errors = huber_weighted(errors, counts, huber)
    sizes = np.sqrt(np.square(errors).sum(axis=0))
    errors /= max(sizes.min(), 1e-100)
    worth = counts.mean() * independent_rows(errors[:, sizes.argmin()], groups)
    return best_weights(errors, prior.shares, prior.rows / worth)


def best_weights(errors: Floats, shares: Floats, pull: float) -> Floats:
    """Minimises the squared error, plus ``pull`` times the weights' squared distance from ``shares``."""
    members = errors.shape[1]
    # With weights that sum to 1, both terms are linear maps of them. The row of ones only sets that sum,
    # and leaves their proportions as they would be under the constraint.
    system = np.vstack([errors, np.sqrt(pull) * (np.eye(members)[:-1] - shares[:, None]), np.ones(members)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1.0), maxiter=100 * members)[0]
    return weights / weights.sum()


def huber_weighted(errors: Floats, counts: Floats, huber: float = _HUBER) -> Floats:
    """Scaled by how much each row counts, and by Huber's weights so that a few extreme rows cannot decide."""
    errors = errors / (np.abs(errors).max() or 1.0)
    miss = np.sort(np.abs(errors), axis=1)[:, (errors.shape[1] - 1) // 2]
    if np.isfinite(huber) and (limit := huber * np.sqrt(counts @ miss**2 / counts.sum())):
        counts = counts * limit / np.maximum(miss, limit)
    return errors * np.sqrt(counts)[:, None]


def independent_rows(errors: Floats, groups: Ints | None) -> float:
    """How many rows these are worth. Rows of a group that err together count as one."""
    if groups is None or not errors.any():
        return len(errors)
    together = np.square(np.bincount(groups, errors)).sum() / (errors @ errors)
    return len(errors) / max(together, 1)


def _belief(evidence: Evidence, weights: Floats) -> float:
    """All of a gain that is twice its margin, and next to none of one within it."""
    errors, groups = evidence.errors, evidence.groups
    if groups is not None and len(np.unique(groups)) < min(_HANDFUL, np.sum(evidence.intact) / 2):
        errors, groups = centre_within(errors[evidence.intact], groups[evidence.intact]), None
    found = compare(errors @ weights, errors[:, -1], groups)
    if not found.ratio < 1:
        return _LEAST_BELIEF
    return float(np.clip((1 - found.ratio) / max(found.margin, 1e-12) - 1, _LEAST_BELIEF, 1))
