"""The one cross-fit. A learner is given only the rows outside the fold that it then predicts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.correlation import filled
from ssel_dask.errors import is_shortage
from ssel_dask.features import Features
from ssel_dask.learners import Fitted, Learner, Model, Sample
from ssel_dask.learners.foreign import Pickled
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.models import TreeModel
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
    held_out: Features
    learner: Learner | None = None
    """One that is made for these columns, instead of the member's own."""
    shared: dict[Any, Any] | None = None
    kinds: Ints | None = None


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

    def predict(self, x: Features, trust: bool) -> tuple[Floats, Floats | None]:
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
    models: dict[int | None, Fitted] = field(default_factory=dict)
    """By the fold that each was fitted without. The final model has none."""
    logs: dict[int | None, LogScale] = field(default_factory=dict)

    def predictor(self, fold: int | None = None) -> Predictor:
        model = self.models[fold].stored() if self.models else None
        return Predictor(model, self.member.reads, self.logs.get(fold), self.member.forest)


def cross_fit(
    members: Sequence[Member],
    design: Design,
    target: Target,
    dataset: TrainingRows,
    seed: Callable[[Member], int],
    only: int | None = None,
) -> list[MemberFit | Problem]:
    """A member that fails is reported, and the others go on. With ``only``, just that fold is predicted."""
    folds = dataset.folds[design.trials]
    fits = {member.name: MemberFit(member, np.full(len(folds), np.nan)) for member in members}
    problems: dict[str, Problem] = {}
    scales: dict[int | None, LogScale] = {}
    for fold in [*np.unique(folds[folds >= 0]).tolist(), None] if only is None else [only]:
        rows, trials = target.training_rows(dataset, fold), folds == (-1 if fold is None else fold)
        groups, weights = (
            None if dataset.groups is None else dataset.groups[rows],
            target.sample_weights(rows),
        )
        for logged in sorted({member.log for member in members}):
            y = target.learnt(dataset, fold)
            log = scales.setdefault(fold, LogScale.of(y)) if logged else None
            y = log.forward(y) if log else y
            columns_of = design.split(fold, rows, y, log)
            for member in (m for m in members if m.log == logged and m.name not in problems):
                with _reporting(problems, member, dataset):
                    columns = columns_of(member)
                    sample = Sample(
                        *(columns.training, y, dataset.folds[rows], groups, derive_seed(seed(member), fold)),
                        shared={} if columns.shared is None else columns.shared,
                        weights=weights,
                        kinds=columns.kinds,
                    )
                    _fit_fold(fits[member.name], fold, sample, columns, trials, log)
    for fit in fits.values():
        if fit.member.log and fit.member.name not in problems:
            _smear(fit, scales, design.trials, target, dataset)
    return [problems.get(name) or fit for name, fit in fits.items()]


def fold_sets(folds: Ints) -> Iterator[np.ndarray]:
    """Masks of whole folds. What is fitted to out-of-fold values is fitted again without each of these."""
    merged = np.where(folds >= 0, folds % _MOST_FOLD_SETS, -1)
    return (merged == part for part in np.unique(merged[merged >= 0]))


def fold_shifts(columns: Floats, folds: Ints) -> Floats:
    """The leak guard: what gives every fold the overall mean. The last line, for fold -1, is 0.

    An out-of-fold prediction leans toward the mean of the other folds' labels, and so betrays its own fold's.
    """
    training = folds >= 0
    values, known = filled(columns[training])
    sums, counts = np.zeros((2, folds.max() + 2, *columns.shape[1:]))
    np.add.at(sums, folds[training], values)
    np.add.at(counts, folds[training], known)
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return np.where(counts > 0, overall - sums / np.maximum(counts, 1), 0)


def centre_within_folds(columns: Floats, folds: Ints) -> Floats:
    return columns + fold_shifts(columns, folds)[folds]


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
        fitted = fit.models[fold] = learner.refit(sample, list(fit.models.values()))
    else:
        fitted = fit.models[fold] = learner.fit(sample)
    stored = fitted.stored() if fit.member.forest or fold is None else fitted
    return fitted if isinstance(stored, Pickled) else stored


def _apply(model: Any, x: Features, forest: bool, log: LogScale | None) -> tuple[Floats, Floats | None]:
    """Values on the scale that was learnt, and a forest's quantiles in the response's units."""
    if not forest:
        return x[:][:, 0] if model is None else model.predict(x), None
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
    """From logarithms to means (Duan's smearing). A fold's factors come from the other folds alone."""
    folds, y, logs = dataset.folds[trials], target.values[trials], fit.values
    held_out = {fold: folds == (-1 if fold is None else fold) for fold in scales}
    medians = np.full(len(logs), np.nan)
    for fold, scale in scales.items():
        medians[held_out[fold]] = scale.back(logs[held_out[fold]])
    scored = np.zeros(len(trials), bool)
    scored[np.unique(trials, return_index=True)[1]] = True
    scored &= target.measured[trials] & ~np.isnan(medians)
    fit.values = medians.copy()
    sets: dict[int | None, LogScale] = {}
    for fold, scale in scales.items():
        if (key := None if fold is None else fold % _MOST_FOLD_SETS) not in sets:
            others = scored & (folds % _MOST_FOLD_SETS != key)
            sets[key] = scale.smeared(y[others], medians[others]) if others.any() else scale
        fit.logs[fold] = replace(sets[key], ceiling=scale.ceiling, offset=scale.offset)
        fit.values[held_out[fold]] = fit.logs[fold].back(logs[held_out[fold]])
