"""One response's pictures: observed against predicted, and the residuals beneath."""

from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.predict.forecast import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products.stitched import Stitched
from ssel_dask.report.axes import Axis, Mark, Panel, dots, line, linear_axis, log_axis
from ssel_dask.report.overview import Row

_ACROSS, _UPPER, _LOWER = (50, 234), (190, 6), (304, 218)
_MOST_POINTS = 600
_MOST_MISSES = 3
_LAYERS = 6
_LONG_TAIL = 10


@dataclass(frozen=True)
class Plots:
    row: Row
    panels: list[Panel]
    points: int
    sampled: bool
    clipped: int
    """Points at or below zero, which a log scale draws on its edge."""
    misses: list[str]
    """The keys of the rows with the largest errors."""


def plots(chosen: Stitched, row: Row) -> Plots:
    inputs, model = chosen.inputs, ModelPrediction(chosen.store.derived(OwnRows), chosen.response, Question())
    labels, values = inputs.target(chosen.response).values, model.values
    scored = np.flatnonzero(~np.isnan(labels + values))
    misses = scored[np.argsort(-np.abs(labels - values)[scored], kind="stable")[:_MOST_MISSES]]
    shown = scored
    if len(scored) > _MOST_POINTS:
        shown = np.union1d(np.random.default_rng(0).choice(scored, _MOST_POINTS, replace=False), misses)
    observed, predicted = labels[shown], values[shown]
    lower, upper = model.distribution[shown].quantile([0.05, 0.95]).T
    outside = (observed < lower) | (observed > upper)

    log = _suits_log(observed, bool(inputs.logged[chosen.response]))
    both = np.concatenate([observed, predicted])
    if log:
        x = log_axis(both[both > 0].min(), both.max(), _ACROSS)
        residuals = np.maximum(observed, x.low) / np.maximum(predicted, x.low)
        reach = max(residuals.max(), 1 / residuals.min())
        beneath, title, level = replace(log_axis(1 / reach, reach, _LOWER), note=""), "obs. ÷ pred.", 1
    else:
        x = linear_axis(both.min(), both.max(), _ACROSS)
        residuals = observed - predicted
        reach = np.abs(residuals).max()
        beneath, title, level = linear_axis(-reach, reach, _LOWER), "residual", 0

    def marks(y: Axis, heights: Floats, perfect: tuple[float, float]) -> list[Mark]:
        guide = Mark("guide", line(np.array(_ACROSS), y.place(np.array(perfect))))
        return [guide, *_cloud(x.place(predicted), y.place(heights), outside)]

    y = replace(x, span=_UPPER)
    return Plots(
        row=row,
        panels=[
            Panel(x, y, "", "observed", marks(y, observed, (x.low, x.high))),
            Panel(x, beneath, "predicted", title, marks(beneath, residuals, (level, level))),
        ],
        points=len(shown),
        sampled=len(shown) < len(scored),
        clipped=int((np.minimum(observed, predicted) <= 0).sum()) if log else 0,
        misses=inputs.keys[misses].tolist(),
    )


def _suits_log(observed: Floats, logged: bool) -> bool:
    """On a linear scale, a long upper tail presses every other point into a corner."""
    positive = observed[observed > 0]
    if observed.min() < 0 or not len(positive) or positive.max() < _LONG_TAIL * positive.min():
        return False
    return logged or (len(positive) == len(observed) and positive.max() > _LONG_TAIL * np.median(positive))


def _cloud(x: Floats, y: Floats, outside: Mask) -> list[Mark]:
    # One path has one opacity, so it takes several for crowded places to look darker.
    layers = [np.flatnonzero(~outside)[start::_LAYERS] for start in range(_LAYERS)]
    inside = [Mark("inside", dots(x[layer], y[layer])) for layer in layers]
    return [*inside, Mark("outside", dots(x[outside], y[outside]))]
