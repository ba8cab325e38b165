"""A cell is one cross-fitted member, with what ssel's products and gates want to know of it."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, evenly_spaced
from ssel_dask.features import Features
from ssel_dask.stack.cross_fit import MemberFit
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.importance import permutation_importance
from ssel_dask.stack.scores import Overfit, overfit, score
from ssel_dask.stack.stack import MemberPredictions
from ssel_dask.stack.target import Target

_MOST_IN_SAMPLE_ROWS = 5_000

Importances = Literal["if free", "own or permutation", "permutation"]


class Cell(Struct, frozen=True):
    member: MemberPredictions
    columns: int
    overfit: Overfit | None = None
    importances: Floats | None = None


def describe_fit(
    fit: MemberFit,
    x: Features,
    target: Target,
    dataset: TrainingRows,
    seed: int,
    wanted: Importances,
    kept_folds: Iterable[int] = (),
) -> Cell:
    member, final = MemberPredictions.of(fit, target.bounds, kept_folds), fit.models.get(None)
    if final is None:
        return Cell(member, dataset.features.shape[1])
    measured, log = np.flatnonzero(target.measured), fit.logs.get(None)
    seen = evenly_spaced(measured, _MOST_IN_SAMPLE_ROWS)
    in_sample = final.predict(x[seen])
    in_sample = (log.back(in_sample) if log else in_sample).clip(*target.bounds)
    oof, folds = fit.values[measured], dataset.folds[measured]
    found = overfit(score(target.labels[seen], in_sample), target.labels[measured].nearest(oof), oof, folds)
    raw = None if wanted == "permutation" else final.importances()
    if raw is None and wanted == "if free":
        raw = final.relevances() if hasattr(final, "relevances") else None
    elif raw is None:
        held_out = (
            (model, measured[folds == fold]) for fold, model in fit.models.items() if fold is not None
        )
        y = log.forward(target.values) if log else target.values
        raw = permutation_importance(x[:], y, held_out, np.flatnonzero(dataset.training), seed)
    return Cell(member, x.shape[1], found, raw)
