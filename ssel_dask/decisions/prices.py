"""What each measurement costs, and what is left to spend."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Mask
from ssel_dask.errors import InputError
from ssel_dask.tables.columns.names import Names, entries, match_responses

Cost: TypeAlias = Mapping[str, float] | pd.Series | Sequence[str] | str | None

# Three times 0.1 is a little more than 0.3.
_ROUNDING = 1e-9


def read_prices(cost: Cost, responses: Sequence[str]) -> Floats:
    """1 unless ``cost`` says otherwise. A response's own price wins over a glob's, wherever it stands."""
    given: list[tuple[str, Any]]
    if isinstance(cost, Mapping | pd.Series):
        given = [(str(name), price) for name, price in cost.items()]
    else:
        given = [entry.rpartition("=")[::2] for entry in entries(cost)]
    prices, names = dict.fromkeys(responses, 1.0), Names(responses)
    for name, price in sorted(given, key=lambda entry: bool(names.like(entry[0]))):
        if not name.strip():
            raise InputError(f"The cost {price!r} names no response. Write it as NAME=PRICE, such as Au=25.")
        prices |= dict.fromkeys(match_responses([name], responses, "--cost"), _price(name, price))
    return np.array(list(prices.values()))


def _price(name: str, given: Any) -> float:
    try:
        price = float(given)
    except (TypeError, ValueError):
        price = math.nan
    if not 0 <= price < math.inf:
        raise InputError(f"The price of {name} is {given!r}. Give a number that is 0 or more.")
    return price


def per_price(gains: Floats | float, prices: Floats) -> Floats:
    """What is free comes first, in the order of its gains."""
    return gains / np.maximum(prices, 1e-100)


class Budget:
    def __init__(self, amount: float) -> None:
        self._left = amount * (1 + _ROUNDING)
        self.fell_short = False
        """Whether it was asked for anything that it could not afford."""

    def affords(self, prices: Floats) -> Mask:
        affordable = prices <= self._left
        self.fell_short |= not np.all(affordable)
        return affordable

    def spend(self, price: float) -> None:
        self._left -= price

    def most_measurements(self, prices: Floats) -> int:
        return int(min(per_price(self._left, prices).max(), sys.maxsize))
