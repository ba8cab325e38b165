"""How to spend a laboratory's budget: `Run.panel` and `Run.suggest`."""

import math
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.api import planning_remarks as remarks
from ssel_dask.api.candidates import CandidateReader, own_gaps
from ssel_dask.api.fitted import FittedRun
from ssel_dask.decisions.campaign import CandidateSearch, DesignSpace, Goal, Sums, Vary
from ssel_dask.decisions.candidates import own_candidates
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.gaps import for_least_error
from ssel_dask.decisions.panel import COLUMNS, panel_steps, recommended, steps_table
from ssel_dask.decisions.prices import Budget, Cost, read_prices
from ssel_dask.errors import InputError
from ssel_dask.events import Listener, Notice, log_event
from ssel_dask.options import Columns
from ssel_dask.options.checks import check_number
from ssel_dask.products.destination import Destination, Recogniser, destination
from ssel_dask.products.suggestions import are_suggestions, batch_table, gaps_table
from ssel_dask.store import Store
from ssel_dask.tables import Tables
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.given import joined_tables
from ssel_dask.threads import one_blas_thread


@one_blas_thread()
def panel(
    run: FittedRun,
    *,
    cost: Cost = (),
    budget: float | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    listener: Listener = log_event,
) -> pd.DataFrame:
    """Choose the responses to measure routinely, so that fill can supply the rest.

    Parameters
    ----------
    cost : dict of name or glob to price, or list of ``"NAME=PRICE"``
        A price defaults to 1.
    budget : float, optional
        The most to spend on one sample. Default: list every response.
    out : path, optional
        Also write the table to this .csv or .parquet file.
    overwrite : bool
        Let ``out`` replace a file that is not a panel.
    listener : callable
        Is told the answer in a sentence.

    Returns
    -------
    DataFrame
        ``response``, ``cost`` and ``rrmse_left``, best first. ``rrmse_left`` is the mean over all responses
        of their error over the mean's, once this and the earlier ones are measured. Those count as 0.
    """
    store = run._current()
    prices = read_prices(cost, run.responses)
    if budget is not None:
        check_number("budget", budget, float, 0)
    file = _file(store, out, [], _is_panel, overwrite)
    steps = list(panel_steps(store, prices, math.inf if budget is None else budget))
    table = steps_table(store, steps)
    if file:
        file.write([table])
    remarks.note_limits(store, listener)
    listener(Notice(remarks.panel_sentence(run.responses, recommended(steps) if budget is None else steps)))
    return table


@one_blas_thread()
def suggest(
    run: FittedRun,
    table: Tables | None = None,
    *,
    budget: float,
    goal: Sequence[str] | str | None = None,
    vary: Vary = (),
    sum: Sums = (),
    cost: Cost = (),
    join: Any = (),
    on: Columns | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    listener: Listener = log_event,
) -> pd.DataFrame:
    """Choose what to make and measure next.

    Parameters
    ----------
    table : DataFrame, path, or dict of dataset name to either, optional
        Candidates, with whatever has been measured on them. Default: the run's own table.
    budget : float
        The most to spend in all.
    goal : str or list of str, optional
        Such as ``"max YS & El>25 & route=cast"``: responses to raise or lower, and conditions on responses
        or features. Default: choose the cells that most reduce the error of all the gaps.
    vary : list of ``"NAME=LOW:HIGH"`` or ``"NAME=a,b,c"``, or dict of name to ``(low, high)`` or to a list
        Draw the candidates. Other features come from ``table``, or else stay at their usual values.
    sum : list of ``"A,B,C=100"``
        Features of drawn candidates that make up a mixture.
    cost : dict of name or glob to price, or list of ``"NAME=PRICE"``
        A price defaults to 1, so that the budget counts measurements.
    join, on
        The new rows' own second tables, as for `chain_pipeline`.
    out : path, optional
        Also write the table to this .csv or .parquet file.
    overwrite : bool
        Let ``out`` replace a file that does not hold suggestions.
    listener : callable
        Is told what was converted, and the answer in a sentence.

    Returns
    -------
    DataFrame
        A line for each value to measure, best first: the key, ``response``, ``cost`` and ``gain``. A goal
        adds ``chance``, the ``prediction`` with its ``lower`` and ``upper``, and new samples' features.
    """
    store = run._current()
    check_number("budget", budget, float, 0)
    prices, remaining = read_prices(cost, run.responses), Budget(budget)
    wanted = Goal.of(" & ".join(entries(goal)), store) if entries(goal) else None
    if joined_tables(join) and table is None:
        raise InputError("There are no rows to join to. Give --join only with a table of candidates.")
    if joined_tables(join) and (vary or sum):
        raise InputError("--join cannot go with --vary or --sum. Put the joined columns in the table itself.")
    if (vary or sum) and not wanted:
        raise InputError(f"Drawn candidates need a goal. Add one such as --goal 'max {run.responses[0]}'.")
    file = _file(store, out, [table, join], partial(are_suggestions, store), overwrite)

    reader = CandidateReader(run, as_recipes=bool(wanted))
    if not wanted:
        chunks = own_gaps(run, listener) if table is None else reader.listed(table, join, on, listener)
        found = list(for_least_error(store.derived(FillErrors), chunks, prices, remaining))
        suggestions = gaps_table(store, found, prices)
        remarks.note_limits(store, listener)
        sentence = remarks.gaps_sentence(run.responses, found, prices, budget, remaining)
    else:
        search = CandidateSearch(store, wanted, prices, remaining, run._trust)
        if vary or sum:
            design = DesignSpace(store, vary, sum, table, wanted.features)
            search.explore(design, reader.drawn)
            remarks.note_design(store, design, listener)
        elif table is None:
            search.consider(own_candidates(store, wanted.responses, np.arange(store.inputs.rows), run._trust))
        else:
            search.consider(reader.listed(table, join, on, listener))
        batch = search.batch()
        suggestions = batch_table(store, batch, prices, with_recipes=bool(table is not None or vary or sum))
        remarks.note_batch(search, batch, listener)
        remarks.note_skill(store, wanted, listener)
        remarks.note_top_levels(store, wanted, batch, listener)
        sentence = remarks.batch_sentence(wanted, batch, budget, remaining)
    if file:
        file.write([suggestions])
    listener(Notice(sentence))
    return suggestions


def _file(
    store: Store, out: str | os.PathLike[str] | None, inputs: list[Any], is_ours: Recogniser, overwrite: bool
) -> Destination | None:
    if out is None:
        return None
    return destination(out, run=store.folder, inputs=inputs, is_ours=is_ours, overwrite=overwrite)


def _is_panel(columns: list[str]) -> bool:
    return columns == [name for name, _ in COLUMNS]
