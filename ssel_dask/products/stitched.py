"""The long products, in which each response's rows come from its best iteration."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints
from ssel_dask.frames import Columns, Part, frame, part_length
from ssel_dask.products.associations import column_importances
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.scores import Overfit
from ssel_dask.stages.iteration.records import DELIVERY_LEVELS, DatasetResult, Result
from ssel_dask.store import Store
from ssel_dask.store.inputs import Inputs, View

_ROWS_PER_BATCH = 200_000
_MOST_FEATURES = 20
_FLAGS = ((0.95, "catastrophic"), (0.60, "high_optimism"), (-np.inf, "reliable"))


@dataclass(frozen=True)
class Stitched:
    """One response, as the stitch chose it."""

    store: Store
    inputs: Inputs
    response: int
    name: str
    iteration: int
    result: Result
    baseline: Result

    @property
    def view(self) -> View:
        """What its results line up with."""
        return self.inputs.view(self.response)

    def keys(self, rows: Ints) -> np.ndarray:
        return self.inputs.keys[self.view.rows[rows]]


def stitched_responses(store: Store, responses: Iterable[int] | None = None) -> Iterator[Stitched]:
    stitch, inputs = store.stitch(), store.inputs
    for response in stitch if responses is None else responses:
        iteration = stitch[response]
        baseline = store.iteration(0).result(response, Result)
        result = store.iteration(iteration).result(response, Result) if iteration else baseline
        yield Stitched(store, inputs, response, inputs.responses[response], iteration, result, baseline)


def _deliveries(chosen: Stitched) -> Iterator[Part]:
    view, fits = chosen.view, chosen.result.datasets
    ranks = first_available(
        len(view.rows), ((view.datasets[f.dataset].rows, np.array(i)) for i, f in enumerate(fits))
    )
    rows = np.flatnonzero(~chosen.inputs.training[view.rows] & ~np.isnan(ranks))
    ranks = ranks[rows].astype(int)
    r2 = np.array([fit.score.r2 for fit in fits])[ranks]
    datasets = np.array([view.datasets[fit.dataset].name for fit in fits], dtype=object)[ranks]
    for level in DELIVERY_LEVELS:
        values = chosen.result.deliveries(view.datasets, len(view.rows), view.target.bounds, level)
        yield chosen.keys(rows), chosen.name, level, values[rows], r2, datasets


def _metrics(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.result.datasets:
        dataset = chosen.inputs.schema.datasets[fit.dataset]
        for method in fit.methods:
            scores = method.score.rmse, method.score.mae, method.score.r2
            yield (
                method.name,
                f"{chosen.name}_{dataset}",
                dataset,
                chosen.name,
                *scores,
                fit.measured,
                method.columns,
            )


def _weights(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.result.datasets:
        dataset = chosen.inputs.schema.datasets[fit.dataset]
        yield from ((chosen.name, dataset, m.name, m.weight) for m in fit.methods if m.weight is not None)


def _predictions(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.result.datasets:
        own = chosen.view.datasets[fit.dataset]
        keys = chosen.keys(own.rows[~own.training])
        for method in fit.methods:
            yield keys, method.predictions, method.name, own.name, chosen.name, f"{chosen.name}_{own.name}"


def _residuals(chosen: Stitched) -> Iterator[Part]:
    target = chosen.inputs.target(chosen.response)
    for fit in chosen.result.datasets:
        own = chosen.view.datasets[fit.dataset]
        measured = target.measured[own.rows]
        rows, oof = own.rows[measured], fit.estimates.values[measured]
        observed = target.labels[rows].nearest(oof)
        position = chosen.inputs.datasets[fit.dataset].training_numbers[own.positions[measured]]
        yield (
            chosen.name,
            own.name,
            position,
            chosen.keys(rows),
            observed,
            oof,
            observed - oof,
        )


def _quantiles(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.result.datasets:
        yield chosen.name, chosen.inputs.schema.datasets[fit.dataset], fit.measured, *fit.offsets


def _overfit(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.result.datasets:
        for method in fit.methods:
            if found := method.overfit:
                rmse, rmse_sd = _mean_and_deviation(found.fold_rmse)
                relative, flag = optimism(found)
                yield (
                    *(method.name, chosen.name, chosen.inputs.schema.datasets[fit.dataset]),
                    *(fit.measured, len(found.fold_rmse), found.in_sample.rmse),
                    *(rmse, rmse_sd, found.fold_rmse.min(), found.fold_rmse.max()),
                    *(rmse - found.in_sample.rmse, relative),
                    *(found.in_sample.r2, *_mean_and_deviation(found.fold_r2)),
                    flag,
                )


def optimism(found: Overfit) -> tuple[float, str]:
    """The share by which the training error is below the held-out one, and ssel's flag for that."""
    errors = found.fold_rmse[~np.isnan(found.fold_rmse)]
    held_out = float(errors.sum()) / max(len(errors), 1)
    relative = (held_out - found.in_sample.rmse) / held_out if held_out else np.nan
    return relative, next((flag for start, flag in _FLAGS if relative >= start), "unclassified")


def _mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    return values.mean() if len(values) else np.nan, values.std(ddof=1) if len(values) > 1 else np.nan


def _feature_importance(chosen: Stitched) -> Iterator[Part]:
    for fit in chosen.baseline.datasets:
        yield chosen.name, chosen.inputs.schema.datasets[fit.dataset], *main_features(chosen, fit)


def main_features(chosen: Stitched, fit: DatasetResult) -> tuple[np.ndarray, Floats, str]:
    """Of a fit at iteration 0: names, percentages, and what those are based on."""
    names, codes = chosen.inputs.feature_sources[fit.dataset]
    importances, basis = column_importances(chosen.store, chosen.response, fit.dataset)
    shares = np.bincount(codes, importances).round(4)
    top = np.argsort(-shares, kind="stable")[:_MOST_FEATURES]
    return names[top], shares[top], basis


def _typed(kind: type, names: str) -> Columns:
    return [(name, kind) for name in names.split()]


LONG_PRODUCTS: dict[str, tuple[Callable[[Stitched], Iterator[Part]], Columns]] = {
    "Yo": (_deliveries, [(KEY, str), ("response", str), *_typed(float, "p value r2"), ("dataset", str)]),
    "metrics": (
        _metrics,
        [*_typed(str, "method set dataset response"), *_typed(float, "rmse mae r2"), *_typed(int, "n p")],
    ),
    "weights": (_weights, [*_typed(str, "response dataset method"), ("weight", float)]),
    "response_long": (
        _predictions,
        [(KEY, str), ("value", float), *_typed(str, "method dataset response set")],
    ),
    "residuals_oof": (
        _residuals,
        [
            *_typed(str, "response dataset"),
            ("rowIndex", int),
            (KEY, str),
            *_typed(float, "y_obs y_hat_oof residual"),
        ],
    ),
    "prediction_quantiles": (
        _quantiles,
        [*_typed(str, "response dataset"), ("n", int), *_typed(float, "q_50 q_90 q_95")],
    ),
    "overfit": (
        _overfit,
        [
            *_typed(str, "method response dataset"),
            *_typed(int, "n_train k_folds"),
            *_typed(
                float, "rmse_in rmse_cv_mean rmse_cv_sd rmse_cv_min rmse_cv_max optimism_rmse rel_optimism"
            ),
            *_typed(float, "r2_in r2_cv_mean r2_cv_sd"),
            ("flag", str),
        ],
    ),
    "feature_importance": (
        _feature_importance,
        [*_typed(str, "response dataset feature"), ("importance", float), ("basis", str)],
    ),
}


def long_batches(
    store: Store, products: Iterable[str], responses: Iterable[int] | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Several products in one pass over the results, in frames of bounded size. Each gets at least one."""
    waiting: dict[str, list[Part]] = {product: [] for product in products}
    rows = dict.fromkeys(waiting, 0)

    def flush(product: str) -> tuple[str, pd.DataFrame]:
        parts, waiting[product], rows[product] = waiting[product], [], 0
        return product, with_key(store.inputs.schema, frame(LONG_PRODUCTS[product][1], parts))

    for chosen in stitched_responses(store, responses):
        for product in rows:
            for part in LONG_PRODUCTS[product][0](chosen):
                waiting[product].append(part)
                rows[product] += part_length(part)
            if rows[product] >= _ROWS_PER_BATCH:
                yield flush(product)
    yield from map(flush, rows)
