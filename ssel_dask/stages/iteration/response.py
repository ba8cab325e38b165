"""One response's fit in one iteration, on every dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners import Learner
from ssel_dask.stack.cross_fit import Member, cross_fit
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.effort import Effort
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.stack import has_few_groups
from ssel_dask.stack.target import Problem, Target
from ssel_dask.stages.iteration.cells import Cell, Importances, describe_fit
from ssel_dask.stages.iteration.columns import IterationDesign, IterationInputs
from ssel_dask.stages.iteration.ensemble import Ensemble
from ssel_dask.stages.iteration.records import JointColumns, ResponseModel, Result
from ssel_dask.stages.members import baseline_members, refitted_members, sharing_members

_FOLDS_SAFE_UNCENTRED = 5
"""Centring costs real signal, and a few large folds betray too little of their labels to need it."""


@dataclass(frozen=True)
class Sweep:
    """What a fit after iteration 0 reads besides features."""

    iteration: int
    companions: Sequence[int]
    deliveries: Floats
    """(rows of all datasets, companions)."""
    baseline: Result
    shadowed: bool
    joint: Mapping[int, JointColumns] = field(default_factory=dict)
    """By dataset."""


@dataclass(frozen=True)
class ResponseFit:
    target: Target
    datasets: Sequence[TrainingRows]
    learners: Mapping[str, Learner] | None
    ensemble: str
    seed: int
    sweep: Sweep | None = None
    effort: Effort | None = None
    """None where the run has no pilots. A pilot itself gets one that leaves nothing out."""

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
        target, sweep = self.targets[index], self.sweep
        x = self.datasets[index].features[target.measured]
        if not sweep:
            members = baseline_members(self.learners, target, x, piloted=self.effort is not None)
        elif self.learners or self.ensemble != "stacked":
            members = refitted_members(self.learners, target, x)
        else:
            joint = sweep.joint[index].values if index in sweep.joint else ()
            members = sharing_members(target, x, len(sweep.companions), joint)
        wanted = [member for member in members if not self.effort or self.effort.wants(member.name)]
        return wanted or members[:1]

    def cells(self, index: int, members: Sequence[Member]) -> list[Cell | Problem]:
        target, dataset, sweep, design = (
            self.targets[index],
            self.datasets[index],
            self.sweep,
            self._design(index),
        )
        wanted: Importances = "if free"
        if sweep and sweep.companions:
            wanted = "permutation" if sweep.shadowed else "own or permutation"

        def seed(member: Member) -> int:
            return derive_seed(self.seed, target.name, member.name, sweep.iteration if sweep else 0)

        return [
            fit
            if isinstance(fit, Problem)
            else describe_fit(
                fit, design.columns(fit.member.reads), target, dataset, seed(fit.member), wanted
            )
            for fit in cross_fit(members, design, target, dataset, seed)
        ]

    def run(
        self, cells: Callable[[int, Sequence[Member]], list[Cell | Problem]] | None = None
    ) -> tuple[Result, ResponseModel]:
        """``cells`` may supply some that were fitted elsewhere."""
        sweep = self.sweep
        problems = [] if sweep else [p for dataset in self.datasets if (p := self.target.obstacle(dataset))]
        companions = list(sweep.companions) if sweep else []
        baselines = {fit.dataset: fit for fit in sweep.baseline.datasets} if sweep else {}
        fits = []
        for index, target in self.targets.items():
            found = (cells or self.cells)(index, self.members(index))
            problems += [each for each in found if isinstance(each, Problem)]
            if (own := [each for each in found if isinstance(each, Cell)]) or sweep:
                ensemble = Ensemble(
                    index,
                    self.datasets[index],
                    target,
                    own,
                    # When every learner of a sweep fails, the response keeps iteration 0's ensemble.
                    self.ensemble if own else "stacked",
                    self.effort or Effort(),
                    named=bool(self.learners),
                    baseline=baselines.get(index),
                    companions=len(companions),
                    shadowed=bool(sweep and sweep.shadowed),
                    joint=sweep.joint.get(index) if sweep else None,
                )
                fits.append(ensemble.fit())
        fits.sort(key=lambda pair: -pair[0].score.r2)
        if not fits and self.targets:
            problems.append(Problem("every learner failed"))
        models = [model for _, model in fits]
        reads = {predictor.reads for model in models for predictor in model.stack.predictors.values()}
        return (
            Result(companions, [result for result, _ in fits], problems),
            ResponseModel(companions if reads & {"companions", "both"} else [], models),
        )

    def _design(self, index: int) -> IterationDesign:
        dataset, sweep = self.datasets[index], self.sweep
        if not sweep:
            return IterationDesign(IterationInputs(dataset.features, dataset.features[:, :0]), dataset, False)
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
        return IterationDesign(
            inputs, dataset, self.ensemble == "stacked" and (bool(self.learners) or exposed)
        )
