"""Mistakes that would explain a value: a power of ten, or two samples changing places."""

from collections.abc import Iterator

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.suspects.scales import Scales

# How often a value is thought to be off by each power of ten, in each direction. 4 is ppm against percent.
_SLIPS = {1: 5e-3, 2: 5e-4, 3: 1e-3, 4: 2e-4, 6: 1e-4, 9: 1e-5}
_POWERS = np.array([*_SLIPS, *(-power for power in _SLIPS)])
_LOG_CHANCES = np.log([*_SLIPS.values()] * 2)
_FIRST_UNIT_POWER = 3
# How often a sample is thought to be swapped: with a neighbour in the table, or with any other.
_SWAPPED = 2e-3
# Of the squared distance, after a swap. Over many responses even a slight gain would seem certain.
_MOST_LEFT = 0.4
_FREEDOM = 6
"""Of Student's distribution, by which explanations are compared. Real errors have about such tails."""
FITS = 2.5
"""In deviations: a mended value must come this close."""


def misfit(squares: Floats, values: Floats | int = 1) -> Floats:
    """The negative log-likelihood of so many values at this squared distance, but for a constant."""
    return (_FREEDOM + values) / 2 * np.log1p(squares / _FREEDOM)


def slips(
    values: Floats, centres: Floats, deviations: Floats, scales: Scales, where: tuple[Ints, ...]
) -> tuple[Ints, Floats]:
    """The power of ten by which each value is most likely too high, or 0, and the log odds that it is.

    The arrays are (responses, rows), and ``where`` picks the cells.
    """
    values, centres, deviations = (each[where][:, None] for each in (values, centres, deviations))
    scales, powers = scales[where[0]], np.append(0, _POWERS)
    mended = values / 10.0**powers
    scores = (scales.forward(mended) - centres) / deviations
    fits = scales.log_slope(mended) - powers * np.log(10) - misfit(scores**2)
    odds = (
        np.where((np.abs(scores) < FITS) & (values != 0), fits - fits[:, :1], -np.inf)[:, 1:] + _LOG_CHANCES
    )
    return _POWERS[odds.argmax(axis=1)], odds.max(axis=1)


def slip_hint(value: float, power: int) -> str:
    mended = f"{value / 10.0**power:.6g} would fit"
    if abs(power) < _FIRST_UNIT_POWER:
        return f"decimal slip: {mended}"
    return f"another unit: {10 ** abs(power):,} times too {'high' if power > 0 else 'low'}, and {mended}"


def fraction_hint(value: float) -> str:
    """In a response of whole numbers."""
    slipped = np.isclose(10 * value, np.rint(10 * value))
    return slip_hint(value, -1) if slipped else "the other values are whole numbers"


def swaps(squares: Floats, counts: Floats, rows: Ints, among: int) -> Iterator[tuple[int, int]]:
    """Pairs of ``rows`` that more likely than not changed places, in both orders.

    ``squares[a, b]`` is the squared distance of row a's ``counts[a]`` values from what is expected of b.
    """
    counts = counts[:, None]
    misfits = misfit(squares, counts)
    gains = misfits.diagonal()[:, None] - misfits
    fitting = np.minimum((np.sqrt(counts) + FITS - 1) ** 2, _MOST_LEFT * squares.diagonal()[:, None])
    gains[~(squares < fitting)] = -np.inf
    neighbours = np.abs(rows[:, None] - rows) == 1
    odds = np.nan_to_num(gains + gains.T, nan=-np.inf) + np.log(_SWAPPED * (neighbours / 4 + 1 / (2 * among)))
    for one, other in enumerate(best := odds.argmax(axis=1)):
        if best[other] == one and odds[one, other] > 0:
            yield int(rows[one]), int(rows[other])
