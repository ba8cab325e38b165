"""What a joint learner is, and the steps that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.joint.labels import LabelScale
from ssel_dask.learners.joint.models import Coordinates, JointMeanModel, JointModel
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import Scaler

_VIEW_ROWS = 3_000


@dataclass(frozen=True)
class JointSample:
    """The rows that one joint model may train on."""

    x: Floats
    """(rows, columns), unscaled. It may hold NaN, constant columns, or no columns at all."""
    y: Floats
    """(rows, responses), with NaN gaps. A response may have no labels, or only equal ones."""
    groups: Ints | None
    seed: int


@dataclass(frozen=True)
class JointProblem:
    """Shuffled rows, in which at least one column and one response vary."""

    x: Floats
    scaler: Scaler
    scores: Floats
    """Of the responses that vary, with NaN gaps."""
    scale: LabelScale
    groups: Ints | None
    random: np.random.Generator

    def coordinates(self, fit_views: Sequence[Callable[[Floats], View]]) -> tuple[Coordinates, Floats]:
        """The map to a model's points, and these rows' points as float32."""
        views, points = [], self.scaler.filled(self.x)
        for fit_view in fit_views:
            views.append(fit_view(points[:_VIEW_ROWS]))
            points = views[-1].apply(points)
        return Coordinates(self.scaler, tuple(views)), points.astype(np.float32)

    def parts(self, count: int) -> Ints:
        """A random part for each row. A group stays in one part."""
        if self.groups is None:
            return self.random.permutation(len(self.x)) % count
        names, group = np.unique(self.groups, return_inverse=True)
        return self.random.permutation(len(names))[group] % count


class JointLearner(ABC):
    """One regression method for many responses. Cross-fitting lives outside."""

    def fit(self, sample: JointSample) -> JointModel:
        random = np.random.default_rng(sample.seed)
        rows = _drawn(np.isfinite(sample.y), self.most_rows(sample.x.shape[1]), random)
        x, y = sample.x[rows], sample.y[rows]
        scale, scaler = LabelScale.of(y), Scaler.of(x)
        if not scale.spread.any() or not len(scaler.columns):
            return JointMeanModel(scale)
        groups = None if sample.groups is None else sample.groups[rows]
        return self.solve(JointProblem(x, scaler, scale.scores(y), scale, groups, random))

    @abstractmethod
    def most_rows(self, columns: int) -> int:
        """A longer table is sampled, which bounds time and memory."""

    @abstractmethod
    def solve(self, problem: JointProblem) -> JointModel: ...


def _drawn(known: Mask, count: int, random: np.random.Generator) -> Ints:
    """At most ``count`` rows in random order. Those with rarely measured responses are favoured."""
    worth = np.einsum("ij,j", known, 1 / np.maximum(known.sum(axis=0), 1))
    kept = np.argsort(random.exponential(size=len(known)) / np.maximum(worth, 1e-30))[:count]
    return random.permutation(kept)
