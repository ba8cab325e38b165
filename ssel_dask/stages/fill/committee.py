"""The members that learn the target on one scale, plain or logarithmic."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import is_shortage
from ssel_dask.learners import Fitted, Model, Sample
from ssel_dask.stack.logscale import LogScale
from ssel_dask.stages.fill.evidence import Evidence
from ssel_dask.stages.fill.members import MEMBERS, SMOOTH_MEMBERS
from ssel_dask.stages.fill.panel import Panel, Pool
from ssel_dask.stages.fill.scales import is_skewed

_MOST_ROWS = 20_000
_CHECKED_ROWS = 20


class Committee(Struct, frozen=True):
    log: LogScale | None
    lowest: float
    """The smallest label. The chain may predict less, even a value that has no logarithm."""
    panel: Panel
    models: dict[str, Model]

    def names(self) -> list[str]:
        return [member_name(name, self.log) for name in ("gaussian", *self.models)]

    def say(self, evidence: Evidence) -> tuple[dict[str, Floats], Floats]:
        """Each member's prediction on the committee's scale, and the knowledge of each row."""
        clues = self.panel.read(evidence, _on_scale(evidence.own, self.log, self.lowest))
        learned = [
            model.predict(MEMBERS[name].columns(self.panel, clues)) for name, model in self.models.items()
        ]
        return dict(zip(self.names(), [clues.corrected, *learned], strict=True)), clues.knowledge


def member_name(name: str, log: LogScale | None) -> str:
    return f"fill_log_{name}" if log else f"fill_{name}"


def _on_scale(values: Floats, log: LogScale | None, lowest: float) -> Floats:
    return log.forward(np.maximum(values, lowest)) if log else values


@dataclass(frozen=True)
class Training:
    """A dataset's training rows."""

    evidence: Evidence
    labels: Floats
    folds: Ints
    groups: Ints | None


@dataclass(frozen=True)
class Trainer:
    """Fits one scale's committee, fold after fold."""

    training: Training
    log: LogScale | None
    pool: Pool
    members: Sequence[str]
    failures: dict[str, Exception] = field(default_factory=dict)
    """By member. One that failed once is not fitted again."""
    fold_models: dict[str, list[Fitted]] = field(default_factory=dict)

    def fit(self, held_out: int | None, seed: int) -> Committee:
        training = self.training
        labels = np.where(training.folds == held_out, np.nan, training.labels)
        lowest = float(np.nanmin(labels))
        y, own = (_on_scale(values, self.log, lowest) for values in (labels, training.evidence.own))
        panel = self.pool.panel(y, own)
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(y)))[:_MOST_ROWS])
        clues = panel.read(training.evidence.take(rows), own[rows])
        folds, groups = training.folds[rows], None if training.groups is None else training.groups[rows]
        models = {}
        for name in self.members:
            if name in self.failures:
                continue
            try:
                x = MEMBERS[name].columns(panel, clues)
                sample = Sample(x, y[rows], folds, groups, seed)
                models[name] = self._learn(name, panel, sample, final=held_out is None)
            except Exception as error:
                if is_shortage(error):
                    raise
                self.failures[name] = error
        return Committee(self.log, lowest, panel, models)

    def _learn(self, name: str, panel: Panel, sample: Sample, final: bool) -> Model:
        learner, fold_models = MEMBERS[name].learner(panel), self.fold_models.setdefault(name, [])
        fitted = learner.refit(sample, fold_models) if final else learner.fit(sample)
        if not np.isfinite(fitted.predict(sample.x[:_CHECKED_ROWS])).all():
            raise FloatingPointError("it predicted values that are not finite numbers")
        fold_models.append(fitted)
        return fitted.stored()


def trainers(training: Training, log: bool) -> list[Trainer]:
    """One on the scale that the user chose. A skewed target on a plain scale gets a logarithmic one too."""
    evidence, labels = training.evidence, training.labels[~np.isnan(training.labels)]
    if np.isnan(evidence.measured).all():
        return []

    def logarithmic(members: Sequence[str]) -> Trainer:
        pool = Pool.of(evidence, evidence.logged | is_skewed(evidence.measured))
        return Trainer(training, LogScale.of(labels), pool, members)

    everyone = [name for name, member in MEMBERS.items() if len(labels) >= member.fewest_rows]
    if log:
        return [logarithmic(everyone)]
    plain = Trainer(training, None, Pool.of(evidence, evidence.logged), everyone)
    return [plain, logarithmic(SMOOTH_MEMBERS)] if is_skewed(labels[:, None])[0] else [plain]
