"""What the loop did: how it converged, what the stitch chose and what the gate kept."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssel_dask.chain.stopping import REASONS, Progress
from ssel_dask.products.stitched import Stitched
from ssel_dask.report.axes import Mark, Panel, dots, line, linear_axis
from ssel_dask.report.selection import MOST_PICTURED
from ssel_dask.store import Store

_ACROSS, _UP = (52, 352), (128, 8)
_LEAST_R2_RANGE = 0.02


class Convergence(NamedTuple):
    last: int
    reason: str
    charts: dict[str, Panel]
    progress: list[Progress]


class Choice(NamedTuple):
    name: str
    dataset: str
    iteration: int
    r2: list[float]


class Stitch(NamedTuple):
    counts: list[int]
    """How many responses chose each iteration."""
    choices: list[Choice]
    several_datasets: bool


class Gate(NamedTuple):
    dropped: int
    """How many companions were left out after any sweep."""
    decisions: list[tuple[str, list[bool]]]
    """For the first of those: whether it was active after each sweep."""


def convergence(store: Store) -> Convergence:
    progress = _progress(store)
    last = progress[-1]
    charts = {}
    if last.iteration:
        r2, deltas = [p.mean_r2 for p in progress], [p.delta or 0.0 for p in progress[1:]]
        active = [len(p.active) for p in progress]
        # A range fitted to the scores would make a change in the fifth decimal look like a leap.
        spare = max(_LEAST_R2_RANGE - (max(r2) - min(r2)), 0) / 2
        charts = {
            "Mean R²": _chart(last.iteration, r2, max(min(r2) - spare, 0), min(max(r2) + spare, 1)),
            "Change in the predictions (δ)": _chart(last.iteration, deltas, 0, max(deltas) or 1),
            "Active companions": _chart(last.iteration, active, 0, max(active), least_step=1),
        }
    return Convergence(last.iteration, REASONS[last.stop or "max_iter"], charts, progress)


def stitch(store: Store, pictured: Sequence[Stitched]) -> Stitch:
    stages = [store.iteration(number) for number in range(store.last_iteration + 1)]
    counts, datasets = Counter(store.stitch().values()), store.inputs.schema.datasets
    choices = [
        Choice(
            chosen.name,
            datasets[chosen.result.scored.dataset],
            chosen.iteration,
            [stage.outcomes[chosen.response].r2 or 0.0 for stage in stages],
        )
        for chosen in pictured
    ]
    return Stitch([counts[number] for number in range(len(stages))], choices, len(datasets) > 1)


def gate(store: Store) -> Gate:
    kept = [set(progress.active) for progress in _progress(store)[1:]]
    dropped = [response for response in store.fitted if not all(response in active for active in kept)]
    names = store.inputs.responses
    return Gate(
        len(dropped),
        [(names[response], [response in active for active in kept]) for response in dropped[:MOST_PICTURED]],
    )


def _progress(store: Store) -> list[Progress]:
    return [store.iteration(number).progress for number in range(store.last_iteration + 1)]


def _chart(last: int, values: Sequence[float], low: float, high: float, least_step: float = 0) -> Panel:
    """``values`` end at the last iteration."""
    x, y = linear_axis(0, last, _ACROSS, least_step=1), linear_axis(low, high, _UP, least_step)
    points = x.place(np.arange(last + 1.0)[-len(values) :]), y.place(np.array(values, dtype=float))
    return Panel(x, y, "iteration", "", [Mark("trend", line(*points)), Mark("step", dots(*points))])
