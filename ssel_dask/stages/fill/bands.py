"""Weights and intervals that depend on how much is known about a row.

Each is fitted at a few levels of knowledge, and a row blends the two levels nearest to its own. The level
for no knowledge is the chain itself.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.intervals import DEFAULT_LEVEL, Spread, fit_spread
from ssel_dask.stack.stacking import stack_weights

_KNOWLEDGE = np.array([0.0, 0.05, 0.4, 0.75, 1.0])
_FEWEST_TRIALS = 60
_THINNED_SHARE = 0.25
_ROWS_TO_HALF_TRUST = 60


@dataclass(frozen=True)
class Opinions:
    """What the members say about some rows."""

    members: Floats
    """(rows, members). The chain's prediction is the last, which stacking falls back on."""
    knowledge: Floats
    chain_half_width: Floats

    def shares(self) -> Floats:
        """(rows, levels of knowledge). A row's shares sum to 1."""
        corners = np.eye(len(_KNOWLEDGE))
        return np.column_stack([np.interp(self.knowledge, _KNOWLEDGE, corner) for corner in corners])

    def blend(self, weights: Floats) -> tuple[Floats, Floats]:
        """The values, and the signs of doubt about them. ``weights`` is (levels of knowledge, members)."""
        by_row = self.shares() @ weights
        values = (by_row * self.members).sum(axis=1)
        disagreement = np.sqrt((by_row * np.square(self.members - values[:, None])).sum(axis=1))
        unexplained = self.chain_half_width * np.sqrt(1.01 - self.knowledge)
        return values, np.column_stack([self.chain_half_width, unexplained, disagreement])


@dataclass(frozen=True)
class Filled:
    values: Floats
    shares: Floats
    doubts: Floats
    spreads: list[Spread]

    def half_widths(self, level: float) -> Floats:
        widths = np.column_stack([spread.half_width(self.doubts, level) for spread in self.spreads])
        return (self.shares * widths).sum(axis=1)


class Bands(Struct, frozen=True):
    weights: Floats
    """(levels of knowledge, members)."""
    spreads: list[Spread]

    def apply(self, opinions: Opinions, bounds: tuple[float, float]) -> Filled:
        values, doubts = opinions.blend(self.weights)
        return Filled(values.clip(*bounds), opinions.shares(), doubts, self.spreads)


def fit_bands(trials: Opinions, y: Floats, intact: int) -> Bands:
    """``trials`` are out of fold: ``intact`` rows as they were measured, then thinned ones."""
    votes = np.where(np.arange(len(y)) < intact, 1.0, _THINNED_SHARE * intact / max(len(y) - intact, 1))
    bands = [_nearest(trials.knowledge, level) for level in range(1, len(_KNOWLEDGE))]
    chain_alone = np.eye(trials.members.shape[1])[-1]
    weights = np.array([chain_alone, *(_weigh(trials.members[b] - y[b, None], votes[b]) for b in bands)])
    values, doubts = trials.blend(weights)
    chain = _chain_spread((y - trials.members[:, -1])[:intact], doubts[:intact])
    # The weights have seen these rows, which hides about two rows' worth of error.
    errors = (y - values) * (1 + 2 / intact)
    return Bands(weights, [chain, *(fit_spread(errors[band], doubts[band]) for band in bands)])


def _nearest(knowledge: Floats, level: int) -> Ints:
    """The trials that are closer to this level than to any other, and the next closest if they are few."""
    position = np.interp(knowledge, _KNOWLEDGE[1:], np.arange(1, len(_KNOWLEDGE)))
    distance = np.abs(position - level) + len(_KNOWLEDGE) * (knowledge == 0)
    return np.flatnonzero(distance <= max(0.5, np.sort(distance)[:_FEWEST_TRIALS][-1]))


def _weigh(errors: Floats, votes: Floats) -> Floats:
    """Stacking weights, mixed with ones from each member's own error while rows are too few to trust them."""
    errors = errors * np.sqrt(votes)[:, None] / (np.abs(errors).max() or 1.0)
    losses = np.square(errors).sum(axis=0) + 1e-300
    merits = (losses.min() / losses) ** 4
    trust = votes.sum() / (votes.sum() + _ROWS_TO_HALF_TRUST)
    return trust * stack_weights(errors, np.zeros(len(errors))) + (1 - trust) * merits / merits.sum()


def _chain_spread(errors: Floats, doubts: Floats) -> Spread:
    """The chain's own interval at the default level, stretched to other levels as its errors are."""
    spread = fit_spread(errors / np.maximum(doubts[:, 0], 1e-300), doubts[:, :0])
    usual = float(spread.half_width(doubts[:1, :0], DEFAULT_LEVEL)[0]) / spread.constant
    return Spread(0.0, np.eye(doubts.shape[1])[0] / (usual or 1.0), spread.scores)
