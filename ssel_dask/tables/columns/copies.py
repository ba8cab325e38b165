"""Features that repeat a response, in any unit or on any monotone scale."""

import re

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, evenly_spaced
from ssel_dask.correlation import correlation_with_gaps
from ssel_dask.labels import LabelRecords

CORRELATION = 0.9995
SUSPECT = 0.7
"""A copy's ranks correlate this well even when three quarters of the labels are at one limit."""
FEWEST_PAIRS = 8
FEWEST_ORDERED = 15
"""A good predictor often orders fewer distinct values without a fault."""
BUDGET = 3e8
"""Rows × features × responses in the search. What it finds is then checked on every row."""
MOST_CHECKED = 200
SECOND_OF_A_NAME = re.compile(r"(.+)\.\d")


def copies(features: pd.DataFrame, records: LabelRecords, responses: list[str]) -> list[str]:
    """Each copy, as "feature (response)". ``records`` has a row for each line of ``features``."""
    numeric = features.select_dtypes(float)
    known = set(responses)
    found = [
        f"{name} ({match[1]})"
        for name in numeric
        if (match := SECOND_OF_A_NAME.fullmatch(name)) and match[1] in known
    ]
    rows = np.flatnonzero(records.row_counts)
    if numeric.empty or len(rows) < FEWEST_PAIRS:
        return found
    sample = evenly_spaced(rows, int(np.clip(BUDGET / (numeric.shape[1] * len(responses)), 30, 2000)))
    compared = np.flatnonzero(records.take(sample).counts >= FEWEST_PAIRS)
    labels = records.dense(sample, compared).stated
    for feature, position in _suspects(numeric.iloc[sample].to_numpy(), labels):
        measured, own = records.column(response := compared[position])
        if _is_copy(numeric.iloc[measured, feature].to_numpy(), own.stated):
            found.append(f"{numeric.columns[feature]} ({responses[response]})")
    return found


def _suspects(x: Floats, y: Floats) -> list[tuple[int, int]]:
    """The pairs of columns whose values or ranks are the least likely to agree so well by chance."""
    x_ranks, step = _ranks(x), max(1, 2**19 // x.shape[1])
    suspects = []
    for start in range(0, y.shape[1], step):
        block = y[:, start : start + step]
        squares, pairs = _squared_correlations(x, block)
        squares = np.maximum(squares, _squared_correlations(x_ranks, _ranks(block))[0])
        feature, response = np.nonzero(squares > SUSPECT**2)
        chance = pairs[feature, response] * np.log(np.maximum(1 - squares[feature, response], 1e-12))
        suspects += [(chance[i], feature[i], start + response[i]) for i in np.argsort(chance)[:MOST_CHECKED]]
    return sorted((feature, response) for _, feature, response in sorted(suspects)[:MOST_CHECKED])


def _is_copy(x: Floats, y: Floats) -> bool:
    both = np.column_stack([x, y])[~np.isnan(x) & ~np.isnan(y)]
    ranks = _ranks(both)
    order = np.corrcoef(ranks.T)[0, 1]
    # One huge value shared by two skewed columns correlates them, but does not order their other rows.
    if order**2 > 0.98 and _squared_correlations(both[:, :1], both[:, 1:])[0].item() > CORRELATION**2:
        return True
    if min(len(np.unique(column)) for column in both.T) < FEWEST_ORDERED:
        return False
    # Rounding and limits make ties, which lower a correlation but never reverse two rows.
    rising = np.sign(order) * ranks[:, 1]
    return bool(abs(order) > CORRELATION or (np.diff(rising[np.lexsort((rising, ranks[:, 0]))]) >= 0).all())


def _ranks(values: Floats) -> Floats:
    return pd.DataFrame(values).rank().to_numpy()


def _squared_correlations(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """For each pair of columns, over the rows where both are measured, and how many those rows are."""
    correlations, pairs = correlation_with_gaps(_scaled(x), _scaled(y))
    return np.where(pairs >= FEWEST_PAIRS, correlations**2, 0), pairs


def _scaled(values: Floats) -> Floats:
    """Between 0 and 1, so that no square overflows."""
    shifted = values / 2 - np.fmin.reduce(values) / 2
    top = np.fmax.reduce(shifted)
    return shifted / np.where(top > 0, top, 1)
