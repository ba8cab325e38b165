"""One value for each row, from none, one or several measurements."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.levels import are_numbers
from ssel_dask.tables.exports.sample_columns import first_in_each, first_rows
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

_PRIOR_FREEDOM = 4
"""Two or three replicates say little of their own scatter, so the response's pooled one counts as this many
degrees of freedom beside theirs (the moderated variance of Smyth 2004)."""
_NEAR_A_THOUSAND = 10**2.5
"""A larger ratio is nearer to a thousand, the step between units, than to a hundred."""


def on_every_row(rows: Ints, read: Values, count: int) -> Floats | pd.Categorical:
    """The values of these distinct rows, with gaps in the others."""
    if len(rows) == count:
        return read.values
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return pd.api.extensions.take(read.values, places, allow_fill=True)


def one_a_row(rows: Ints, read: Values, column: Column, shares: Floats) -> tuple[Ints, Values]:
    """The distinct rows and a value for each.

    ``rows`` says, in ascending order, whose each value is, and ``shares`` its share of that row's weight.
    """
    filled = np.flatnonzero(~pd.isna(read.values) & (shares > 0))
    rows, values, shares = rows[filled], read.values[filled], shares[filled]
    sides = np.zeros(len(rows), np.int8) if read.sides is None else read.sides[filled]
    variance = None if read.variance is None else read.variance[filled]
    is_first = np.diff(rows, prepend=-1) > 0
    if column.is_response and (shares < 1).any():
        for place in filled[~np.isin(rows, rows[shares == 1])][:1]:
            raise column.fault(
                place,
                "has a lower --weight than its sample's other results, and a weight is for a whole sample. "
                "Give them one weight, and say how good each value is with --sd.",
            )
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
        return rows, Values(_commonest(samples, values, shares, column), read.reading)

    column.note("Repeated measurements, combined as their mean", said)
    if column.is_response:
        values = _without_slips(samples, values, sides == 0, filled, column)
    stated = np.full(len(values), np.nan) if variance is None else variance
    kept = ~_are_superseded(samples, values, sides)
    if not kept.all():
        column.note("Limits left out, since a repeat gives a closer result")
    samples, values, sides, stated, shares = (each[kept] for each in (samples, values, sides, stated, shares))
    has_limit = np.bincount(samples, sides != 0) > 0
    mean, of_mean = _mean_and_variance(samples, values, stated, shares, has_limit)
    middle = _medians(samples, values, sides, shares)
    has_number = np.bincount(samples, sides == 0) > 0
    if (has_limit & has_number).any():
        column.note("Repeats with both numbers and limits, combined as their median")
    mean = np.where(has_limit, values[middle], mean)
    if (limits_conflict := ~has_number & (np.bincount(samples, sides != sides[middle][samples]) > 0)).any():
        column.warn("Repeats that are both below a limit and above one, read as not measured")
    variance = None if np.isnan(of_mean).all() else of_mean
    return rows, Values(
        np.where(limits_conflict, np.nan, mean), read.reading, sides[middle] * ~limits_conflict, variance
    )


def _medians(samples: Ints, values: Floats, sides: Ints, shares: Floats) -> Ints:
    """The place of each sample's middle result, which is a limit or a number as one measurement would be.

    A bound on the mean would make a limit of any sample with one low replicate, and so bias the fit. Of two
    middle results, always taking the lower would do so too: the one nearer the first result is taken.
    """
    order = np.lexsort((sides, values, samples))
    share = shares[order] / np.bincount(samples, shares)[samples]
    up_to = pd.Series(share).groupby(samples).cumsum().to_numpy()
    is_middle = (up_to > 0.5 - 1e-9) & (up_to - share < 0.5 + 1e-9)
    rank_of_first = np.argsort(order)[first_rows(samples)]
    distance = np.abs(np.arange(len(order)) - rank_of_first[samples])
    return order[first_in_each(samples, np.where(is_middle, distance, np.nan))]


def _ends(samples: Ints, values: Floats, among: Mask) -> tuple[Floats, Floats]:
    """For each value, the lowest and the highest of its sample's that are ``among`` these."""
    low, high = np.full((2, samples[-1] + 1), np.nan)
    np.fmin.at(low, samples[among], values[among])
    np.fmax.at(high, samples[among], values[among])
    return low[samples], high[samples]


def _without_slips(samples: Ints, values: Floats, is_exact: Mask, places: Ints, column: Column) -> Floats:
    """Replicates that are a thousand times apart are in two units, and nothing says which is right."""
    # A ratio says nothing near zero, which reaches as far as the response goes below it.
    low, high = _ends(samples, values, is_exact & (values > -values.min(initial=0)))
    is_slip = high > _NEAR_A_THOUSAND * low
    slips = np.unique(samples[is_slip], return_index=True)[1]
    if 2 * len(slips) > np.count_nonzero(np.bincount(samples) > 1):
        row = int(np.argmax(is_slip & (values == high)))
        raise column.fault(
            places[row],
            f"is {high[row] / low[row]:,.0f} times another result of its sample, {low[row]:g}. If they are "
            "in two units, convert them to one. If both are right, write their mean in place of them.",
        )
    for place in places[is_slip][slips]:
        column.warn(
            "Repeats about a thousand times apart or more, read as not measured", column.table.place(place)
        )
    return np.where(is_slip, np.nan, values)


def _are_superseded(samples: Ints, values: Floats, sides: Ints) -> Mask:
    """The limits that a finer method or a dilution has improved on: all the sample's numbers lie within them.

    If it has no number, only its tightest limit stays.
    """
    low, high = _ends(samples, values, sides == 0)
    high = np.where(np.isnan(high), _ends(samples, values, sides == BELOW_LIMIT)[0], high)
    low = np.where(np.isnan(low), _ends(samples, values, sides == ABOVE_LIMIT)[1], low)
    return ((sides == BELOW_LIMIT) & (high < values)) | ((sides == ABOVE_LIMIT) & (low > values))


def _mean_and_variance(
    samples: Ints, values: Floats, stated: Floats, shares: Floats, has_limit: Mask
) -> tuple[Floats, Floats]:
    """Each sample's mean, and the variance of that mean: by the stated errors, or else by the scatter."""

    def total(each: Floats | None) -> Floats:
        return np.bincount(samples, each, len(has_limit))

    sizes, has_errors = total(None), total(~(stated > 0)) == 0
    weights = shares / np.where(has_errors[samples], stated, 1)
    precision = total(weights)
    # Measured from the lowest value, so that copies of one value show no scatter from rounding.
    low = _ends(samples, values, np.ones(len(values), bool))[0]
    mean = low[first_rows(samples)] + total(weights * (values - low)) / precision
    squares, freedom = total(weights * np.square(values - mean[samples])), sizes - 1
    squares[has_limit] = np.nan
    shows_scatter = ~has_errors & ~np.isnan(squares)
    pooled = squares[shows_scatter].sum() / max(freedom[shows_scatter].sum(), 1) or np.nan
    scatter = (_PRIOR_FREEDOM * np.where(has_errors, 1, pooled) + squares) / (_PRIOR_FREEDOM + freedom)
    # Replicates that disagree by more than their stated errors widen them, and never narrow them.
    return mean, np.where(has_errors, np.maximum(scatter, 1), scatter) / precision


def _commonest(samples: Ints, values: Floats, shares: Floats, column: Column) -> Floats:
    levels, codes = np.unique(values, return_inverse=True)
    votes = np.zeros((samples[-1] + 1, len(levels)))
    np.add.at(votes, (samples, codes), shares)
    is_tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    if is_tied.any():
        column.warn(
            "Repeats that are evenly split between levels, read as not measured", f"{is_tied.sum():,}"
        )
    return np.where(is_tied, np.nan, levels[votes.argmax(axis=1)])


def weight_shares(weights: Floats, samples: Ints) -> Floats:
    """Each row's weight over the greatest of its sample, which is the sample's own. A row with none has 1."""
    greatest = np.full(samples.max(initial=-1) + 1, np.nan)
    np.fmax.at(greatest, samples, weights)
    return np.divide(weights, greatest[samples], out=np.ones(len(weights)), where=weights < greatest[samples])
