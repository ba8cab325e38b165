"""Outer cross-validation: the whole fit, stitch included, scored on rows that it never saw."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.api.pipeline import read_samples
from ssel_dask.api.reading import reading_on
from ssel_dask.arrays import Floats, Ints, Mask, positions
from ssel_dask.errors import InputError, some
from ssel_dask.events import Listener, Notice, log_event
from ssel_dask.execution.cluster import Demand
from ssel_dask.execution.on_demand import OnDemand
from ssel_dask.fit import lifecycle
from ssel_dask.fit.request import prepare
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.options import Columns
from ssel_dask.options.checks import check_probability, split_options
from ssel_dask.predict.question import DEFAULT_LEVEL, Question
from ssel_dask.predict.replay import Replay
from ssel_dask.products.destination import destination
from ssel_dask.stack.comparison import compare
from ssel_dask.stack.distribution import LEVELS, AnyDistribution, Distribution, LevelDistribution
from ssel_dask.stack.family import Family, Ordinal, family_of
from ssel_dask.stack.precision import precisions
from ssel_dask.stack.scores import score
from ssel_dask.store import Folder, Store, folder_at
from ssel_dask.store.folders import STORE
from ssel_dask.store.recovery import EVALUATION_FILES
from ssel_dask.tables import NewRows, Samples, Schema, Tables, assign_folds, subset
from ssel_dask.threads import one_blas_thread

if TYPE_CHECKING:
    from distributed import Client

SCORES, VERDICTS = EVALUATION_FILES

_SCORE_COLUMNS = ("response", "model", "n", "rmse", "rrmse", "r2", "coverage", "interval_score", "crps")
_LEVEL_COLUMNS = ("auc", "log_loss")
_FIRST_COLUMNS = (("response", "model"), ("response", "better_than_mean"))
_FOLD_RUNS = "evaluation-folds"
_QUESTIONS = {
    "better_than_mean": ("chain", "mean"),
    "helped_by_chain": ("chain", "independent"),
    "helped_by_fill": ("fill", "chain"),
}
_ANSWERS = {"better": "yes", "worse": "no, worse", "no clear difference": "no"}


class _Figures(NamedTuple):
    """What one model says of each held-out label."""

    values: Floats
    lower: Floats
    upper: Floats
    crps: Floats
    log_loss: Floats


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found."""

    scores: pd.DataFrame
    """``response, model, n, rmse, rrmse, r2, coverage, interval_score, crps``, over all held-out rows.

    If a response has levels, ``auc`` and ``log_loss`` follow.
    """
    verdicts: pd.DataFrame
    """A row for each response. "yes" needs a gain beyond the noise of the comparison."""

    def _repr_html_(self) -> str:
        return self.verdicts.to_html(index=False, max_rows=30, float_format="{:.3f}".format)


def evaluate(
    table: Tables,
    responses: Columns,
    out: str | os.PathLike[str] | None = None,
    *,
    outer_folds: Any = 5,
    level: float = DEFAULT_LEVEL,
    overwrite: bool = False,
    client: "Client | None" = None,
    listener: Listener = log_event,
    **options: Any,
) -> Evaluation:
    """Measure the error on new samples, by repeating the whole fit inside outer folds.

    Parameters
    ----------
    table, responses, client, listener, **options
        As for `chain_pipeline`.
    out : path or fsspec URL, optional
        Where the tables are written. The same call after a crash keeps the finished fits there.
    outer_folds : int, column name or scikit-learn splitter
        They keep each ``group`` whole.
    level : float
        The level of the intervals whose coverage is measured.
    overwrite : bool
        Replace files of the tables' names that no evaluation wrote.

    Returns
    -------
    Evaluation
    """
    chosen, cluster_options = split_options({"responses": responses, **options})
    check_probability("level", level)
    with ExitStack() as stack:
        workers = stack.enter_context(OnDemand(client, cluster_options, listener))
        with reading_on(workers, table) as tables:
            samples = read_samples(tables, chosen, listener, outer_folds)
        whole = prepare(samples, chosen)
        outer = assign_folds(outer_folds, samples, chosen.seed + 1)
        folder = _results_folder(
            out if out is not None else stack.enter_context(tempfile.TemporaryDirectory())
        )
        guard = partial(destination, run=folder, inputs=[table, options.get("join")], overwrite=overwrite)
        scores, verdicts = (
            guard(f"{folder.location}/{name}", is_ours=lambda columns: tuple(columns[:2]) in _FIRST_COLUMNS)
            for name in (SCORES, VERDICTS)
        )
        cluster = stack.enter_context(workers.connect(Demand(whole.seconds * (int(outer.max()) + 1))))

        def fit(training: Samples) -> Store:
            request = prepare(training, replace(chosen, fill=whole.settings.fill))
            place = folder_at(f"{folder.location}/{_FOLD_RUNS}/{request.run_id}")
            return lifecycle.fit(request, place, lambda _: nullcontext(cluster), listener)

        samples = _rows(samples, samples.training)
        held_out, reported = _cross_validate(samples, outer, fit, level, listener)
        schema, count = whole.inputs.schema, len(samples.responses)
        results = [_Results.of(samples, schema, response, held_out) for response in range(count)]
        evaluation = Evaluation(_scores(results, level), _verdicts(results, reported))
        scores.write([evaluation.scores])
        verdicts.write([evaluation.verdicts])
        folder.remove(_FOLD_RUNS)
    return evaluation


def _cross_validate(
    samples: Samples, outer: Ints, fit: Callable[[Samples], Store], level: float, listener: Listener
) -> tuple[dict[str, Floats], Floats]:
    """Each model's `_Figures` for every label, and (folds, responses): the errors that the fits reported."""
    folds, records = int(outer.max()) + 1, samples.records
    held_out: dict[str, Floats] = defaultdict(lambda: np.full((len(_Figures._fields), len(records)), np.nan))
    reported = np.full((folds, len(samples.responses)), np.nan)
    for fold in range(folds):
        listener(Notice(f"Outer fold {fold + 1} of {folds}"))
        store = fit(_rows(samples, outer != fold))
        for response, iteration in store.stitch().items():
            reported[fold, response] = store.iteration(iteration).outcomes[response].rmse
        for model, figures in _predict(store, _rows(samples, outer == fold), level).items():
            held_out[model][:, outer[records.rows] == fold] = figures
    return held_out, reported


def _results_folder(out: str | os.PathLike[str]) -> Folder:
    folder = folder_at(out)
    names = {name for name in folder.names() if not name.startswith(".")}
    if names and not names & {STORE, VERDICTS, _FOLD_RUNS}:
        raise InputError(
            f"{folder.location} holds other files: {some(sorted(names), 3)}. "
            "Give --out a new or empty folder, or a run's."
        )
    return folder


def _rows(samples: Samples, keep: Mask) -> Samples:
    return subset(samples, np.flatnonzero(keep), np.ones(keep.sum(), dtype=bool))


@one_blas_thread()
def _predict(store: Store, test: Samples, level: float) -> dict[str, Floats]:
    """For each model, the `_Figures` of every label in ``test.records``."""
    trust = store.inputs.manifest.estimators is not None  # They are the caller's own.
    chain, records = Replay(store, trust), test.records
    asked = {"independent": (Replay(store, trust, 0), Question(level)), "chain": (chain, Question(level))}
    if store.settings.fill:
        asked["fill"] = chain, Question(level, fill=True, hide_each=True)
    figures = {model: np.full((len(_Figures._fields), len(records)), np.nan) for model in ("mean", *asked)}
    for response in np.flatnonzero(records.counts).tolist():
        labels = records.column(response)[1]
        figures["mean"][:, records.span(response)] = _figures(
            *_guess(store, response, len(labels)), labels, level
        )
    for rows, responses in _batches(records, chain.chunk_rows, store.inputs.is_large):
        new = _new_rows(store, test, rows)
        for model, (replay, question) in asked.items():
            forecast = replay.forecast(new, replace(question, responses=responses))
            for response in responses:
                places = positions(records.column(response)[0], rows)
                own, places = records.starts[response] + np.flatnonzero(places >= 0), places[places >= 0]
                found = forecast.prediction(response)
                figures[model][:, own] = _figures(
                    found.values[places], found.distribution[places], records.labels[own], level
                )
    return figures


def _batches(records: LabelRecords, size: int, is_large: bool) -> Iterator[tuple[Ints, tuple[int, ...]]]:
    """Rows, and the responses to predict on them. In a large table each has only its measured rows."""
    responses = tuple(np.flatnonzero(records.counts).tolist())
    for together in [(each,) for each in responses] if is_large else [responses]:
        rows = np.unique(np.concatenate([records.column(each)[0] for each in together]))
        for start in range(0, len(rows), size):
            yield rows[start : start + size], together


def _guess(store: Store, response: int, rows: int) -> tuple[Floats, AnyDistribution]:
    """The training labels' own mean and distribution, for every row."""
    target, family = store.inputs.target(response), family_of(store.inputs.schema, response)
    if isinstance(family, Ordinal):
        rates = family.from_counts(target.labels[target.measured], rows)
        return rates.mean(), rates
    if not target.measured.any():
        return np.full(rows, np.nan), Distribution(np.full((rows, len(LEVELS)), np.nan))
    quantiles = np.quantile(target.values[target.measured], LEVELS)
    return np.full(rows, target.mean()), Distribution(np.tile(quantiles, (rows, 1)))


def _figures(values: Floats, distribution: AnyDistribution, labels: Labels, level: float) -> _Figures:
    lower, upper = distribution.quantile([(1 - level) / 2, (1 + level) / 2]).T
    if isinstance(distribution, LevelDistribution):
        return _Figures(
            values, lower, upper, distribution.crps(labels.stated), distribution.log_losses(labels)
        )
    # What the distribution says beyond a limit is not an error.
    seen = Distribution(labels.stated[:, None] + labels[:, None].errors(distribution.quantiles))
    return _Figures(values, lower, upper, seen.crps(labels.stated), np.full(len(values), np.nan))


def _new_rows(store: Store, test: Samples, rows: Ints) -> NewRows:
    chunk = subset(test, rows, np.zeros(len(rows), dtype=bool))
    pairs = zip(chunk.datasets, store.inputs.schema.encodings, strict=True)
    features = [
        (dataset.rows, encoding.transform(dataset.features, dataset.descriptions))
        for dataset, encoding in pairs
    ]
    return NewRows(chunk.keys, features, chunk.records.dense())


@dataclass(frozen=True)
class _Results:
    """One response, on the held-out rows that have a label and a prediction."""

    name: str
    family: Family
    labels: Labels
    groups: Ints | None
    weights: Floats
    models: dict[str, _Figures]

    @classmethod
    def of(cls, samples: Samples, schema: Schema, response: int, held_out: dict[str, Floats]) -> "_Results":
        (rows, labels), span = samples.records.column(response), samples.records.span(response)
        scored = ~np.isnan(held_out["chain"][0, span] + held_out["mean"][0, span])
        rows, labels = rows[scored], labels[scored]
        models = {model: _Figures(*figures[:, span][:, scored]) for model, figures in held_out.items()}
        weights = np.ones(len(rows)) if samples.weights is None else samples.weights[rows]
        if labels.variance is not None:
            precision = precisions(labels.stated, labels.variance, labels.errors(models["chain"].values))
            weights = weights if precision is None else weights * precision
        groups = None if samples.groups is None else samples.groups[rows]
        return cls(samples.responses[response], family_of(schema, response), labels, groups, weights, models)

    def errors(self, model: str) -> Floats:
        return self.labels.errors(self.models[model].values) * np.sqrt(self.weights)

    def compare(self, ours: str, theirs: str) -> tuple[float, str]:
        """The ratio of their errors, and whether ours is better. Levels are judged by log loss."""
        found = judged = compare(self.errors(ours), self.errors(theirs), self.groups)
        if isinstance(self.family, Ordinal):
            roots = [np.sqrt(self.models[model].log_loss * self.weights) for model in (ours, theirs)]
            judged = compare(roots[0], roots[1], self.groups)
        return found.ratio, "not scored" if np.isnan(found.ratio) else _ANSWERS[judged.verdict]

    def scores(self, model: str, level: float) -> dict[str, float]:
        if not self.weights.any():
            return {}
        labels, (values, lower, upper, crps, log_loss) = self.labels, self.models[model]
        missed = (lower - labels.upper).clip(0) + (labels.lower - upper).clip(0)
        by_row = {
            "coverage": labels.reached(lower, upper),
            "interval_score": upper - lower + 2 / (1 - level) * missed,
            "crps": crps,
            "log_loss": log_loss,
        }
        found = score(labels, values, self.weights)
        return {
            "rmse": found.rmse,
            "rrmse": self.compare(model, "mean")[0],
            "r2": found.r2,
            **{name: float(np.average(each, weights=self.weights)) for name, each in by_row.items()},
            "auc": self.family.auc(values, labels) if isinstance(self.family, Ordinal) else np.nan,
        }


def _scores(results: list[_Results], level: float) -> pd.DataFrame:
    rows = [
        {"response": each.name, "model": model, "n": len(each.labels), **each.scores(model, level)}
        for each in results
        for model in each.models
    ]
    has_levels = any(isinstance(each.family, Ordinal) for each in results)
    return pd.DataFrame(rows, columns=[*_SCORE_COLUMNS, *(_LEVEL_COLUMNS if has_levels else ())])


def _verdicts(results: list[_Results], reported: Floats) -> pd.DataFrame:
    rows = []
    for each, reported_rmse in zip(results, np.sqrt(pd.DataFrame(reported**2).mean()), strict=True):
        row: dict[str, Any] = {"response": each.name}
        for question, (ours, theirs) in _QUESTIONS.items():
            if ours in each.models:
                ratio, answer = each.compare(ours, theirs)
                row |= {question: answer, f"{ours}_over_{theirs}": ratio}
        rows.append(row | {"reported_rmse": reported_rmse})
    return pd.DataFrame(rows)
