"""The first steps of the panel: what measuring a few responses leaves of the error."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.decisions.panel import panel_table
from ssel_dask.store import Store

_MOST_STEPS = 40
_ENOUGH = 0.5
"""The first screen names the panel that leaves this share of the error."""


class Curve(NamedTuple):
    responses: list[int]
    left: list[float]
    """With none measured, and then after each."""
    unfilled: list[float]
    """The same, if the measured values told nothing about the others."""
    enough: int


def panel_curve(store: Store, verdicts: pd.DataFrame) -> Curve | None:
    if len(store.fitted) < 2:
        return None
    steps, errors = panel_table(store, most=_MOST_STEPS), verdicts["rrmse"].loc[store.fitted].fillna(0)
    places = {name: place for place, name in enumerate(store.inputs.responses)}
    responses = [places[name] for name in steps["response"]]
    unfilled = np.maximum(errors.sum() - np.cumsum([0, *errors.loc[responses]]), 0) / len(errors)
    left = np.append(unfilled[0], steps["rrmse_left"])
    enough = min(max(int((left > _ENOUGH * left[0]).sum()), 1), len(steps), len(errors) - 1)
    return Curve(responses, left.round(4).tolist(), unfilled.round(4).tolist(), enough)
