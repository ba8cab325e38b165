"""The other responses that say most about the target, and what a row's values of them say."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.correlation import correlation_with_gaps
from ssel_dask.learners.scaling import centre_and_spread
from ssel_dask.stack.gaussian import MOST_GIVEN, FactorGaussian
from ssel_dask.stages.fill.scales import Scales, Scores

_MOST_RESPONSES = 192
_OFTEN = 0.05
_CHANCE = 1.5
"""In standard errors: a correlation counts only by how far it exceeds this."""
_SPARE = 2
"""The covariance covers enough responses for a typical row to have this many times what it can use."""
_PRESENCE = 0.1
"""A response can matter in ways that no covariance shows, so being measured counts for something."""


@dataclass(frozen=True)
class FillInputs:
    """Some rows as fill's members see them. Responses are standard scores, the strongest first."""

    features: Floats
    own: Floats
    """The chain's prediction of the target, on the scale that the members learn."""
    correction: Floats
    """Its expected error, given the chain's errors on the row's measured responses."""
    measured: Floats
    completed: Floats
    """Measured where that is so, and otherwise predicted and corrected likewise."""
    surprises: Floats
    """``completed`` less the chain's predictions."""
    knowledge: Floats
    """The share that the row tells of what all these responses could, from 0 to 1."""


class Conditional(Struct, frozen=True):
    responses: Ints
    scales: Scales
    strengths: Floats
    """Negative for a response that falls as the target rises."""
    gappy: Mask
    """Which responses are missing often enough for a learner to have seen what that means."""
    residuals: FactorGaussian
    """Of the strongest responses, and then of the target."""
    unit: float
    """Of the target's residual in ``residuals``."""

    @classmethod
    def of(cls, others: Scores, y: Floats, own: Floats) -> "Conditional":
        """``others`` are on all training rows, and ``y`` is NaN on those whose label may not be read."""
        rows = ~np.isnan(y)
        centre, spread = centre_and_spread(y)
        unit = float(spread) or 1.0
        scores, errors = (y[rows] - centre) / unit, (y - own) / unit
        measured = others.measured[rows]
        strengths = _strengths([measured, measured - others.predicted[rows]], [scores, errors[rows]])
        chosen = np.argsort(-strengths, kind="stable")[:_MOST_RESPONSES]
        missing = np.isnan(measured[:, chosen]).mean(axis=0)
        covered = chosen[: np.searchsorted(np.cumsum(1 - missing), _SPARE * MOST_GIVEN) + 1]
        return cls(
            responses=chosen.astype(np.int32),
            scales=others.scales.about(chosen),
            strengths=strengths[chosen] * np.where(scores @ np.nan_to_num(measured[:, chosen]) < 0, -1, 1),
            gappy=missing >= _OFTEN,
            residuals=FactorGaussian.fit(
                np.column_stack([others.measured[:, covered] - others.predicted[:, covered], errors])
            ),
            unit=unit,
        )

    def read(self, features: Floats, own: Floats, measured: Floats, predicted: Floats) -> FillInputs:
        """``measured`` and ``predicted`` are the scores of its own responses."""
        covered = len(self.residuals.noise) - 1
        # The last row has every response, and so shows the most that can be explained.
        residuals = np.vstack([measured - predicted, np.zeros(measured.shape[1])])
        expected, explained = self.residuals.condition(
            np.column_stack([residuals[:, :covered], np.full(len(residuals), np.nan)])
        )
        surprises = np.column_stack([expected[:-1, :-1], np.nan_to_num(residuals[:-1, covered:])])
        size = np.abs(self.strengths)
        present = (size * ~np.isnan(measured)).sum(axis=1) / size.sum()
        told = np.minimum(explained[:-1] / max(explained[-1], 1e-300), 1)
        knowledge = ((1 - _PRESENCE) * told + _PRESENCE * present).clip(0, 1)
        correction = expected[:-1, -1] * self.unit
        return FillInputs(features, own, correction, measured, predicted + surprises, surprises, knowledge)


def _strengths(tables: list[Floats], targets: list[Floats]) -> Floats:
    """Each column's squared correlations with the targets, less what chance gives on the rows that have both.

    The tables have the same gaps. Among columns that say nothing, the more often measured is the stronger.
    """
    total = 0
    for table, target in zip(tables, targets, strict=True):
        correlation, pairs = (each[:, 0] for each in correlation_with_gaps(table, target[:, None]))
        count = np.maximum(pairs, 1)
        total += np.square(np.maximum(np.abs(correlation) - _CHANCE / np.sqrt(count), 0))
    return total + 2e-3 * count / len(table)
