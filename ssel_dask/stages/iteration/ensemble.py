"""From one dataset's cells to its ensemble, and to ssel's account of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats
from ssel_dask.chain.gates import normalise_importances
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.pruning import Pruning
from ssel_dask.stack.ssel_weights import ENSEMBLE_NAMES, SSEL_WEIGHTS
from ssel_dask.stack.stack import Stack, Stacking, certain, has_few_groups
from ssel_dask.stack.target import Target
from ssel_dask.stack.weights import Prior, Weights
from ssel_dask.stages.iteration.cells import Cell
from ssel_dask.stages.iteration.records import (
    CARRIED,
    DELIVERY_LEVELS,
    CompanionImportance,
    DatasetModel,
    DatasetResult,
    JointColumns,
    Method,
)
from ssel_dask.stages.members import has_peaks, sweep_prior


@dataclass(frozen=True)
class Ensemble:
    position: int
    dataset: TrainingRows
    target: Target
    cells: Sequence[Cell]
    kind: str
    pruning: Pruning
    named: bool
    """A user's learner can set companions against their features. What is left betrays each fold's labels."""
    baseline: DatasetResult | None = None
    companions: int = 0
    shadowed: bool = False
    joint: JointColumns | None = None

    shifts: Floats | None = None
    """See `IterationDesign`."""

    def fit(self, kept_folds: Iterable[int] = ()) -> tuple[DatasetResult, dict[int, DatasetModel]]:
        """The models are by fold, and -1 is the one for new rows."""
        target, dataset, measured = self.target, self.dataset, self.target.measured
        carried = self.baseline if self.kind == "stacked" else None
        means = target.fold_means(dataset.folds)
        members, rows = [cell.member for cell in self.cells], np.arange(len(measured))
        stacking = Stacking(members, carried.estimates if carried else certain(means), target, dataset, rows)
        by_fold = stacking.weights(
            self._prior(bool(carried)),
            by_level=has_peaks(target),
            doubtful=bool(carried) and (self.named or has_few_groups(target, dataset)),
        )
        reach = stacking.reach(by_fold) if carried else None
        weights, estimates = by_fold[-1], stacking.estimates(by_fold, reach)
        methods, values = self._methods(carried, weights)
        mixes = {kind: weigh([method.score for method in methods]) for kind, weigh in SSEL_WEIGHTS.items()}
        ensembles = {
            kind: sum(map(np.multiply, mix, values), 0 * rows).clip(*target.bounds)
            for kind, mix in mixes.items()
        }
        ensembles = (ensembles if methods else dict.fromkeys(mixes, estimates.values)) | {
            "stacked": estimates.values
        }
        if self.kind != "stacked":
            weights = Weights(np.append(mixes[self.kind], 0))
            by_fold = dict.fromkeys(by_fold, weights)
            estimates = stacking.estimates(by_fold)
            methods = self._methods(None, weights)[0]
        width = dataset.features.shape[1] + self.companions + self.shadowed
        methods += [self._method(ENSEMBLE_NAMES[kind], mixed, width) for kind, mixed in ensembles.items()]

        residuals = -target.labels.errors(estimates.values)[measured]
        shares = {
            member.name: float(share) for member, share in zip(members, _average(weights), strict=False)
        }
        result = DatasetResult(
            dataset=self.position,
            measured=len(residuals),
            score=target.score(estimates.values),
            methods=methods,
            estimates=estimates,
            offsets=np.quantile(residuals, DELIVERY_LEVELS).tolist(),
            companion_importances=self._companion_importances(shares),
            feature_importances=None if self.baseline else self._feature_importances(shares),
            errors=stacking.errors(),
            joint=self.joint,
        )

        def model(fold: int) -> DatasetModel:
            stack = Stack.of(members, by_fold[fold], reach, None if fold < 0 else fold)
            reads_joint = self.joint and self.joint.values.keys() & stack.predictors.keys()
            mean = means[dataset.folds == fold][0] if fold >= 0 else target.mean()
            return DatasetModel(
                self.position,
                stack,
                None if carried else float(mean),
                np.sort(residuals) if fold < 0 else np.array(result.offsets[:1]),
                self.shadowed,
                self.joint.place if self.joint and reads_joint else None,
                None if fold < 0 or self.shifts is None else self.shifts[fold],
            )

        return result, {fold: model(fold) for fold in (-1, *kept_folds)}

    def _prior(self, carries: bool) -> Prior:
        names = [cell.member.name for cell in self.cells]
        return self.pruning.prior(names, sweep_prior(names) if carries else Prior.even(len(names)))

    def _method(self, name: str, values: Floats, columns: int) -> Method:
        return Method(name, self.target.score(values), columns, values[~self.dataset.training])

    def _methods(self, carried: DatasetResult | None, weights: Weights) -> tuple[list[Method], list[Floats]]:
        """Each member as it is listed, and its values. Those of iteration 0 share the fallback's weight."""
        training, shares = self.dataset.training, _average(weights).tolist()
        methods, values = [], []
        for method in carried.methods if carried else []:
            if method.oof is not None and method.weight:
                methods.append(
                    replace(method, name=method.name + CARRIED, weight=method.weight * shares[-1], oof=None)
                )
                values.append(np.empty(len(training)))
                values[-1][training], values[-1][~training] = method.oof, method.predictions
        for cell, share in zip(self.cells, shares, strict=False):
            values.append(cell.member.values)
            oof = values[-1][training] if share and not self.baseline else None
            listed = self._method(cell.member.name, values[-1], cell.columns)
            methods.append(replace(listed, weight=share, overfit=cell.overfit, oof=oof))
        return methods, values

    def _companion_importances(self, shares: dict[str, float]) -> list[CompanionImportance]:
        found = []
        for cell in self.cells if self.companions else []:
            if cell.importances is not None:
                # A member that reads only companions would hand them 100%, however little it counts.
                share = shares[cell.member.name] if cell.member.predictor.reads == "companions" else 1.0
                normalised = normalise_importances(cell.importances, share)[
                    -self.companions - self.shadowed :
                ]
                shadow = float(normalised[-1]) if self.shadowed else None
                found.append(CompanionImportance(cell.member.name, normalised[: self.companions], shadow))
        return found

    def _feature_importances(self, shares: dict[str, float]) -> Floats | None:
        known = {cell.member.name: cell.importances for cell in self.cells if cell.importances is not None}
        if not known:
            return None
        # Where the members that know have no weight, they still know more than nothing.
        weighed = any(shares[name] for name in known)
        total = np.sum(
            [normalise_importances(raw, shares[name] if weighed else 1) for name, raw in known.items()],
            axis=0,
        )
        return normalise_importances(total).astype(np.float32)


def _average(weights: Weights) -> Floats:
    return weights.overall if weights.bands is None else weights.bands.mean(axis=0)
