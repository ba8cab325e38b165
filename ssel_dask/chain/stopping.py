"""The change score, the two strike counters and the order of the stop checks."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats

REASONS = {
    "tol": "δ fell below tol",
    "diverging": "δ kept growing",
    "not_improving": "the mean R² stopped improving",
    "max_iter": "all sweeps were done (max_iter)",
}


class Progress(Struct, frozen=True):
    """The loop's whole state after an iteration. Recovery goes on from it."""

    iteration: int
    mean_r2: float
    mean_rmse: float
    best_r2: float
    active: list[int]
    """The companions of the next sweep."""
    history: list[list[int]]
    """The latest active sets, oldest first."""
    delta: float | None = None
    improving: bool = False
    strikes: int = 0
    divergence_strikes: int = 0
    stop: str | None = None


def change_score(current: Floats, previous: Floats) -> float:
    """One response's share of δ. The sweep's δ is the largest of these."""
    change = np.abs(current - previous) / np.maximum(1, np.abs(previous))
    return float(np.max(change, initial=0, where=~np.isnan(change)))


def after_baseline(r2: Sequence[float], rmse: Sequence[float], responses: list[int]) -> Progress:
    """Iteration 0 has no companion importances, so the fallback activates every response."""
    return Progress(0, fmean(r2), fmean(rmse), best_r2=fmean(r2), active=responses, history=[responses])


def after_sweep(
    before: Progress,
    r2: Sequence[float],
    rmse: Sequence[float],
    delta: float,
    active: list[int],
    *,
    tol: float,
    patience: int,
    stable: int,
) -> Progress:
    mean_r2 = fmean(r2)
    improving = mean_r2 > before.best_r2
    strikes = 0 if improving else before.strikes + 1
    diverging = before.delta is not None and delta > before.delta
    divergence_strikes = before.divergence_strikes + 1 if diverging else 0
    checks = {
        "tol": delta < tol,
        "diverging": divergence_strikes >= patience,
        "not_improving": strikes >= patience,
    }
    return Progress(
        iteration=before.iteration + 1,
        mean_r2=mean_r2,
        mean_rmse=fmean(rmse),
        best_r2=max(mean_r2, before.best_r2),
        active=active,
        history=[*before.history, active][-stable:],
        delta=delta,
        improving=improving,
        strikes=strikes,
        divergence_strikes=divergence_strikes,
        stop=next((reason for reason, met in checks.items() if met), None),
    )


def on_resume(last: Progress, stitched_r2: Sequence[float], responses: list[int]) -> Progress:
    """Resume forgets strikes and history, and must beat the stitched score."""
    return replace(
        last,
        best_r2=fmean(stitched_r2),
        delta=None if last.delta is None else round(last.delta, 8),
        active=responses,
        history=[],
        strikes=0,
        divergence_strikes=0,
        stop=None,
    )
