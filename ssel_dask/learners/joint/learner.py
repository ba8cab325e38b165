"""What a joint learner is, and the steps that all of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.joint.labels import LabelScale
from ssel_dask.learners.joint.models import JointMeanModel, JointModel
from ssel_dask.learners.scaling import Scaler, centre_and_spread

# Rows × columns in one fit. A fit holds a few float64 copies of them.
_MOST_CELLS = 8_000_000


@dataclass(frozen=True)
class DenseSample:
    """The rows that one joint model may train on."""

    x: Floats
    """(rows, columns), unscaled. It may hold NaN, constant columns, or no columns at all."""
    y: Floats
    """(rows, responses), with NaN gaps. A response may have no labels, or only equal ones."""
    groups: Ints | None
    seed: int


def JointSample(x, *given, **named):
    if len(given) == 3 and not named:
        return DenseSample(x, *given)
    return _dense(x, *given, **named)


def _dense(x, rows, responses, values, count, groups, seed, weights=None, kinds=None):
    kept, places = np.unique(rows, return_inverse=True)
    y = np.full((len(kept), count), np.nan)
    y[places, responses] = values
    return DenseSample(x[kept], y, None if groups is None else groups[kept], seed)


@dataclass(frozen=True)
class JointTable:
    """Shuffled rows, in which at least one column and one response vary."""

    x: Floats
    scaler: Scaler
    scores: Floats
    """Of the responses that vary, with NaN gaps."""
    scale: LabelScale
    groups: Ints | None
    random: np.random.Generator

    def held_out(self, parts: int) -> Mask:
        """(parts, rows): a random partition that keeps groups whole, unless there is only one."""
        units = np.arange(len(self.x))
        if self.groups is not None and np.ptp(self.groups):
            units = np.unique(self.groups, return_inverse=True)[1]
        return self.random.permutation(units.max() + 1)[units] % parts == np.arange(parts)[:, None]


class JointLearner(ABC):
    """One regression method for many responses. Cross-fitting lives outside."""

    most_rows: int

    def capacity(self, columns: int) -> int:
        """The most rows that a fit reads. A longer table is sampled, which bounds time and memory."""
        return max(min(self.most_rows, _MOST_CELLS // max(columns, 1)), 1)

    def fit(self, sample: DenseSample) -> JointModel:
        random = np.random.default_rng(sample.seed)
        rows = _drawn(np.isfinite(sample.y), self.capacity(sample.x.shape[1]), random)
        x, y = sample.x[rows], sample.y[rows]
        scale, scaler = LabelScale.of(y), Scaler.of(x)
        # The draw may have missed a response's labels.
        unlearnt = scale.spread == 0
        scale.centre[unlearnt] = centre_and_spread(sample.y[:, unlearnt])[0]
        if unlearnt.all() or not len(scaler.columns):
            return JointMeanModel(scale)
        groups = None if sample.groups is None else sample.groups[rows]
        return self.solve(JointTable(x, scaler, scale.scores(y), scale, groups, random))

    @abstractmethod
    def solve(self, table: JointTable) -> JointModel: ...


def _drawn(known: Mask, count: int, random: np.random.Generator) -> Ints:
    """At most ``count`` rows in random order. Those with rarely measured responses are favoured."""
    worth = np.einsum("ij,j", known, 1 / np.maximum(known.sum(axis=0), 1))
    kept = np.argsort(random.exponential(size=len(known)) / np.maximum(worth, 1e-30))[:count]
    return random.permutation(kept)
