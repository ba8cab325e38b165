"""One response's fit in one iteration, on every dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.features import take_rows
from ssel_dask.learners.naming import Named, uses_default_mix
from ssel_dask.stack.comparison import compare
from ssel_dask.stack.cross_fit import Member, MemberFit, cross_fit
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.pruning import Pruning, challengers
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.stack import has_few_groups
from ssel_dask.stack.target import Problem, Target
from ssel_dask.stages.iteration.cells import Cell, Importances, describe_fit
from ssel_dask.stages.iteration.columns import IterationDesign, IterationInputs
from ssel_dask.stages.iteration.ensemble import Ensemble
from ssel_dask.stages.iteration.records import (
    DatasetModel,
    DatasetResult,
    JointColumns,
    ResponseModel,
    Result,
)
from ssel_dask.stages.members import baseline_members, refitted_members, sharing_members

_FEWEST_RACED_ROWS = 10
_FOLDS_SAFE_UNCENTRED = 5
"""Centring costs real signal, and a few large folds betray too little of their labels to need it."""


@dataclass(frozen=True)
class Sweep:
    """What a fit after iteration 0 reads besides features."""

    iteration: int
    companions: Sequence[int]
    deliveries: Floats
    """(rows of all datasets, companions)."""
    fresh: Sequence[int]
    baseline: Result
    shadowed: bool
    joint: Mapping[int, JointColumns] = field(default_factory=dict)
    """By dataset."""


@dataclass(frozen=True)
class ResponseFit:
    target: Target
    datasets: Sequence[TrainingRows]
    learners: Named | None
    ensemble: str
    seed: int
    sweep: Sweep | None = None
    pruning: Pruning | None = None
    """None where the run has no pilots. A pilot itself gets one that leaves nothing out."""
    large: bool = False
    """If so, the folds' models are kept too, to predict training rows that are not in ``datasets``."""

    @cached_property
    def targets(self) -> dict[int, Target]:
        """On each dataset that it can be fitted on."""
        if self.sweep:
            usable = sorted(fit.dataset for fit in self.sweep.baseline.datasets)
        else:
            usable = [
                index for index, dataset in enumerate(self.datasets) if not self.target.obstacle(dataset)
            ]
        return {index: self.target.on(self.datasets[index]) for index in usable}

    def members(self, index: int) -> list[Member]:
        """Without those that the pilots left out."""
        declared = self._declared(index)
        return [
            member for member in declared if not self.pruning or self.pruning.wants(member.name)
        ] or declared[:1]

    def cells(self, index: int, members: Sequence[Member]) -> list[Cell | Problem]:
        target, dataset, design = self.targets[index], self.datasets[index], self._designs[index]
        wanted: Importances = "if free"
        if self.sweep and self.sweep.companions:
            wanted = "permutation" if self.sweep.shadowed else "own or permutation"

        def described(fit: MemberFit) -> Cell:
            x, seed = design.columns(fit.member.reads), self._seed(fit.member)
            return describe_fit(fit, x, target, dataset, seed, wanted, self._kept_folds(index))

        fits = cross_fit(members, design, target, dataset, self._seed)
        return [fit if isinstance(fit, Problem) else described(fit) for fit in fits]

    def run(
        self, cells: Callable[[int, Sequence[Member]], list[Cell | Problem]] | None = None
    ) -> tuple[Result, dict[int, ResponseModel]]:
        """Models are by fold, with -1 for new rows. ``cells`` may supply some that were fitted elsewhere."""
        sweep = self.sweep
        problems = [] if sweep else [p for dataset in self.datasets if (p := self.target.obstacle(dataset))]
        fits = []
        for index in self.targets:
            members = self.members(index)
            found = (cells or self.cells)(index, members)
            fit = self._ensemble(index, found, self.pruning)
            left_out = [member for member in self._declared(index) if member not in members]
            if left_out and not sweep and (not fit or self._challenger_wins(index, left_out, fit[0])):
                found += self.cells(index, left_out)
                fit = self._ensemble(index, found, None)
            problems += [each for each in found if isinstance(each, Problem)]
            fits += [fit] if fit else []
        fits.sort(key=lambda pair: -pair[0].score.r2)
        if not fits and self.targets:
            problems.append(Problem("every learner failed"))
        companions, fresh = (list(sweep.companions), list(sweep.fresh)) if sweep else ([], [])

        def model(fold: int) -> ResponseModel:
            # A fold that a dataset lacks holds none of its labels, so the final model has not seen it.
            models = [by_fold.get(fold, by_fold[-1]) for _, by_fold in fits]
            reads = {predictor.reads for model in models for predictor in model.stack.predictors.values()}
            if not reads & {"companions", "both"}:
                return ResponseModel([], models)
            return ResponseModel(companions, models, fresh if fold >= 0 else [])

        result = Result(companions, [result for result, _ in fits], problems)
        return result, {fold: model(fold) for fold in sorted({-1}.union(*(by_fold for _, by_fold in fits)))}

    def _declared(self, index: int) -> list[Member]:
        target, dataset, sweep = self.targets[index], self.datasets[index], self.sweep
        x = take_rows(dataset.features, target.measured)
        if not sweep:
            return baseline_members(
                self.learners, target, x, self.pruning is not None, dataset.kinds, self.large
            )
        if self._refits:
            return refitted_members(self.learners, target, x, dataset.kinds)
        joint = sweep.joint[index].values if index in sweep.joint else ()
        return sharing_members(target, x, len(sweep.companions), joint, self.large)

    @property
    def _refits(self) -> bool:
        """Whether a sweep fits the learners again on features and companions, as ssel does."""
        return not uses_default_mix(self.learners) or self.ensemble != "stacked"

    def _seed(self, member: Member) -> int:
        return derive_seed(
            self.seed, self.target.name, member.name, self.sweep.iteration if self.sweep else 0
        )

    def _kept_folds(self, index: int) -> list[int]:
        dataset = self.datasets[index]
        return np.unique(dataset.folds[dataset.training]).tolist() if self.large else []

    def _ensemble(
        self, index: int, found: list[Cell | Problem], pruning: Pruning | None
    ) -> tuple[DatasetResult, dict[int, DatasetModel]] | None:
        sweep, cells = self.sweep, [each for each in found if isinstance(each, Cell)]
        if not cells and not sweep:
            return None
        return Ensemble(
            position=index,
            dataset=self.datasets[index],
            target=self.targets[index],
            cells=cells,
            # When every learner of a sweep fails, the response keeps iteration 0's ensemble.
            kind=self.ensemble if cells else "stacked",
            pruning=pruning or Pruning(),
            named=self._refits,
            baseline=next(fit for fit in sweep.baseline.datasets if fit.dataset == index) if sweep else None,
            companions=len(sweep.companions) if sweep else 0,
            shadowed=bool(sweep and sweep.shadowed),
            joint=sweep.joint.get(index) if sweep else None,
            shifts=self._designs[index].shifts,
        ).fit(self._kept_folds(index))

    def _challenger_wins(self, index: int, left_out: list[Member], pruned: DatasetResult) -> bool:
        """A response may be unlike the pilots. So left-out members race the pruned stack on one fold."""
        target, dataset = self.targets[index], self.datasets[index]
        counts = np.bincount(dataset.folds[target.measured])
        if counts.max() < _FEWEST_RACED_ROWS:
            return False
        fold = int(counts.argmax())
        errors = target.labels.errors(pruned.estimates.values)
        return any(
            compare(target.labels.errors(fit.values), errors, None).verdict == "better"
            for fit in cross_fit(
                challengers(left_out), self._designs[index], target, dataset, self._seed, fold
            )
            if isinstance(fit, MemberFit)
        )

    @cached_property
    def _designs(self) -> dict[int, IterationDesign]:
        return {index: self._design(index) for index in self.targets}

    def _design(self, index: int) -> IterationDesign:
        dataset, sweep = self.datasets[index], self.sweep
        if not sweep:
            inputs = IterationInputs(dataset.features, np.empty((len(dataset.rows), 0)))
            return IterationDesign(inputs, dataset, False)
        shadow = None
        if sweep.shadowed:
            # Noise on training rows. New rows get its mean, so that they can be replayed.
            random = np.random.default_rng(derive_seed(self.seed, self.target.name, sweep.iteration))
            shadow = np.zeros(len(dataset.rows))
            shadow[dataset.training] = random.standard_normal(dataset.training.sum())
        joint = sweep.joint[index].values if index in sweep.joint else {}
        inputs = IterationInputs(dataset.features, sweep.deliveries[dataset.rows], shadow, joint)
        # With many small folds, or few groups in each, a companion's level betrays its fold's labels.
        exposed = dataset.folds.max() >= _FOLDS_SAFE_UNCENTRED or has_few_groups(self.targets[index], dataset)
        return IterationDesign(inputs, dataset, self.ensemble == "stacked" and (self._refits or exposed))
