"""Outer cross-validation: the whole fit, stitch included, scored on rows that it never saw."""

import os
import tempfile
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssel_dask.api.pipeline import read_samples
from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import InputError, some
from ssel_dask.events import Listener, Notice, log_event
from ssel_dask.execution.cluster import connect
from ssel_dask.fit import lifecycle
from ssel_dask.fit.request import prepare
from ssel_dask.labels import Labels
from ssel_dask.options import Columns
from ssel_dask.options.checks import check_probability, split_options
from ssel_dask.predict.question import DEFAULT_LEVEL, Question
from ssel_dask.predict.replay import Replay
from ssel_dask.products.destination import destination
from ssel_dask.stack.comparison import compare
from ssel_dask.stack.distribution import LEVELS, Distribution
from ssel_dask.stack.scores import score
from ssel_dask.store import Folder, Store, folder_at
from ssel_dask.store.folders import STORE
from ssel_dask.store.recovery import EVALUATION_FILES
from ssel_dask.tables import NewRows, Samples, Tables, assign_folds, subset
from ssel_dask.threads import one_blas_thread

if TYPE_CHECKING:
    from distributed import Client

SCORES, VERDICTS = EVALUATION_FILES

_FIGURES = 4
_SCORE_COLUMNS = ("response", "model", "n", "rmse", "rrmse", "r2", "coverage", "interval_score", "crps")
_FIRST_COLUMNS = (("response", "model"), ("response", "better_than_mean"))
_FOLD_RUNS = "evaluation-folds"
_QUESTIONS = {
    "better_than_mean": ("chain", "mean"),
    "helped_by_chain": ("chain", "independent"),
    "helped_by_fill": ("fill", "chain"),
}
_ANSWERS = {"better": "yes", "worse": "no, worse", "no clear difference": "no"}


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found."""

    scores: pd.DataFrame
    """``response, model, n, rmse, rrmse, r2, coverage, interval_score, crps``, over all held-out rows."""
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
    samples = read_samples(table, chosen, listener, outer_folds)
    whole = prepare(samples, chosen)
    chosen = replace(chosen, fill=whole.settings.fill)
    outer = assign_folds(outer_folds, samples, chosen.seed + 1)
    samples = _rows(samples, samples.training)
    folds = int(outer.max()) + 1
    held_out: dict[str, Floats] = {}
    reported = np.full((folds, len(samples.responses)), np.nan)
    with ExitStack() as stack:
        folder = _results_folder(
            out if out is not None else stack.enter_context(tempfile.TemporaryDirectory())
        )
        guard = partial(destination, run=folder, inputs=[table, options.get("join")], overwrite=overwrite)
        scores, verdicts = (
            guard(f"{folder.location}/{name}", is_ours=lambda columns: tuple(columns[:2]) in _FIRST_COLUMNS)
            for name in (SCORES, VERDICTS)
        )
        cluster = stack.enter_context(connect(client, cluster_options, listener, whole.seconds * folds))
        for fold in range(folds):
            listener(Notice(f"Outer fold {fold + 1} of {folds}"))
            request = prepare(_rows(samples, outer != fold), chosen)
            place = folder_at(f"{folder.location}/{_FOLD_RUNS}/{request.run_id}")
            store = lifecycle.fit(request, place, lambda _: nullcontext(cluster), listener)
            for response, iteration in store.stitch().items():
                reported[fold, response] = store.iteration(iteration).outcomes[response].rmse
            trust = request.inputs.estimators is not None
            for model, figures in _predict(store, _rows(samples, outer == fold), level, trust).items():
                if model not in held_out:
                    held_out[model] = np.full((_FIGURES, *samples.labels.T.shape), np.nan)
                held_out[model][:, :, outer == fold] = figures
        evaluation = Evaluation(_scores(samples, held_out, level), _verdicts(samples, held_out, reported))
        scores.write([evaluation.scores])
        verdicts.write([evaluation.verdicts])
        folder.remove(_FOLD_RUNS)
    return evaluation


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
def _predict(store: Store, test: Samples, level: float, trust: bool) -> dict[str, Floats]:
    """For each model, its `_figures` by response and row."""
    chain, responses = Replay(store, trust), range(len(test.responses))
    asked = {"independent": (Replay(store, trust, 0), Question(level)), "chain": (chain, Question(level))}
    if store.settings.fill:
        asked["fill"] = chain, Question(level, fill=True, hide_each=True)
    figures = {model: np.empty((_FIGURES, *test.labels.T.shape)) for model in ("mean", *asked)}
    for start in range(0, len(test.keys), chain.chunk_rows):
        rows = np.arange(start, min(start + chain.chunk_rows, len(test.keys)))
        new = _new_rows(store, test, rows)
        for response in responses:
            guess = _guess(store.inputs.target(response).values, len(rows))
            figures["mean"][:, response, rows] = _figures(*guess, test.labels[rows, response], level)
        for model, (replay, question) in asked.items():
            forecast = replay.forecast(new, question)
            for response in responses:
                found = forecast.prediction(response)
                figures[model][:, response, rows] = _figures(
                    found.values, found.distribution, test.labels[rows, response], level
                )
    return figures


def _guess(values: Floats, rows: int) -> tuple[Floats, Distribution]:
    """The training labels' own mean and distribution, for every row."""
    values = values[~np.isnan(values)] if not np.isnan(values).all() else values[:1]
    return np.full(rows, values.mean()), Distribution(np.tile(np.quantile(values, LEVELS), (rows, 1)))


def _figures(values: Floats, distribution: Distribution, labels: Labels, level: float) -> Floats:
    """The value, the interval's ends, and the CRPS."""
    lower, upper = distribution.quantile([(1 - level) / 2, (1 + level) / 2]).T
    # What the distribution says beyond a limit is not an error.
    seen = Distribution(
        np.where(labels.censored[:, None], _beyond_as_limit(distribution, labels), distribution.quantiles)
    )
    return np.array([values, lower, upper, seen.crps(labels.stated)])


def _beyond_as_limit(distribution: Distribution, labels: Labels) -> Floats:
    return labels.stated[:, None] + labels[:, None].errors(distribution.quantiles)


def _new_rows(store: Store, test: Samples, rows: Ints) -> NewRows:
    chunk = subset(test, rows, np.zeros(len(rows), dtype=bool))
    pairs = zip(chunk.datasets, store.inputs.schema.encodings, strict=True)
    features = [(dataset.rows, encoding.transform(dataset.features)) for dataset, encoding in pairs]
    return NewRows(chunk.keys, features, chunk.labels)


def _scores(samples: Samples, held_out: dict[str, Floats], level: float) -> pd.DataFrame:
    rows = []
    for response, name in enumerate(samples.responses):
        guessed = held_out["mean"][0, response]
        scored = samples.labels[:, response].measured & ~np.isnan(held_out["chain"][0, response] + guessed)
        labels = samples.labels[scored, response]
        for model, figures in held_out.items():
            row: list[Any] = [name, model, len(labels)]
            if len(labels):
                values, lower, upper, crps = figures[:, response, scored]
                found = score(labels, values)
                relative = compare(labels.errors(values), labels.errors(guessed[scored]), None).ratio
                missed = (lower - labels.upper).clip(0) + (labels.lower - upper).clip(0)
                interval_score = np.mean(upper - lower + 2 / (1 - level) * missed)
                coverage = labels.reached(lower, upper).mean()
                row += [found.rmse, relative, found.r2, coverage, interval_score, crps.mean()]
            rows.append(dict(zip(_SCORE_COLUMNS, row, strict=False)))
    return pd.DataFrame(rows, columns=list(_SCORE_COLUMNS))


def _verdicts(samples: Samples, held_out: dict[str, Floats], reported: Floats) -> pd.DataFrame:
    reported_rmse = np.sqrt(pd.DataFrame(reported**2).mean())
    rows = []
    for response, name in enumerate(samples.responses):
        row: dict[str, Any] = {"response": name}
        for question, models in _QUESTIONS.items():
            if models[0] in held_out:
                ours, theirs = (
                    samples.labels[:, response].errors(held_out[model][0, response]) for model in models
                )
                found = compare(ours, theirs, samples.groups)
                answer = "not scored" if np.isnan(found.ratio) else _ANSWERS[found.verdict]
                row |= {question: answer, "{}_over_{}".format(*models): found.ratio}
        rows.append(row | {"reported_rmse": reported_rmse[response]})
    return pd.DataFrame(rows)
