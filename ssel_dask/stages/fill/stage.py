"""One response's fill on one dataset."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.inputs import Target, TrainingView, derive_seed
from ssel_dask.stack.logscale import LogScale
from ssel_dask.stack.records import Problem
from ssel_dask.stages.fill.bands import Bands, Filled, fit_bands
from ssel_dask.stages.fill.committee import Committee, Trainer, Training, member_name, trainers
from ssel_dask.stages.fill.evidence import Evidence
from ssel_dask.stages.fill.hearing import Hearing
from ssel_dask.stages.fill.thinning import thin, thinned_rows


class FillModel(Struct, frozen=True):
    committees: list[Committee]
    members: dict[str, LogScale | None]
    """In the order of their weights, each with its way back to the response's units."""
    bands: Bands

    def predict(self, evidence: Evidence, bounds: tuple[float, float]) -> Filled:
        return self.bands.apply(Hearing.of(self.committees, evidence).opinions(self.members, bounds), bounds)


def fit_fill(
    target: Target, view: TrainingView, evidence: Evidence, seed: int
) -> tuple[FillModel, Floats, list[Problem]]:
    """The model, its out-of-fold prediction where the target is measured (else NaN), and what failed."""
    rows = np.flatnonzero(view.training)
    groups = None if view.groups is None else view.groups[rows]
    training = Training(evidence.take(rows), target.labels[view.rows[rows]], view.folds[rows], groups)
    seed = derive_seed(seed, target.name, "fill")
    scales = trainers(training, target.log)
    trials, tried = _cross_fit(training, scales, seed)
    committees = [trainer.fit(None, seed) for trainer in scales]

    y, intact = training.labels[tried], int(np.count_nonzero(~np.isnan(training.labels)))
    members = {}
    for committee in committees:
        log = committee.log
        for name in committee.names():
            members[name] = log.smeared(y[:intact], trials.said[name][:intact]) if log else None
    opinions = trials.opinions(members, target.bounds)
    bands = fit_bands(opinions, y, intact)

    oof = np.full(len(view.rows), np.nan)
    oof[rows[tried[:intact]]] = bands.apply(opinions, target.bounds).values[:intact]
    problems = [
        Problem(f"{type(error).__name__}: {error}", view.name, member_name(name, trainer.log))
        for trainer in scales
        for name, error in trainer.failures.items()
    ]
    return FillModel(committees, members, bands), oof, problems


def _cross_fit(training: Training, scales: Sequence[Trainer], seed: int) -> tuple[Hearing, Ints]:
    """Out-of-fold trials and their rows: each measured row as it is, then copies with values hidden."""
    random = np.random.default_rng(seed)
    measured = np.flatnonzero(~np.isnan(training.labels))
    copied = thinned_rows(measured, random)
    intact, thinned = [], []
    for fold in np.unique(training.folds[measured]).tolist():
        committees = [trainer.fit(fold, derive_seed(seed, fold)) for trainer in scales]
        rows, copies = (each[training.folds[each] == fold] for each in (measured, copied))
        intact.append((Hearing.of(committees, training.evidence.take(rows)), rows))
        if committees:
            fewer = thin(training.evidence.take(copies), committees[0].panel.responses, random)
            thinned.append((Hearing.of(committees, fewer), copies))
    hearings, tried = zip(*intact, *thinned, strict=True)
    return Hearing.joined(hearings), np.concatenate(tried)
