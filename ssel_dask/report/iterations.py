"""What the loop did: how it converged, what the gate kept, and which learners counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

import numpy as np

from ssel_dask.chain.stopping import REASONS, Progress
from ssel_dask.report.influence import ShownMember
from ssel_dask.stages.iteration.records import CARRIED
from ssel_dask.store import Store


class Loop(NamedTuple):
    progress: list[Progress]
    reason: str
    chosen: list[int]
    """How many responses chose each iteration."""
    dropped: dict[int, list[int]]
    """For each response that the gate ever left out as a companion: after which iterations."""
    left_out: dict[str, tuple[str, ...]]
    """For each stage that had pilots: the members that they showed were not worth their time."""


class ShownLearner(NamedTuple):
    name: str
    responses: int
    weight: float
    optimism: float
    flagged: int


def loop(store: Store) -> Loop:
    iterations = [store.iteration(number) for number in range(store.last_iteration + 1)]
    progress, counts = [stage.progress for stage in iterations], Counter(store.stitch().values())
    dropped = defaultdict(list)
    for step in progress[1:]:
        for response in sorted(set(store.fitted) - set(step.active)):
            dropped[response].append(step.iteration)
    stages = {f"Iteration {number}": stage for number, stage in enumerate(iterations)}
    if store.settings.fill:
        stages["Fill"] = store.fill(store.last_iteration)
    return Loop(
        progress=progress,
        reason=REASONS[progress[-1].stop or "max_iter"],
        chosen=[counts[number] for number in range(len(progress))],
        dropped=dict(dropped),
        left_out={
            name: pruning.left_out for name, stage in stages.items() if (pruning := stage.commit.pruning)
        },
    )


def learners(ensembles: Iterable[list[ShownMember]]) -> list[ShownLearner]:
    """Over all the responses, the heaviest first."""
    fits: dict[str, list[ShownMember]] = defaultdict(list)
    users: Counter[str] = Counter()
    count = 0
    for members in ensembles:
        count += 1
        users.update({member.name.removesuffix(CARRIED) for member in members if member.weight})
        for member in members:
            fits[member.name.removesuffix(CARRIED)].append(member)
    found = [
        ShownLearner(
            name=name,
            responses=users[name],
            weight=sum(member.weight for member in own) / count,
            optimism=median([m.optimism for m in own if not np.isnan(m.optimism)] or [np.nan]),
            flagged=sum(member.flag in ("high_optimism", "catastrophic") for member in own),
        )
        for name, own in fits.items()
    ]
    return sorted(found, key=lambda learner: -learner.weight)
