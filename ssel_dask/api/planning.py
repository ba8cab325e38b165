"""How to spend a laboratory's budget: `Run.panel` and `Run.suggest`."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.api.fitted import FittedRun
from ssel_dask.arrays import Floats
from ssel_dask.decisions.campaign import Batch, CandidateSearch, DesignSpace, Goal, Sums, Vary
from ssel_dask.decisions.candidates import Candidates, own_candidates
from ssel_dask.decisions.fill_errors import FillErrors
from ssel_dask.decisions.gaps import for_least_error
from ssel_dask.decisions.known_samples import KnownSamples, Repeats
from ssel_dask.decisions.panel import COLUMNS, PanelStep, panel_steps, recommended, steps_table
from ssel_dask.decisions.prices import Budget, Cost, read_prices
from ssel_dask.decisions.recipes import feature_kinds
from ssel_dask.errors import InputError, some
from ssel_dask.events import Caution, Listener, Notice, log_event
from ssel_dask.frames import frame
from ssel_dask.options import Columns
from ssel_dask.options.checks import check_number
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.products.destination import Destination, Recogniser, destination
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.store import Store
from ssel_dask.tables import NewRows, Tables
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.given import joined_tables
from ssel_dask.threads import one_blas_thread

_CELLS = ((KEY, str), ("response", str), ("cost", float), ("gain", float))
_SHOWN = ("prediction", "lower", "upper")
_MOST_NAMED = 12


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
    _note_limits(store, listener)
    listener(Notice(_panel_sentence(run.responses, recommended(steps) if budget is None else steps)))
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
    prices, purse = read_prices(cost, run.responses), Budget(budget)
    wanted = Goal.of(" & ".join(entries(goal)), store) if entries(goal) else None
    if joined_tables(join) and (table is None or vary or sum):
        raise InputError("There are no rows to join to. Give join only with new rows, and without --vary.")
    if (vary or sum) and not wanted:
        raise InputError(f"Drawn candidates need a goal. Add one such as --goal 'max {run.responses[0]}'.")
    file = _file(store, out, [table, join], partial(_are_suggestions, store), overwrite)

    def listed(table: Tables) -> Iterator[Candidates]:
        return _new_candidates(run, _read(run, table, join, on, listener), bool(wanted), listener)

    if not wanted:
        chunks = _own_gaps(run, listener) if table is None else listed(table)
        found = for_least_error(store.derived(FillErrors), chunks, prices, purse)
        cells = frame(_CELLS, [(key, store.inputs.responses[r], prices[r], gain) for key, r, gain in found])
        suggestions, sentence = with_key(store.inputs.schema, cells), _gaps_sentence(cells, budget, purse)
        _note_limits(store, listener)
    else:
        search = CandidateSearch(store, wanted, prices, purse)
        if vary or sum:
            design = DesignSpace(store, vary, sum, table)
            search.explore(design, partial(_drawn_candidates, run))
            _note_design(design, listener)
        elif table is None:
            search.consider(own_candidates(store, wanted.responses, np.arange(store.inputs.rows), run._trust))
        else:
            search.consider(listed(table))
        batch = search.batch()
        suggestions = _batch_table(store, batch, prices, with_recipes=bool(table is not None or vary or sum))
        _note_batch(search, batch, listener)
        _note_top_levels(store, wanted, batch, listener)
        sentence = _batch_sentence(wanted, batch, budget, purse)
    if file:
        file.write([suggestions])
    listener(Notice(sentence))
    return suggestions


def _own_gaps(run: FittedRun, listener: Listener) -> Iterator[Candidates]:
    """Predicting every gap of a large table would cost far more than its fit did."""
    store, inputs = run.store, run.store.inputs
    if inputs.is_large:
        among = f"{len(inputs.probe):,} evenly spaced rows of the {inputs.rows:,}"
        listener(Notice(f"Choosing among {among}. To choose among others, give them as a table."))
    return own_candidates(store, np.array(store.fitted), inputs.probe, run._trust)


def _read(
    run: FittedRun, table: Tables, join: Any, on: Columns | None, listener: Listener
) -> Iterator[NewRows]:
    return (rows for rows, _ in run.forecasts(table, Question(), join, on, listener))


def _drawn_candidates(run: FittedRun, recipes: pd.DataFrame) -> Iterator[Candidates]:
    """They are read as any table is, and keyed by their index."""
    schema, keys, table = run.store.inputs.schema, iter(recipes.index), recipes.reset_index(drop=True)
    tables = {
        name: table[each.features] for name, each in zip(schema.datasets, schema.encodings, strict=True)
    }
    chunks = (
        replace(rows, keys=list(islice(keys, len(rows.keys))), keyed=None)
        for rows in _read(run, tables, (), None, lambda _: None)
    )
    return _new_candidates(run, chunks, True, lambda _: None)


def _new_candidates(
    run: FittedRun, chunks: Iterable[NewRows], by_recipe: bool, listener: Listener
) -> Iterator[Candidates]:
    question = Question(fill=run.settings.fill)
    replay, repeats = run.replay(question), Repeats()
    for rows in chunks:
        assert rows.labels is not None and rows.given is not None
        recipes, measured = rows.given.reset_index(drop=True), rows.labels.measured
        again, earlier = repeats.add(rows)
        # The first row alone would have these values bought again.
        for row in np.flatnonzero(again & (measured & ~earlier).any(axis=1))[:1]:
            raise InputError(
                f"The key {rows.keys[row]!r} is repeated, with values that its first row lacks. "
                "Put each sample's values in one row, or give different samples their own keys."
            )
        rows = replace(rows, labels=run.store.derived(KnownSamples).with_known_values(rows, by_recipe))
        # A measured value counts even in a run that cannot fill from it.
        forecast = Forecast(replay.forecast(rows, Question(fill=True)).rows, question)
        yield Candidates(rows.keys, forecast, np.flatnonzero(~again), recipes, measured.sum(axis=1) > 0)
    repeats.report(listener)


def _batch_table(store: Store, batch: Batch, prices: Floats, with_recipes: bool) -> pd.DataFrame:
    """A sample's lines share its gain."""
    schema = store.inputs.schema
    lines = [
        (bet, gain / len(bet.needed), response) for bet, gain in batch for response in bet.needed.tolist()
    ]
    cells = frame(
        (*_CELLS, ("chance", float)),
        [(bet.key, schema.responses[r], prices[r], gain, bet.chance) for bet, gain, r in lines],
    )
    shown = [_in_words(store, response, bet.shown[response]) for bet, _, response in lines]
    # Parquet takes no column of both numbers and words.
    kind = "string" if any(isinstance(line[0], str) for line in shown) else "float"
    cells[list(_SHOWN)] = pd.DataFrame(shown, columns=_SHOWN).astype(kind)
    table = with_key(schema, cells)
    for name in feature_kinds(schema) if with_recipes else ():
        table[name + "_" * (name in cells)] = pd.Series([bet.recipe[name] for bet, _, _ in lines])
    return table


def _in_words(store: Store, response: int, values: Floats) -> list[Any]:
    family = family_of(store.inputs.schema, response)
    return list(family.words(values) if isinstance(family, Ordinal) and family.worded else values)


def _file(
    store: Store, out: str | os.PathLike[str] | None, inputs: list[Any], is_ours: Recogniser, overwrite: bool
) -> Destination | None:
    if out is None:
        return None
    return destination(out, run=store.folder, inputs=inputs, is_ours=is_ours, overwrite=overwrite)


def _is_panel(columns: list[str]) -> bool:
    return columns == [name for name, _ in COLUMNS]


def _are_suggestions(store: Store, columns: list[str]) -> bool:
    """With or without a goal. A column that someone added, such as results, makes the file theirs."""
    schema, ours = store.inputs.schema, [name for name, _ in _CELLS[1:]]
    columns, with_goal = columns[len(schema.key_names) :], [*ours, "chance", *_SHOWN]
    features = {name + "_" * (name in with_goal) for name in feature_kinds(schema)}
    return columns[: len(ours)] == ours and set(columns) <= {*with_goal, *features}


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


def _panel_sentence(names: list[str], steps: list[PanelStep]) -> str:
    if not steps:
        return "The budget buys no measurement."
    last, chosen = steps[-1], [names[step.response] for step in steps]
    measure = (
        f"Measure {'this' if len(steps) == 1 else 'these'} {len(steps):,} of {len(steps) + last.others:,}, "
        f"for {sum(step.cost for step in steps):,.10g} a sample: {some(chosen, _MOST_NAMED)}."
    )
    if not last.others:
        return measure
    if f"{last.error:.0%}" == f"{last.unaided:.0%}":
        return (
            f"{measure} That tells next to nothing about the other {last.others:,}: the features alone give "
            f"{last.unaided:.0%} of the error of guessing the mean."
        )
    return (
        f"{measure} You then know the other {last.others:,} with {last.error:.0%} of the error of guessing "
        f"the mean, against {last.unaided:.0%} from the features alone."
    )


def _note_design(design: DesignSpace, listener: Listener) -> None:
    if held := [f"{name}={value}" for name, value in design.held.items()]:
        listener(Notice(f"Not varied, and so held at their usual values: {some(held, _MOST_NAMED)}."))
    for mixture in design.unstated:
        found = f"{some(mixture.parts, _MOST_NAMED)} sum to {mixture.whole:g} in every training row"
        option = f"--sum {quote(str(mixture))}"
        if balancing := [part for part in mixture.parts if part in design.balancing]:
            made_up = f"The total is made up with {some(balancing, _MOST_NAMED)}, in the usual proportions"
            listener(Notice(f"{found}. {made_up}. To vary every part, add {option}."))
        else:
            listener(Caution(f"{found}, but these recipes need not. To keep the total, add {option}."))


def _note_top_levels(store: Store, goal: Goal, batch: Batch, listener: Listener) -> None:
    """No sample can beat one that already has the best level."""
    if len(goal.objectives) != 1 or not batch or any(bet.chance for bet, _ in batch):
        return
    ((response, sign),) = goal.objectives
    if isinstance(family := family_of(store.inputs.schema, response), Ordinal):
        name, best = store.inputs.responses[response], family.names[-1 if sign > 0 else 0]
        listener(
            Caution(
                f"No candidate can beat the best {name} so far. To find more samples at the best level, "
                f"ask for --goal {quote(f'{name}={best}')}."
            )
        )


def _note_batch(search: CandidateSearch, batch: Batch, listener: Listener) -> None:
    if search.made:
        listener(Notice(f"Candidates left out because they were already made and measured: {search.made:,}."))
    if search.excluded and not search.allowed:
        listener(
            Caution(f"None of the {search.excluded:,} candidates meets the goal's conditions on features.")
        )
    if far := [f"{bet.key} ({bet.reason})" for bet, _ in batch if bet.reason]:
        listener(Caution(f"Picks that are extrapolating, and so less sure: {some(far, 3)}."))


def _measure(values: int, samples: int, price: float, budget: float) -> str:
    return (
        f"Measure {values:,} value{'s' * (values > 1)} on {samples:,} sample{'s' * (samples > 1)}, "
        f"for {price:,.10g} of the budget's {budget:,.10g}."
    )


def _gaps_sentence(cells: pd.DataFrame, budget: float, purse: Budget) -> str:
    if cells.empty:
        cause = f"a budget of {budget:,.10g} pays for" if purse.fell_short else "there is"
        return f"Nothing to measure: {cause} no gap."
    measure = _measure(len(cells), cells[KEY].nunique(), cells["cost"].sum(), budget)
    return f"{measure} Most often: {some(cells['response'].value_counts().index[:3])}."


def _batch_sentence(goal: Goal, batch: Batch, budget: float, purse: Budget) -> str:
    if not batch and purse.fell_short:
        return f"Nothing to measure: a budget of {budget:,.10g} pays for no sample that may meet {goal.text}."
    if not batch:
        return (
            f"Nothing to measure: there is no sample left that may meet {goal.text}. Give a table of new "
            "candidates, or draw them with --vary NAME=LOW:HIGH or --vary NAME=a,b,c."
        )
    bets = [bet for bet, _ in batch]
    measure = _measure(
        sum(len(bet.needed) for bet in bets), len(bets), sum(bet.price for bet in bets), budget
    )
    aim = "do better than any so far at" if goal.objectives else "meet"
    return f"{measure} Expect {sum(bet.chance for bet in bets):,.1f} of the samples to {aim} {goal.text}."
