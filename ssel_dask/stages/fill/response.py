"""One response's fill on every dataset. Training and replay gather its evidence with the same code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.inputs import Target, TrainingView, View, first_available
from ssel_dask.stack.records import Problem
from ssel_dask.stack.scores import Score, score
from ssel_dask.stages.fill.stage import Evidence, FillModel, fit_fill

_POOL_CELLS = 4_000_000
_REACH = 2.5


def pool_size(rows: int) -> int:
    """How many other responses one fill may choose from, so that its cost stays flat."""
    return min(max(_POOL_CELLS // rows, 64), 2_000)


def plausible_range(labels: Floats) -> Floats:
    """(2, responses, 1) for labels of (responses, rows). Fill does not follow a measured value past it."""
    centre = np.nansum(labels, axis=1) / np.maximum((~np.isnan(labels)).sum(axis=1), 1)
    reach = _REACH * np.fmax.reduce(np.abs(labels - centre[:, None]), axis=1, initial=0)
    return np.stack([centre - reach, centre + reach])[:, :, None]


def implausible(measured: Floats, plausible: Floats) -> Mask:
    """The rows of (responses, rows) that hold such a value."""
    return ((measured < plausible[0]) | (measured > plausible[1])).any(axis=0)


@dataclass(frozen=True)
class Known:
    """`Evidence` for the rows of all datasets. ``predicted`` and ``measured`` are (other responses, rows)."""

    own: Floats
    own_half_width: Floats
    predicted: Floats
    measured: Floats
    logged: Mask
    plausible: Floats

    def on(self, view: View, within: Mask | slice = slice(None)) -> Evidence:
        rows = view.rows[within]
        predicted, measured = self.predicted.T[rows], self.measured[:, rows].clip(*self.plausible).T
        return Evidence(
            view.features[within], self.own[rows], self.own_half_width[rows], predicted, measured, self.logged
        )


class FillResult(Struct, frozen=True):
    """Out-of-fold scores on the rows where the response is measured."""

    measured: int
    score: Score
    chain_score: Score
    oof: Floats


class ResponseFill(Struct, frozen=True):
    others: Ints
    datasets: list[tuple[int, FillModel]]
    """In the chain's order."""

    def predict(
        self, views: Sequence[View], known: Known, wanted: Mask, bounds: tuple[float, float], level: float
    ) -> tuple[Floats, Floats]:
        """Values and half widths: NaN where not wanted, or where nothing else is measured."""
        values, half_widths = np.full((2, len(wanted)), np.nan)
        waiting = wanted & ~np.isnan(known.measured).all(axis=0)
        for dataset, model in self.datasets:
            view = views[dataset]
            if (within := waiting[view.rows]).any():
                filled, rows = model.predict(known.on(view, within), bounds), view.rows[within]
                values[rows], half_widths[rows] = filled.values, filled.half_widths(level)
                waiting[rows] = False
        # Whatever an implausible value did to the fill may be all wrong, or only the start.
        odd = implausible(known.measured, known.plausible)
        half_widths[odd] += np.abs(values - known.own)[odd]
        return values, half_widths


def fit_response_fill(
    target: Target,
    views: Sequence[TrainingView],
    ranked: Sequence[int],
    others: Ints,
    known: Known,
    seed: int,
) -> tuple[FillResult, ResponseFill, list[Problem]]:
    fits = {dataset: fit_fill(target, views[dataset], known.on(views[dataset]), seed) for dataset in ranked}
    oof = first_available(
        len(target.labels), ((views[dataset].rows, fit[1]) for dataset, fit in fits.items())
    )
    scored = ~np.isnan(oof + target.labels)
    labels = target.labels[scored]
    return (
        FillResult(len(labels), score(labels, oof[scored]), score(labels, known.own[scored]), oof),
        ResponseFill(others.astype(np.int32), [(dataset, fit[0]) for dataset, fit in fits.items()]),
        [problem for fit in fits.values() for problem in fit[2]],
    )
