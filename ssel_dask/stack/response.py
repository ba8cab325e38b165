"""One response's fit in one iteration, on every dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.errors import is_shortage
from ssel_dask.learners.protocol import Learner
from ssel_dask.stack.blending import blend_members
from ssel_dask.stack.cell import Cell, Importances, Member, fit_cell
from ssel_dask.stack.inputs import Target, TrainingView, centre_within_folds, derive_seed, member_columns
from ssel_dask.stack.recipes import baseline_members, sweep_members
from ssel_dask.stack.records import Problem, ResponseModel, Result

FEWEST_LABELS = 5


@dataclass(frozen=True)
class Sweep:
    """What a fit after iteration 0 reads besides features."""

    iteration: int
    companions: Sequence[int]
    deliveries: Floats
    """(rows of all datasets, companions)."""
    baseline: Result
    shadowed: bool


@dataclass(frozen=True)
class ResponseFit:
    target: Target
    views: Sequence[TrainingView]
    learners: Mapping[str, Learner] | None
    ensemble: str
    seed: int
    sweep: Sweep | None = None

    def members(self) -> Iterator[tuple[int, Member]]:
        """Each dataset that can be fitted, with each of its members."""
        for dataset in self._datasets():
            view = self.views[dataset]
            measured = ~np.isnan(self.target.labels[view.rows])
            x = view.features[measured]
            if self.sweep:
                stacked = self.ensemble == "stacked"
                folds = int(view.folds.max()) + 1
                companions = self.sweep.deliveries[view.rows[measured]]
                members = sweep_members(self.learners, stacked, x, companions, folds)
            else:
                members = baseline_members(self.learners, x)
            yield from ((dataset, member) for member in members)

    def cell(self, dataset: int, member: Member) -> Cell | Problem:
        view, sweep = self.views[dataset], self.sweep
        seed = derive_seed(self.seed, self.target.name, member.name, sweep.iteration if sweep else 0)
        x = view.features
        importances: Importances = "if free"
        if sweep:
            companions = sweep.deliveries[view.rows]
            if member.centred:
                companions = centre_within_folds(companions, view.folds)
            x = member_columns(member.reads, x, companions, self._shadow(view, sweep))
            if sweep.companions:
                importances = "permutation" if sweep.shadowed else "own or permutation"
        try:
            return fit_cell(member, x, self.target, view, seed, importances)
        except (Exception, SystemExit) as error:
            if is_shortage(error):
                raise
            return Problem(f"{type(error).__name__}: {error}", view.name, member.name)

    def run(
        self, cell: Callable[[int, Member], Cell | Problem] | None = None
    ) -> tuple[Result, ResponseModel]:
        """``cell`` may supply cells that were fitted elsewhere."""
        sweep = self.sweep
        problems = [] if sweep else [p for view in self.views if (p := obstacle(self.target, view))]
        cells: dict[int, list[Cell]] = {dataset: [] for dataset in self._datasets()}
        for dataset, member in self.members():
            fitted = (cell or self.cell)(dataset, member)
            if isinstance(fitted, Problem):
                problems.append(fitted)
            else:
                cells[dataset].append(fitted)

        companions = list(sweep.companions) if sweep else []
        baselines = {fit.dataset: fit for fit in sweep.baseline.datasets} if sweep else {}
        blended = [
            blend_members(
                dataset,
                self.views[dataset],
                self.target,
                own,
                # When every learner of a sweep fails, the response keeps iteration 0's ensemble.
                self.ensemble if own else "stacked",
                baseline=baselines.get(dataset),
                companions=len(companions),
                shadowed=bool(sweep and sweep.shadowed),
                named=bool(self.learners),
            )
            for dataset, own in cells.items()
            if own or sweep
        ]
        blended.sort(key=lambda pair: -pair[0].score.r2)
        if not blended and cells:
            problems.append(Problem("every learner failed"))
        models = [model for _, model in blended]
        return (
            Result(companions, [result for result, _ in blended], problems),
            ResponseModel(companions if any(model.predictors for model in models) else [], models),
        )

    def _datasets(self) -> list[int]:
        if self.sweep:
            return sorted(fit.dataset for fit in self.sweep.baseline.datasets)
        return [dataset for dataset, view in enumerate(self.views) if not obstacle(self.target, view)]

    def _shadow(self, view: TrainingView, sweep: Sweep) -> Floats | None:
        """Noise on training rows. New rows get its mean, so that they can be replayed."""
        if not sweep.shadowed:
            return None
        random = np.random.default_rng(derive_seed(self.seed, self.target.name, sweep.iteration))
        shadow = np.zeros(len(view.rows))
        shadow[view.training] = random.standard_normal(view.training.sum())
        return shadow


def obstacle(target: Target, view: TrainingView) -> Problem | None:
    """Why this response cannot be fitted on this dataset, if so."""
    labels = target.labels[view.rows]
    measured = ~np.isnan(labels)
    if (count := int(measured.sum())) < FEWEST_LABELS:
        cause = f"too thin to fit: {count} sample(s) measured, and it takes {FEWEST_LABELS}"
    elif np.ptp(labels[measured]) == 0:
        cause = f"constant: every measured value is {labels[measured][0]:g}"
    elif np.ptp(view.folds[measured]) == 0:
        cause = "too thin to fit: it is measured in one fold only, so nothing can be held out"
    else:
        return None
    return Problem(cause, view.name)
