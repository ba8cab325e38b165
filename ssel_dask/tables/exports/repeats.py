"""One value for each row, from none, one or several measurements."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.levels import are_numbers
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

_PRIOR_FREEDOM = 4
"""Two or three replicates say little of their own scatter, so the response's pooled one counts as this many
degrees of freedom beside theirs (the moderated variance of Smyth 2004)."""


def on_every_row(rows: Ints, read: Values, count: int) -> Floats | pd.Categorical:
    """The values of these distinct rows, with gaps in the others."""
    if len(rows) == count:
        return read.values
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return pd.api.extensions.take(read.values, places, allow_fill=True)


def one_a_row(rows: Ints, read: Values, column: Column) -> tuple[Ints, Values]:
    """The distinct rows and a value for each. ``rows`` says, in ascending order, whose each value is."""
    filled = np.flatnonzero(~pd.isna(read.values))
    rows, values = rows[filled], read.values[filled]
    sides = np.zeros(len(rows), np.int8) if read.sides is None else read.sides[filled]
    variance = None if read.variance is None else read.variance[filled]
    is_first = np.diff(rows, prepend=-1) > 0
    if is_first.all():
        return rows, Values(values, read.reading, sides, variance)
    rows, samples = rows[is_first], is_first.cumsum() - 1
    # New rows come in blocks, and one block's count would mislead.
    said = "" if column.is_new else f"{np.count_nonzero(np.bincount(samples) > 1):,} of {len(rows):,} samples"
    if isinstance(values, pd.Categorical):
        column.note("Repeated entries of text, of which the first is used", said)
        return rows, Values(values[is_first].remove_unused_categories(), read.reading)
    # Replicates of 4 and 5 have a mean, though the table has no third number.
    levels = read.reading.levels
    if are_numbers(levels) and levels != ("0", "1") and not (column.levels or column.is_new):
        read = Values(read.values, replace(read.reading, levels=()))
    if read.reading.levels:
        column.note("Repeated results, of which the commonest level is used", said)
        return rows, Values(_commonest(samples, values, column), read.reading)

    column.note(
        "Repeated measurements, combined as their mean, or as the tightest limit if all are limits", said
    )
    exact = sides == 0
    stated = np.full(len(values), np.nan) if variance is None else variance
    mean, of_mean = _mean_and_variance(samples[exact], values[exact], stated[exact], len(rows))
    below, above = np.full((2, len(rows)), np.nan)
    np.fmin.at(below, samples[sides == BELOW_LIMIT], values[sides == BELOW_LIMIT])
    np.fmax.at(above, samples[sides == ABOVE_LIMIT], values[sides == ABOVE_LIMIT])
    is_below, is_above = np.isnan(mean) & ~np.isnan([below, above])
    if (is_below & is_above).any():
        column.warn("Repeats that are both below a limit and above one, read as not measured")
    cases = [is_below & ~is_above, is_above & ~is_below]
    return rows, Values(
        np.select(cases, [below, above], mean),
        read.reading,
        np.select(cases, [BELOW_LIMIT, ABOVE_LIMIT], 0),
        None if np.isnan(of_mean).all() else of_mean,
    )


def _mean_and_variance(samples: Ints, values: Floats, stated: Floats, count: int) -> tuple[Floats, Floats]:
    """Each sample's mean, and the variance of that mean: by the stated errors, or else by the scatter."""

    def total(each: Floats | None) -> Floats:
        return np.bincount(samples, each, count)

    sizes, has_errors = total(None), total(~(stated > 0)) == 0
    weights = 1 / np.where(has_errors[samples], stated, 1)
    precision = np.where(sizes > 0, total(weights), np.nan)
    mean = total(weights * values) / precision
    squares, freedom = total(weights * np.square(values - mean[samples])), np.maximum(sizes - 1, 0)
    # Values that are copies of each other show no scatter, but for rounding.
    squares[squares < 1e-24 * precision * np.square(mean)] = 0
    pooled = squares[~has_errors].sum() / max(freedom[~has_errors].sum(), 1) or np.nan
    scatter = (_PRIOR_FREEDOM * np.where(has_errors, 1, pooled) + squares) / (_PRIOR_FREEDOM + freedom)
    # Replicates that disagree by more than their stated errors widen them, and never narrow them.
    return mean, np.where(has_errors, np.maximum(scatter, 1), scatter) / precision


def _commonest(samples: Ints, values: Floats, column: Column) -> Floats:
    levels, codes = np.unique(values, return_inverse=True)
    votes = np.zeros((samples[-1] + 1, len(levels)), int)
    np.add.at(votes, (samples, codes), 1)
    is_tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    if is_tied.any():
        column.warn(
            "Repeats that are evenly split between levels, read as not measured", f"{is_tied.sum():,}"
        )
    return np.where(is_tied, np.nan, levels[votes.argmax(axis=1)])
