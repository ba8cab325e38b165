"""``explain`` and ``effects``: why a stored run predicts what it does."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.api.fitted import FittedRun
from ssel_dask.api.remarks import Remarks
from ssel_dask.errors import InputError, some
from ssel_dask.events import Caution, Listener, Notice, log_event
from ssel_dask.explain import Explainer, with_skill
from ssel_dask.explain.tables import CONTRIBUTION_COLUMNS, contribution_table, effect_table
from ssel_dask.options import Columns
from ssel_dask.predict.question import Question
from ssel_dask.products.destination import Destination, destination
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.tables import NewRows, Tables, read_new_rows
from ssel_dask.tables.columns.names import match_responses
from ssel_dask.threads import one_blas_thread

_STEPS, _ROWS_PER_STEP = 20, 16
_CANDIDATES_PER_CURVE = 2


def explain(
    run: FittedRun,
    table: Tables | None = None,
    *,
    responses: Columns | None = None,
    out: str | os.PathLike[str] | None = None,
    join: Any = (),
    on: Columns | None = None,
    overwrite: bool = False,
    listener: Listener = log_event,
) -> pd.DataFrame:
    """Split each prediction into a baseline and the features' Shapley contributions.

    They describe the model, not causes. A response that is no better than the mean has none.

    Parameters
    ----------
    table : DataFrame, path, or dict of dataset name to either, optional
        As for `predict`. Default: the run's own rows.
    responses : str or list of str, optional
        Names or globs. Default: all.
    out : path or fsspec URL, optional
        Also write them to this file. Only with ``overwrite`` may it be one that holds something else.
    join, on
        The new rows' own second tables, as for `chain_pipeline`.
    listener : callable
        Is told what was converted, and which responses get no explanation.

    Returns
    -------
    DataFrame
        The key, ``response``, ``feature``, ``value`` and ``contribution``. With the feature ``(baseline)``,
        a row's contributions sum to what `predict` gives without fill, or for yes/no to the probability.
    """
    file = None if out is None else explanation_file(run, out, [table, join], overwrite)
    chunks = explain_chunks(run, table, responses=responses, join=join, on=on, listener=listener)
    found = pd.concat(chunks, ignore_index=True)
    if file:
        file.write([writable(found)])
    return found


def explain_chunks(
    run: FittedRun,
    table: Tables | None,
    *,
    responses: Columns | None = None,
    join: Any = (),
    on: Columns | None = None,
    listener: Listener = log_event,
) -> Iterator[pd.DataFrame]:
    """Like `explain`, a chunk at a time, in memory that does not grow with the rows."""
    if table is None and (join or on):
        raise InputError("--join and --on are for new rows. Give their TABLE too.")
    explainer, asked = _explainer(run, responses, listener)
    inputs = run.store.inputs
    with one_blas_thread():
        size = explainer.rows_at_once(len(asked))
    chunks: Iterator[NewRows]
    if table is None:
        listener(
            Notice(f"Explaining all {inputs.rows:,} of the run's own rows. A TABLE explains just its rows.")
        )
        chunks = map(explainer.own_rows, np.split(np.arange(inputs.rows), range(size, inputs.rows, size)))
    else:
        report = Remarks(run.responses, False, listener).read
        chunks = read_new_rows(
            table, inputs.schema, measured=False, chunk_rows=size, join=join, on=on, report=report
        )
    for rows in chunks:
        with one_blas_thread():
            found = contribution_table(explainer, inputs.schema, rows, asked)
        yield found


@one_blas_thread()
def effects(
    run: FittedRun, responses: Columns | None = None, *, features: int = 10, listener: Listener = log_event
) -> pd.DataFrame:
    """How the prediction moves with each leading feature: its accumulated local effect.

    The curves describe the model, not causes. A response that is no better than the mean has none.

    Parameters
    ----------
    responses : str or list of str, optional
        Names or globs. Default: all.
    features : int
        The most curves for each response.
    listener : callable
        Is told which responses get no curves.

    Returns
    -------
    DataFrame
        ``response``, ``feature``, ``value`` and ``effect``, the feature that matters most first. An effect
        is in the response's units, and averages 0 over the training rows.
    """
    if not isinstance(features, int | np.integer) or features < 1:
        raise InputError(f"features is the number of curves for each response, not {features!r}.")
    explainer, asked = _explainer(run, responses, listener)
    wanted = {response: explainer.leading(response, _CANDIDATES_PER_CURVE * features) for response in asked}
    curves = explainer.curves(wanted, _STEPS, _ROWS_PER_STEP)
    return effect_table(run.store.inputs.schema, {r: own[:features] for r, own in curves.items()})


def explanation_file(
    run: FittedRun, out: str | os.PathLike[str], inputs: list[Any], overwrite: bool
) -> Destination:
    def is_ours(names: list[str]) -> bool:
        return tuple(names[-len(CONTRIBUTION_COLUMNS) :]) == CONTRIBUTION_COLUMNS

    return destination(out, run=run.store.folder, inputs=inputs, is_ours=is_ours, overwrite=overwrite)


def writable(table: pd.DataFrame) -> pd.DataFrame:
    """A file's column has one type, so numbers that stand among categories become text."""
    return table.astype({"value": "string"}) if table["value"].dtype == object else table


def _explainer(run: FittedRun, responses: Columns | None, listener: Listener) -> tuple[Explainer, list[int]]:
    """With the responses that were asked for and have skill."""
    replay, names = run.replay(Question()), run.responses
    places = {name: place for place, name in enumerate(names)}
    asked = [places[name] for name in match_responses(responses, names, "--responses") or names]
    skilled = with_skill(verdict_table(run.store))
    if left_out := [names[response] for response in asked if not skilled[response]]:
        listener(Caution(f"No better than the mean, and so not explained: {some(left_out)}."))
    return Explainer(run.store, replay), [response for response in asked if skilled[response]]
