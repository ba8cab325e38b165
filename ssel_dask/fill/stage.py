"""One response's fill on one dataset."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.ensemble.inputs import Target, TrainingView, derive_seed
from ssel_dask.ensemble.intervals import Spread, fit_spread
from ssel_dask.ensemble.records import Problem
from ssel_dask.ensemble.stacking import stack_weights
from ssel_dask.fill.evidence import Evidence
from ssel_dask.fill.members import Design, design_columns, fill_members
from ssel_dask.fill.panel import Panel, fit_panel
from ssel_dask.learners import Model, Sample


@dataclass(frozen=True)
class Filled:
    values: Floats
    doubts: Floats
    spread: Spread

    def half_widths(self, level: float) -> Floats:
        return self.spread.half_width(self.doubts, level)


class FillModel(Struct, frozen=True):
    panel: Panel
    models: list[tuple[Design, Model]]
    weights: Floats
    spread: Spread

    def predict(self, evidence: Evidence, bounds: tuple[float, float]) -> Filled:
        members, knowledge = _members(self.panel, self.models, evidence)
        values = np.where(knowledge > 0, members.clip(*bounds) @ self.weights, evidence.own)
        return Filled(values, _doubts(evidence.own_half_width, knowledge), self.spread)


def _doubts(half_width: Floats, knowledge: Floats) -> Floats:
    return np.column_stack([half_width, half_width * (1.1 - knowledge)])


def _members(panel: Panel, models: list[tuple[Design, Model]], evidence: Evidence) -> tuple[Floats, Floats]:
    clues = panel.read(evidence)
    learned = [model.predict(design_columns(design, evidence, clues)) for design, model in models]
    return np.column_stack([evidence.own, evidence.own + clues.correction, *learned]), clues.knowledge


def fit_fill(
    target: Target, view: TrainingView, evidence: Evidence, seed: int
) -> tuple[FillModel, Floats, list[Problem]]:
    """The model, its out-of-fold prediction where the target is measured (else NaN), and what failed."""
    labels = target.labels[view.rows]
    measured = ~np.isnan(labels)
    training = np.flatnonzero(view.training)
    folds = np.unique(view.folds[measured]).tolist()
    members = np.zeros((len(labels), len(fill_members()) + 2))
    knowledge = np.zeros(len(labels))
    for fold in [*folds, -1]:
        y = np.where(view.folds == fold, np.nan, labels)
        panel = fit_panel(evidence.take(training), y[training])
        rows = np.flatnonzero(~np.isnan(y))
        seen = evidence.take(rows)
        clues = panel.read(seen)
        groups = None if view.groups is None else view.groups[rows]
        models = []
        for member in fill_members():
            x = design_columns(member.design, seen, clues)
            sample = Sample(x, y[rows], view.folds[rows], groups, derive_seed(seed, fold), len(folds))
            models.append((member.design, member.learner.fit(sample).stored()))
        if len(held := np.flatnonzero(measured & (view.folds == fold))):
            members[held], knowledge[held] = _members(panel, models, evidence.take(held))
    members = np.where(knowledge[:, None] > 0, members, evidence.own[:, None]).clip(*target.bounds)
    weights = stack_weights(members[measured], labels[measured])
    oof = np.where(measured, members @ weights, np.nan)
    spread = fit_spread((labels - oof)[measured], _doubts(evidence.own_half_width, knowledge)[measured])
    return FillModel(panel, models, weights, spread), oof, []
