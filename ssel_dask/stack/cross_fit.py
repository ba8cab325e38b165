"""The one cross-fit. A learner is given only the rows outside the fold that it then predicts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import is_shortage
from ssel_dask.learners import Fitted, Learner, Model, Sample
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.scaling import centre_within
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.estimates import tree_quantiles
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.target import Problem, Target

_MOST_FOLD_SETS = 10
_CHECKED_ROWS = 20


@dataclass(frozen=True)
class Member:
    """A learner, the columns that it reads, and the scale that it learns on."""

    name: str
    learner: Learner | None
    """None passes its one column through."""
    reads: str
    log: bool = False
    forest: bool = False
    """Whether the spread of its trees says how far a value may lie from its prediction."""
    seconds: float = 0.0
    """Roughly what it costs. A member that costs nothing is never left out."""


class Split(NamedTuple):
    training: Floats
    held_out: Floats
    learner: Learner | None = None
    """One that is made for these columns, instead of the member's own."""
    shared: dict[Any, Any] | None = None


class Design(Protocol):
    """A stage's trials, which are the rows that it predicts, and the columns that its members read."""

    @property
    def trials(self) -> Ints:
        """Each trial's row in the dataset. Each row comes once as it is, before any altered copy."""

    def split(
        self, fold: int | None, rows: Ints, y: Floats, log: LogScale | None
    ) -> Callable[[Member], Split]:
        """The columns for training on ``rows``, whose labels are ``y``, and for the trials of ``fold``.

        No fold means the final model, whose trials are those on prediction rows.
        """


class Predictor(Struct, frozen=True):
    """A member's model for new rows."""

    model: Model | Pickled | None
    reads: str
    log: LogScale | None
    forest: bool = False

    def predict(self, x: Floats, trust: bool) -> tuple[Floats, Floats | None]:
        """The values, and a forest's `tree_quantiles`."""
        model = self.model.load(trust) if isinstance(self.model, Pickled) else self.model
        values, trees = _apply(model, x, self.forest, self.log)
        return self.log.back(values) if self.log else values, trees


@dataclass
class MemberFit:
    member: Member
    values: Floats
    """For each trial, in the response's units and not yet bounded."""
    trees: Floats | None = None
    fold_models: dict[int, Fitted] = field(default_factory=dict)
    final: Fitted | None = None
    log: LogScale | None = None

    @property
    def predictor(self) -> Predictor:
        return Predictor(
            self.final.stored() if self.final else None, self.member.reads, self.log, self.member.forest
        )


def cross_fit(
    members: Sequence[Member],
    design: Design,
    target: Target,
    dataset: TrainingRows,
    seed: Callable[[Member], int],
) -> list[MemberFit | Problem]:
    """A member that fails is reported, and the others go on."""
    folds = dataset.folds[design.trials]
    fits = {member.name: MemberFit(member, np.empty(len(folds))) for member in members}
    problems: dict[str, Problem] = {}
    scales: dict[int | None, LogScale] = {}
    for fold in [*np.unique(folds[folds >= 0]).tolist(), None]:
        rows, trials = target.training_rows(dataset, fold), folds == (-1 if fold is None else fold)
        groups = None if dataset.groups is None else dataset.groups[rows]
        for logged in sorted({member.log for member in members}):
            y = target.learnt(dataset, fold)
            log = scales.setdefault(fold, LogScale.of(y)) if logged else None
            y = log.forward(y) if log else y
            columns_of = design.split(fold, rows, y, log)
            for member in (m for m in members if m.log == logged and m.name not in problems):
                with _reporting(problems, member, dataset):
                    columns = columns_of(member)
                    shared = {} if columns.shared is None else columns.shared
                    own_seed = derive_seed(seed(member), fold)
                    sample = Sample(columns.training, y, dataset.folds[rows], groups, own_seed, shared)
                    _fit_fold(fits[member.name], fold, sample, columns, trials, log)
    for fit in fits.values():
        if fit.member.log and fit.member.name not in problems:
            _smear(fit, scales, design.trials, target, dataset)
    return [problems.get(name) or fit for name, fit in fits.items()]


def fold_sets(folds: Ints) -> Iterator[np.ndarray]:
    """Masks of whole folds. What is fitted to out-of-fold values is fitted again without each of these."""
    merged = np.where(folds >= 0, folds % _MOST_FOLD_SETS, -1)
    return (merged == part for part in np.unique(merged[merged >= 0]))


def centre_within_folds(columns: Floats, folds: Ints) -> Floats:
    """The leak guard: give every fold the overall mean.

    An out-of-fold prediction leans toward the mean of the other folds' labels, and so betrays its own fold's.
    """
    centred, training = columns.copy(), folds >= 0
    known = ~np.isnan(columns[training])
    overall = np.nansum(columns[training], axis=0) / np.maximum(known.sum(axis=0), 1)
    centred[training] = centre_within(columns[training], folds[training]) + overall
    return centred


@contextmanager
def _reporting(problems: dict[str, Problem], member: Member, dataset: TrainingRows) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_shortage(error):
            raise
        problems[member.name] = Problem(f"{type(error).__name__}: {error}", dataset.name, member.name)


def _fit_fold(
    fit: MemberFit,
    fold: int | None,
    sample: Sample,
    columns: Split,
    trials: np.ndarray,
    log: LogScale | None,
) -> None:
    model = _train(fit, columns.learner or fit.member.learner, fold, sample)
    x = columns.held_out if trials.any() else sample.x[:_CHECKED_ROWS]
    values, trees = _apply(model, x, fit.member.forest, log)
    if not np.isfinite(values).all():
        raise FloatingPointError("it predicted values that are not finite numbers")
    if trials.any():
        fit.values[trials] = values
        if trees is not None:
            fit.trees = np.empty((len(trials), trees.shape[1])) if fit.trees is None else fit.trees
            fit.trees[trials] = trees


def _train(fit: MemberFit, learner: Learner | None, fold: int | None, sample: Sample) -> Any:
    """The model that predicts a fold. It is the stored one where new rows must get the same values."""
    if learner is None:
        return None
    if fold is None:
        fitted = fit.final = learner.refit(sample, list(fit.fold_models.values()))
    else:
        fitted = fit.fold_models[fold] = learner.fit(sample)
    stored = fitted.stored() if fit.member.forest or fold is None else fitted
    return fitted if isinstance(stored, Pickled) else stored


def _apply(model: Any, x: Floats, forest: bool, log: LogScale | None) -> tuple[Floats, Floats | None]:
    """Values on the scale that was learnt, and a forest's quantiles in the response's units."""
    if not forest:
        return x[:, 0] if model is None else model.predict(x), None
    if isinstance(model, TreeModel):
        leaves = model.leaves(x)
        values = leaves.sum(axis=1, dtype=float) * model.gain + model.intercept
        trees = tree_quantiles(leaves) * (model.gain * leaves.shape[1]) + model.intercept
    else:  # With nothing to split on, a forest is the mean.
        values = model.predict(x)
        trees = tree_quantiles(values[:, None])
    return values, np.exp(trees) + log.offset if log else trees


def _smear(
    fit: MemberFit, scales: dict[int | None, LogScale], trials: Ints, target: Target, dataset: TrainingRows
) -> None:
    """From logarithms to means. A fold's smearing comes from the other folds alone."""
    folds, y, logs, final = dataset.folds[trials], target.values[trials], fit.values, scales[None]
    medians = np.empty(len(logs))
    for fold, scale in scales.items():
        own = folds == (-1 if fold is None else fold)
        medians[own] = scale.back(logs[own])
    scored = np.zeros(len(trials), bool)
    scored[np.unique(trials, return_index=True)[1]] = True
    scored &= target.measured[trials]
    fit.log = final.smeared(y[scored], medians[scored])
    fit.values = fit.log.back(logs)
    for part in fold_sets(folds):
        others = scored & ~part
        scale = scales[int(folds[part][0])]
        smeared = scale.smeared(y[others], medians[others]) if others.any() else scale
        fit.values[part] = smeared.back(scale.forward(medians[part]))
