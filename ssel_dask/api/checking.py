"""``check``: a stored run against newly measured rows."""

import os
from functools import partial
from typing import Any

import pandas as pd

from ssel_dask.api.fitted import FittedRun
from ssel_dask.decisions import suspects
from ssel_dask.decisions.check import COLUMNS, FAILS, NewScores, check_table, conclusion
from ssel_dask.errors import InputError, some
from ssel_dask.events import Caution, Listener, Notice, log_event
from ssel_dask.options import Columns
from ssel_dask.predict.question import DEFAULT_LEVEL, Question
from ssel_dask.products.destination import Destination, destination
from ssel_dask.products.keyed import with_key
from ssel_dask.store import folder_at
from ssel_dask.tables import Tables
from ssel_dask.threads import one_blas_thread

CHECK, SUSPECTS = "check.csv", "suspects.csv"


@one_blas_thread()
def check(
    run: FittedRun,
    table: Tables,
    *,
    out: str | os.PathLike[str] | None = None,
    level: float = DEFAULT_LEVEL,
    join: Any = (),
    on: Columns | None = None,
    overwrite: bool = False,
    listener: Listener = log_event,
) -> pd.DataFrame:
    """Compare the run's predictions with newly measured rows.

    Parameters
    ----------
    table : DataFrame, path, or dict of dataset name to either
        The features, and any of the responses. Values that the run was fitted on are left out.
    out : path or fsspec URL, optional
        A folder for check.csv, and for these rows' suspects.csv.
    level : float
        Of the intervals whose coverage is counted.
    join, on
        The new rows' own second tables, as for `chain_pipeline`.
    overwrite : bool
        Replace files in ``out`` that a check did not write.
    listener : callable
        Is told what was converted, and whether the run still holds.

    Returns
    -------
    DataFrame
        For each response: its error beside the expected one, its bias, its coverage and a verdict.
    """
    files = None if out is None else _files(run, os.fspath(out), [table, join], overwrite)
    chunks = run.forecasts(table, Question(level, hide_each=True), join, on, listener)
    filling = Question(level, fill=run.settings.fill, hide_each=True)
    replay, scores = run.replay(filling), NewScores(run.store, level)
    for rows, forecast in chunks:
        scores.add(rows, forecast, replay.forecast(rows, filling) if filling.fill else None)
    if not scores.sums["n"].any():
        names = some(run.responses[response] for response in run.store.fitted)
        raise InputError(
            "The run was fitted on every value in this table. Check it against newly measured samples."
            + _changes(scores)
            if scores.fitted
            else f"The table has no measured value to check. It needs some of {names}."
        )
    scores.repeats.report(listener)
    if scores.fitted:
        left_out = f"Left out {scores.fitted:,} of the values, because the run was fitted on them."
        listener(Caution(left_out + _changes(scores)))
    if scores.reused_keys:
        reused = f"{scores.reused_keys:,} rows have a training sample's key, but other features and values."
        listener(Caution(f"{reused} They are checked as new samples."))
    found = check_table(scores)
    if files:
        files[0].write([found])
        files[1].write([with_key(run.store.inputs.schema, scores.suspects.table())])
    listener((Caution if (found["verdict"] == FAILS).any() else Notice)(conclusion(found)))
    return found


def _changes(scores: NewScores) -> str:
    """With a leading space."""
    changed = f" The run has another value under the same key for {scores.changed:,} of them."
    return changed if scores.changed else ""


def _files(run: FittedRun, out: str, inputs: list[Any], overwrite: bool) -> tuple[Destination, Destination]:
    if out in ("", "-") or os.path.isfile(out):
        raise InputError(
            f"--out {out} is not a folder. Give one for {CHECK} and {SUSPECTS}, such as checked."
        )
    guarded = partial(destination, run=run.store.folder, inputs=inputs, overwrite=overwrite)
    summary = guarded(f"{out.rstrip('/')}/{CHECK}", is_ours=lambda names: tuple(names) == COLUMNS)

    def is_ours(names: list[str]) -> bool:
        """A fit's suspects look the same, but have no check beside them."""
        return tuple(names[-len(suspects.COLUMNS) :]) == suspects.COLUMNS and bool(folder_at(out).size(CHECK))

    return summary, guarded(f"{out.rstrip('/')}/{SUSPECTS}", is_ours=is_ours)
