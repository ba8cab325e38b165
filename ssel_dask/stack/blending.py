"""From one dataset's fitted members to its ensemble."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats
from ssel_dask.chain.gates import normalise_importances
from ssel_dask.stack.cell import Cell
from ssel_dask.stack.inputs import Target, TrainingView
from ssel_dask.stack.intervals import DEFAULT_LEVEL, ensemble_doubts, fit_spread
from ssel_dask.stack.records import (
    CARRIED,
    DELIVERY_LEVELS,
    Blend,
    CompanionImportance,
    DatasetModel,
    DatasetResult,
    Method,
    mix,
)
from ssel_dask.stack.scores import out_of_fold_mean, score
from ssel_dask.stack.sharing import sweep_weights
from ssel_dask.stack.stacking import stack_weights
from ssel_dask.stack.unfamiliar import Reliance
from ssel_dask.stack.weights import ENSEMBLE_NAMES, inverse_rmse_weights, r2_weights


def blend_members(
    dataset: int,
    view: TrainingView,
    target: Target,
    cells: Sequence[Cell],
    ensemble: str,
    *,
    baseline: DatasetResult | None,
    companions: int,
    shadowed: bool,
    named: bool = False,
) -> tuple[DatasetResult, DatasetModel]:
    """Weigh ``cells`` on the measured rows, and calibrate the outcome. A stack carries ``baseline`` too."""
    carry = baseline if ensemble == "stacked" else None
    labels = target.labels[view.rows]
    measured = ~np.isnan(labels)
    y = labels[measured]
    carried = [method for method in (carry.methods if carry else []) if method.oof is not None]
    columns = [*(_on_all_rows(method, view) for method in carried), *(cell.values for cell in cells)]
    members = np.array(columns).reshape(len(columns), len(labels)).T
    methods = [replace(method, name=method.name + CARRIED, oof=None) for method in carried] + [
        Method(c.name, score(y, c.values[measured]), c.columns, c.values[~view.training], overfit=c.overfit)
        for c in cells
    ]

    mean = out_of_fold_mean(labels, view.folds)
    groups = None if view.groups is None else view.groups[measured]
    if carry:
        own = members[measured, len(carried) :]
        added = sweep_weights(carry.values[measured], own, y, groups, named) if cells else np.empty(0)
        kept = max(1 - added.sum(), 0) * np.array([method.weight for method in carried], dtype=float)
        stacked = np.concatenate([kept, added])
    else:
        candidates = np.column_stack([members, mean.clip(*target.bounds)])[measured]
        stacked = stack_weights(candidates, y, groups)[:-1]
    scores = [method.score for method in methods]
    weighings = {
        "r2": r2_weights(scores) if scores else stacked,
        "rmse": inverse_rmse_weights(scores) if scores else stacked,
        "stacked": stacked,
    }
    mixes = {kind: mix(members, weights, mean, target.bounds) for kind, weights in weighings.items()}
    weights, values = weighings[ensemble], mixes[ensemble]

    residuals = y - values[measured]
    usual = float(values[measured].min()), float(values[measured].max())
    doubts = ensemble_doubts(members, weights, values, view.novelty, usual)
    shares = {method.name: float(w) for method, w in zip(methods, weights, strict=True) if w > 0}
    importances = baseline.feature_importances if baseline else _feature_importances(cells, shares)
    blend = Blend(
        weights=shares,
        mean=float(y.mean()),
        usual=usual,
        residuals=np.sort(residuals),
        spread=fit_spread(residuals, doubts[measured]),
        reliance=Reliance.of(view.features[measured], values[measured], importances),
    )

    listed = [
        replace(method, weight=float(weight), oof=column[view.training] if weight and not baseline else None)
        for method, weight, column in zip(methods, weights, columns, strict=True)
    ]
    width = view.features.shape[1] + companions + shadowed
    listed += [
        Method(ENSEMBLE_NAMES[kind], score(y, mixed[measured]), width, mixed[~view.training])
        for kind, mixed in mixes.items()
    ]
    result = DatasetResult(
        dataset=dataset,
        measured=len(y),
        score=score(y, values[measured]),
        methods=listed,
        values=values,
        half_widths=blend.half_widths(doubts, view, DEFAULT_LEVEL),
        offsets=np.quantile(residuals, DELIVERY_LEVELS).tolist(),
        companion_importances=[
            _companion_importance(cell, blend.weights.get(cell.name, 0), companions, shadowed)
            for cell in (cells if companions else [])
        ],
        feature_importances=None if baseline else importances,
    )
    predictors = {cell.name: cell.predictor for cell in cells if cell.name in blend.weights}
    return result, DatasetModel(dataset, blend, predictors, shadowed)


def _on_all_rows(method: Method, view: TrainingView) -> Floats:
    values = np.empty(len(view.rows))
    values[view.training], values[~view.training] = method.oof, method.predictions
    return values


def _companion_importance(cell: Cell, weight: float, companions: int, shadowed: bool) -> CompanionImportance:
    assert cell.importances is not None
    # A member that reads only companions would hand them 100% between them, however little it counts.
    share = weight if cell.predictor.reads == "companions" else 1.0
    normalised = normalise_importances(cell.importances, share)[-companions - shadowed :]
    return CompanionImportance(
        cell.name, normalised[:companions], float(normalised[-1]) if shadowed else None
    )


def _feature_importances(cells: Sequence[Cell], weights: dict[str, float]) -> Floats | None:
    known = {c.name: c.importances for c in cells if c.importances is not None and c.name in weights}
    if not known:
        return None
    total = np.sum([normalise_importances(raw, weights[name]) for name, raw in known.items()], axis=0)
    return normalise_importances(total).astype(np.float32)
