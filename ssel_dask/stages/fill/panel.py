"""The other responses that say most about the target, and what a row's values of them say."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.scaling import centre_and_spread
from ssel_dask.stages.fill.evidence import Evidence
from ssel_dask.stages.fill.gaussian import Gaussian
from ssel_dask.stages.fill.ranking import strength
from ssel_dask.stages.fill.scales import Scales

_MOST_RESPONSES = 192
_OFTEN = 0.05


@dataclass(frozen=True)
class Clues:
    """Some rows as a panel sees them. Responses are standard scores, the strongest first."""

    features: Floats
    own: Floats
    """The chain's prediction, on the scale that the members learn."""
    corrected: Floats
    """``own`` plus its expected error, given the chain's errors on the row's measured responses."""
    measured: Floats
    completed: Floats
    """Measured where that is so, and otherwise expected in the same way as ``corrected``."""
    surprises: Floats
    """``completed`` less the chain's predictions."""
    knowledge: Floats
    """The share that the row tells of what the whole panel could, from 0 to 1."""


class Panel(Struct, frozen=True):
    responses: Ints
    scales: Scales
    strengths: Floats
    """Negative for a response that falls as the target rises."""
    gappy: Mask
    """Which responses are missing often enough for a learner to have seen what that means."""
    residuals: Gaussian
    unit: float
    """Of the target's residual in ``residuals``."""

    def read(self, evidence: Evidence, own: Floats) -> Clues:
        measured, predicted = _scores(self.scales, evidence.about(self.responses))
        expected, explained = self.residuals.given(measured - predicted)
        most = self.residuals.given(np.zeros((1, len(self.responses))))[1]
        surprises, error = expected[:, :-1], expected[:, -1] * self.unit
        # A response can matter in ways that no covariance shows, so being measured counts for something.
        size = np.abs(self.strengths)
        present = (size * ~np.isnan(measured)).sum(axis=1) / size.sum()
        knowledge = (0.9 * np.minimum(explained / np.maximum(most, 1e-300), 1) + 0.1 * present).clip(0, 1)
        return Clues(
            evidence.features, own, own + error, measured, predicted + surprises, surprises, knowledge
        )


@dataclass(frozen=True)
class Pool:
    """All the other responses on the training rows. It holds no label of the target, so folds share it."""

    scales: Scales
    measured: Floats
    residuals: Floats

    @classmethod
    def of(cls, evidence: Evidence, logged: Mask) -> "Pool":
        scales = Scales.of(evidence.measured, logged)
        measured, predicted = _scores(scales, evidence)
        return cls(scales, measured, measured - predicted)

    def panel(self, y: Floats, own: Floats) -> Panel:
        """``y`` is NaN on the rows whose label may not be read."""
        rows = ~np.isnan(y)
        centre, spread = centre_and_spread(y)
        unit = float(spread) or 1.0
        scores, errors = (y[rows] - centre) / unit, (y - own) / unit
        measured = self.measured[rows]
        strengths = strength(measured, scores) + strength(self.residuals[rows], errors[rows])
        chosen = np.argsort(-strengths, kind="stable")[:_MOST_RESPONSES]
        signs = np.where(scores @ np.nan_to_num(measured[:, chosen]) < 0, -1, 1)
        return Panel(
            responses=chosen.astype(np.int32),
            scales=self.scales.about(chosen),
            strengths=strengths[chosen] * signs,
            gappy=np.isnan(measured[:, chosen]).mean(axis=0) >= _OFTEN,
            residuals=Gaussian.of(np.column_stack([self.residuals[:, chosen], errors])),
            unit=unit,
        )


def _scores(scales: Scales, evidence: Evidence) -> tuple[Floats, Floats]:
    return scales.scores(evidence.measured), np.nan_to_num(scales.scores(evidence.predicted))
