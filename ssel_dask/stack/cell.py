"""One learner, cross-fitted for one response on one dataset."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners import Model
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.protocol import Fitted, Learner, Sample
from ssel_dask.stack.importance import permutation_importance
from ssel_dask.stack.inputs import Reads, Target, TrainingView, derive_seed
from ssel_dask.stack.logscale import LogScale
from ssel_dask.stack.scores import Overfit, overfit, score

_MOST_IN_SAMPLE_ROWS = 5_000

Importances = Literal["if free", "own or permutation", "permutation"]


@dataclass(frozen=True)
class Member:
    """A learner and the columns that it reads."""

    name: str
    learner: Learner
    reads: Reads
    centred: bool = False
    """Whether its companions are centred within each fold."""


class Predictor(Struct, frozen=True):
    """A member's model for new rows."""

    model: Model | Pickled
    reads: Reads
    log: LogScale | None

    def predict(self, x: Floats, trust: bool) -> Floats:
        model = self.model.load(trust) if isinstance(self.model, Pickled) else self.model
        values = model.predict(x)
        return self.log.back(values) if self.log else values


class Cell(Struct, frozen=True):
    name: str
    values: Floats
    """Clipped to the response's bounds."""
    columns: int
    overfit: Overfit
    importances: Floats | None
    predictor: Predictor


def fit_cell(
    member: Member, x: Floats, target: Target, view: TrainingView, seed: int, importances: Importances
) -> Cell:
    """Every training row is predicted by the model that held out its fold, measured there or not."""
    labels = target.labels[view.rows]
    measured = np.flatnonzero(~np.isnan(labels))
    log = LogScale.of(labels[measured]) if target.log else None
    y = log.forward(labels) if log else labels
    folds = np.unique(view.folds[view.training]).tolist()

    def sample(rows: Ints, fold: int | None) -> Sample:
        groups = None if view.groups is None else view.groups[rows]
        return Sample(x[rows], y[rows], view.folds[rows], groups, derive_seed(seed, fold))

    values = np.empty(len(x))
    fold_models = []
    for fold in folds:
        fold_models.append(member.learner.fit(sample(measured[view.folds[measured] != fold], fold)))
        values[view.folds == fold] = fold_models[-1].predict(x[view.folds == fold])
    final = member.learner.refit(sample(measured, None), fold_models)
    stored = final.stored()
    as_replayed = final if isinstance(stored, Pickled) else stored
    if not view.training.all():
        values[~view.training] = as_replayed.predict(x[~view.training])
    seen = measured[:: -(-len(measured) // _MOST_IN_SAMPLE_ROWS)]
    in_sample = final.predict(x[seen])
    if log:
        log = log.smeared(labels[measured], values[measured])
        values, in_sample = log.back(values), log.back(in_sample)
    if not np.isfinite(values).all():
        raise FloatingPointError("it predicted values that are not finite numbers")

    raw = _own_importances(final, importances)
    if raw is None and importances != "if free":
        held_out = zip(fold_models, (measured[view.folds[measured] == fold] for fold in folds), strict=True)
        raw = permutation_importance(x, y, held_out, np.flatnonzero(view.training), seed)
    return Cell(
        name=member.name,
        values=values.clip(*target.bounds),
        columns=x.shape[1],
        overfit=overfit(
            score(labels[seen], in_sample.clip(*target.bounds)),
            labels[measured],
            values[measured],
            view.folds[measured],
        ),
        importances=raw,
        predictor=Predictor(stored, member.reads, log),
    )


def _own_importances(final: Fitted, wanted: Importances) -> Floats | None:
    if wanted == "permutation":
        return None
    own = final.importances()
    if own is None and wanted == "if free" and hasattr(final, "relevances"):
        return final.relevances()
    return own
