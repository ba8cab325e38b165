"""Whether -5 means ``<5``, as in many geochemical databases. Only the user can say that it does."""

from decimal import Decimal

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.tables.cells.column import Column
from ssel_dask.tables.cells.units import MOST_CODES

BY_CHANCE = 0.005
MOST_SETTINGS_BELOW = 3
"""More positive values than this below the smallest limit are the results of a finer method."""


def has_negative_limits(column: Column, values: Floats) -> bool:
    """``values`` are the training column's, without its codes and its stated limits."""
    asked, negative = column.negative_limits, values[values < 0]
    if asked is False or not len(negative):
        return bool(asked)
    if asked and column.is_response:
        return True
    # One table may hold assays, longitudes and temperatures, so the option leaves such features alone.
    are_possible = _are_few_and_round(negative) and (values > 0).any() and not _are_settings(values, negative)
    if asked:
        if not are_possible:
            column.warn("Negative numbers kept as values, since they do not look like limits")
        return bool(are_possible)
    if are_possible and _pile_up(values, negative):
        # As a feature, a lone -1 lies below all the results whether it is a value, a code or a limit.
        if _is_total_loss(values, negative) or (not column.is_response and (negative == -1).all()):
            column.warn("Negative numbers kept as values, though they repeat", f"{negative[0]:g}")
        else:
            column.refuse_number(
                negative[0],
                f"may be a value, or stand for the detection limit <{-negative[0]:g}. Add --negative-limits "
                "if such numbers are limits, or --no-negative-limits if they are values.",
            )
    return False


def _are_few_and_round(negative: Floats) -> bool:
    """A column gathers a limit, of one or two digits, from each method."""

    def is_round(number: float) -> bool:
        return bool(np.isclose(float(f"{number:.2g}"), number, rtol=1e-7, atol=0))

    if not is_round(negative[0]):  # Most columns end here, before any sorting.
        return False
    distinct = np.unique(negative)
    return len(distinct) <= MOST_CODES and all(map(is_round, distinct))


def _are_settings(values: Floats, negative: Floats) -> bool:
    """As test temperatures of -20, 20 and 40 are: a few numbers, most of them used again."""
    distinct, counts = np.unique(values[values > 0], return_counts=True)
    are_few = (
        len(distinct) <= MOST_CODES and np.count_nonzero(distinct < -negative.max()) <= MOST_SETTINGS_BELOW
    )
    return bool(are_few and 4 * np.count_nonzero(counts == 1) <= len(counts))


def _pile_up(values: Floats, negative: Floats) -> bool:
    """Whether the negative numbers repeat, and skip those nearer zero, as measurements would not."""
    limits = np.unique(-negative)
    step = 10.0 ** min(int(Decimal(f"{limit:.2g}").normalize().as_tuple().exponent) for limit in limits)
    in_steps = values[values > 0] / step
    if np.isclose(in_steps, np.round(in_steps), rtol=1e-7, atol=0).mean() < 0.5:
        step /= 10  # The results have more digits than these.
    skipped = round(limits[0] / step) - (values == 0).any()
    chance = (len(limits) / (len(limits) + skipped)) ** len(negative)
    return bool(len(negative) >= max(3, 2 * len(limits)) and chance < BY_CHANCE)


def _is_total_loss(values: Floats, negative: Floats) -> bool:
    """A change of -100%, or of -1. Were that the one detection limit, no result would lie below it."""
    lowest = negative[0]
    return lowest in (-100, -1) and bool((negative == lowest).all() and (np.abs(values) < -lowest).any())
