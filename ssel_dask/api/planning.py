"""How to spend a laboratory's budget: `Run.panel` and `Run.suggest`."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.known_samples import KnownSamples
from ssel_dask.decisions.panel import COLUMNS, Step, panel_steps, recommended, steps_table
from ssel_dask.decisions.prices import Budget, Cost, read_prices
from ssel_dask.decisions.repeats import Repeats
from ssel_dask.decisions.suggest import Candidates, for_goal, for_least_error, own_candidates
from ssel_dask.errors import InputError, some
from ssel_dask.events import Caution, Listener, Notice, log_event
from ssel_dask.frames import frame
from ssel_dask.options import Columns
from ssel_dask.options.checks import check_number
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Condition, Question
from ssel_dask.products.destination import Destination, Recogniser, destination
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.store import Store
from ssel_dask.tables import Tables
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.given import joined_tables
from ssel_dask.threads import one_blas_thread

if TYPE_CHECKING:
    from ssel_dask.api.run import Run

_SUGGESTED = (("response", str), ("cost", float), ("gain", float), ("chance", float))
_MOST_NAMED = 12


@one_blas_thread()
def panel(
    run: "Run",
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
    _note_limits(store, listener)
    listener(Notice(_panel_sentence(run.responses, recommended(steps) if budget is None else steps)))
    return table


@one_blas_thread()
def suggest(
    run: "Run",
    table: Tables | None = None,
    *,
    budget: float,
    goal: Sequence[str] | str | None = None,
    cost: Cost = (),
    join: Any = (),
    on: Columns | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    listener: Listener = log_event,
) -> pd.DataFrame:
    """Choose the cells to measure next.

    Parameters
    ----------
    table : DataFrame, path, or dict of dataset name to either, optional
        New rows, with whatever has been measured on them. Default: the run's own table.
    budget : float
        The most to spend in all.
    goal : str or list of str, optional
        A condition such as ``"YS>1000 & Elongation>10"``: choose the samples most likely to meet it, and
        the measurements that would settle it. Default: those that most reduce the error of all the gaps.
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
        The key, ``response``, ``cost``, ``gain`` and, with a goal, the sample's ``chance``. Best first.
    """
    store, names = run._current(), run.responses
    check_number("budget", budget, float, 0)
    prices, terms = read_prices(cost, names), entries(goal)
    condition = _goal(store, " & ".join(terms)) if terms else None
    if table is None and joined_tables(join):
        raise InputError("The run's own table is already joined. Give join only with new rows.")
    file = _file(store, out, [table, join], lambda columns: _are_suggestions(store, columns), overwrite)
    chunks = [own_candidates(store)] if table is None else _new_candidates(run, table, join, on, listener)
    purse = Budget(budget)
    if condition:
        found = for_goal(condition, chunks, prices, purse)
    else:
        found = for_least_error(store.derived(FillErrors), chunks, prices, purse)
    cells = frame(
        ((KEY, str), *_SUGGESTED),
        [(each.key, names[each.response], prices[each.response], each.gain, each.chance) for each in found],
    )
    suggestions = with_key(store.inputs.schema, cells if condition else cells.drop(columns="chance"))
    if file:
        file.write([suggestions])
    if not condition:
        _note_limits(store, listener)
    listener(Notice(_suggest_sentence(cells, budget, purse.fell_short, condition)))
    return suggestions


def _goal(store: Store, text: str) -> Condition:
    goal = Condition.of(text, store.inputs.responses)
    for response in {term.response for term in goal.terms} - set(store.fitted):
        if np.isnan(store.inputs.constant(response)):
            raise InputError(
                f"{store.inputs.responses[response]} has no model, so no sample has a chance to go by. "
                "Leave it out of the goal, or mend what problems.csv says and fit again."
            )
    return goal


def _new_candidates(
    run: "Run", table: Tables, join: Any, on: Columns | None, listener: Listener
) -> Iterator[Candidates]:
    question = Question(fill=run.settings.fill)
    replay, repeats = run.replay(question), Repeats()
    for rows, _ in run.forecasts(table, question, join, on, listener):
        assert rows.labels is not None
        again, earlier = repeats.add(rows)
        # The first row alone would have these values bought again.
        for row in np.flatnonzero(again & (rows.labels.measured & ~earlier).any(axis=1))[:1]:
            raise InputError(
                f"The key {rows.keys[row]!r} is repeated, with values that its first row lacks. "
                "Put each sample's values in one row, or give different samples their own keys."
            )
        rows = replace(rows, labels=run.store.derived(KnownSamples).with_known_values(rows))
        # A measured value counts even in a run that cannot fill from it.
        with_labels = replay.forecast(rows, Question(fill=True)).rows
        yield Candidates(rows.keys, Forecast(with_labels, question), np.flatnonzero(~again))
    repeats.report(listener)


def _file(
    store: Store, out: str | os.PathLike[str] | None, inputs: list[Any], is_ours: Recogniser, overwrite: bool
) -> Destination | None:
    if out is None:
        return None
    return destination(out, run=store.folder, inputs=inputs, is_ours=is_ours, overwrite=overwrite)


def _is_panel(columns: list[str]) -> bool:
    return columns == [name for name, _ in COLUMNS]


def _are_suggestions(store: Store, columns: list[str]) -> bool:
    """With or without a goal. A column that someone added makes the file theirs."""
    ours = [name for name, _ in _SUGGESTED]
    return columns[len(store.inputs.schema.key_names) :] in (ours, ours[:-1])


def _note_limits(store: Store, listener: Listener) -> None:
    fitted = set(store.fitted)
    if unfitted := [name for response, name in enumerate(store.inputs.responses) if response not in fitted]:
        listener(Caution(f"Left out for want of a model: {some(unfitted)}. problems.csv gives the cause."))
    if not store.settings.fill and len(fitted) > 1:
        listener(
            Caution(
                "The plan counts on fill, and this run has no fill stage. "
                "To predict from what you measure, fit again with --fill --overwrite (fill=True in Python)."
            )
        )


def _panel_sentence(names: list[str], steps: list[Step]) -> str:
    if not steps:
        return "The budget buys no measurement."
    last, chosen = steps[-1], [names[step.response] for step in steps]
    measure = (
        f"Measure {'this' if len(steps) == 1 else 'these'} {len(steps):,} of {len(steps) + last.others:,}, "
        f"for {sum(step.cost for step in steps):,.10g} a sample: {some(chosen, _MOST_NAMED)}."
    )
    if not last.others:
        return measure
    return (
        f"{measure} You then know the other {last.others:,} with {last.error:.0%} of the error of guessing "
        f"the mean, against {last.unaided:.0%} from the features alone."
    )


def _suggest_sentence(cells: pd.DataFrame, budget: float, fell_short: bool, goal: Condition | None) -> str:
    if cells.empty:
        useful = "gap" if goal is None else f"sample that may still meet {goal.text}"
        cause = f"a budget of {budget:,.10g} pays for" if fell_short else "there is"
        return f"Nothing to measure: {cause} no {useful}."
    samples = cells[KEY].nunique()
    measure = (
        f"Measure {len(cells):,} value{'s' * (len(cells) > 1)} on {samples:,} sample{'s' * (samples > 1)}, "
        f"for {cells['cost'].sum():,.10g} of the budget's {budget:,.10g}"
    )
    if goal is None:
        return f"{measure}. Most often: {some(cells['response'].value_counts().index[:3])}."
    return f"{measure}. Expect {cells['gain'].sum():,.1f} of the samples to meet {goal.text}."
