"""From values to positions in a picture, with round ticks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats

Span = tuple[float, float]
"""The positions of an axis's low and high ends."""

_MARGIN = 0.05
_MOST_TICKS = 5
_LONGEST_LABEL = 6
_MOST_CHARACTERS = 21
"""Of all labels together. More would touch each other under a small plot."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    span: Span
    labels: dict[float, str]
    log: bool = False
    note: str = ""
    """What the title must add for the labels to be read rightly."""

    def place(self, values: Floats | float) -> Floats:
        values = np.clip(values, self.low, self.high)
        if self.log:
            shares = np.log(values / self.low) / math.log(self.high / self.low)
        else:
            shares = (values - self.low) / (self.high - self.low)
        return np.round(self.span[0] + shares * (self.span[1] - self.span[0]), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return list(zip(self.place(np.array(list(self.labels))).tolist(), self.labels.values(), strict=True))


class Mark(NamedTuple):
    """An SVG path and its CSS class."""

    kind: str
    path: str


class Panel(NamedTuple):
    x: Axis
    y: Axis
    x_title: str
    y_title: str
    marks: list[Mark]


def linear_axis(low: float, high: float, span: Span, least_step: float = 0) -> Axis:
    width = max(high - low, least_step)
    if width <= 1e-11 * abs(high):  # One value, give or take rounding.
        width = abs(high) or 1.0
    middle, reach = low / 2 + high / 2, width * (0.5 + _MARGIN)
    low, high = middle - reach, middle + reach
    rough = max((high - low) / (_MOST_TICKS + 1), least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    labels, note = [f"{tick:.12g}" for tick in ticks], ""
    if any(len(label) > _LONGEST_LABEL or "e" in label for label in labels):
        # Tiny or huge units, or a narrow range far from zero: count from a base, in a power of ten.
        base = ticks[0] if abs(ticks[0]) > 1000 * step else 0
        labels = [f"{round((tick - base) / unit):d}" for tick in ticks]
        note = f" (×{_short(unit)}{f' from {_short(base)}' if base else ''})"
    if len(labels) * max(map(len, labels)) > _MOST_CHARACTERS:
        ticks, labels = ticks[::2], labels[::2]
    return Axis(low, high, span, dict(zip(ticks, labels, strict=True)), note=note)


def log_axis(low: float, high: float, span: Span) -> Axis:
    margin = max(high / low, 4) ** _MARGIN
    low, high = low / margin, high * margin
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        ticks = [
            tick for power in powers for factor in factors if low <= (tick := factor * 10.0**power) <= high
        ]
        if len(ticks) <= _MOST_TICKS:
            break
    ticks = ticks[:: math.ceil(len(ticks) / _MOST_TICKS) or 1]
    return Axis(low, high, span, {tick: _short(tick) for tick in ticks}, log=True, note=" (log scale)")


def line(x: Floats, y: Floats) -> str:
    return "M" + "L".join(_pairs(x, y))


def dots(x: Floats, y: Floats) -> str:
    """Strokes of no length, which round caps turn into dots: far smaller than a circle for each."""
    return "".join(f"M{pair}h0" for pair in _pairs(x, y))


def _pairs(x: Floats, y: Floats) -> list[str]:
    return [f"{across:g} {up:g}" for across, up in zip(x.tolist(), y.tolist(), strict=True)]


def _short(value: float) -> str:
    plain = f"{value:.12g}"
    if len(plain) <= _LONGEST_LABEL and "e" not in plain:
        return plain
    mantissa, _, power = f"{value:.11e}".partition("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(power)}"
