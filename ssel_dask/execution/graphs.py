"""Each stage as one graph of tasks."""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from ssel_dask.chain.companions import all_others, exceeds_cap
from ssel_dask.chain.gates import active_by_importance, active_by_shadow
from ssel_dask.chain.plan import Step
from ssel_dask.execution import tasks
from ssel_dask.execution.runner import Runner
from ssel_dask.store import Store
from ssel_dask.store.groups import Checksums
from ssel_dask.store.importance import importance_frame
from ssel_dask.store.stages import Receipt, Stage

_RESPONSES_PER_PARTITION = 500
_SPLIT_BELOW_RESPONSES_PER_THREAD = 4
_MOST_SHARES = 6


class Graphs:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._chosen: tuple[list[int], dict[int, list[int]]] | None = None

    def sweep(self, title: str, steps: Sequence[Step]) -> dict[int, Receipt]:
        """All steps are submitted at once. Each waits only for the fresh companions that it reads."""
        shares = self._shares(steps)
        fits, parts = [], []
        for step in steps:
            own_parts = [
                self._runner.task(tasks.fit_share, (step.target, share), step, share, shares)
                for share in range(shares)
            ]
            waits: list[Any] = [
                self._runner.key(tasks.fit_response, (step.iteration, other)) for other in sorted(step.fresh)
            ]
            waits += [part.key for part in own_parts]
            fits.append(
                self._runner.task(
                    tasks.fit_response, (step.iteration, step.target), step, *map(TaskRef, waits)
                )
            )
            parts += own_parts
        receipts = self._runner.run(fits, parts, title)
        return dict(sorted(zip((step.target for step in steps), receipts, strict=True)))

    def fill(self, last_iteration: int, responses: Sequence[int]) -> dict[int, Receipt]:
        fits = [
            self._runner.task(tasks.fill_response, (response,), last_iteration, response)
            for response in responses
        ]
        return dict(zip(responses, self._runner.run(fits, title="Fill"), strict=True))

    def companions(self, targets: list[int], active: list[int], cap: int | None) -> dict[int, list[int]]:
        if cap is None or not exceeds_cap(active, cap):
            return all_others(targets, active)
        if self._chosen is None or self._chosen[0] != active:
            label = uuid.uuid4().hex[:8]
            blocks = self._runner.run(
                [
                    self._runner.task(
                        tasks.choose_companions, (label, block[0]), block, np.array(active), cap
                    )
                    for block in _partitions(targets)
                ]
            )
            self._chosen = active, {target: read for block in blocks for target, read in block.items()}
        return self._chosen[1]

    def gate(self, store: Store, iteration: int) -> list[str]:
        """The features that pass, by an aggregation over the importance table, which stays partitioned."""
        import dask.dataframe as dd

        table = dd.from_map(
            tasks.importance_partition,
            _partitions(store.fitted),
            args=[self._runner.job, iteration],
            meta=importance_frame(store, iteration, []),
            enforce_metadata=False,
        )
        if store.settings.gate == "shadow":
            return active_by_shadow(table, scheduler=self._runner.client)
        return active_by_importance(table, thresh=store.settings.threshold, scheduler=self._runner.client)

    def pack(self, stage: Stage, receipts: dict[int, Receipt], lines: Sequence[str]) -> list[Checksums]:
        return self._runner.run(
            [
                self._runner.task(tasks.pack_block, (stage.name, block.index), stage.name, block, lines)
                for block in stage.blocks(receipts)
            ]
        )

    def _shares(self, steps: Sequence[Step]) -> int:
        """Into how many tasks to split each fit of iteration 0. 0 if the responses keep the cores busy."""
        threads = self._runner.cluster.threads()
        scarce = threads > 1 and len(steps) < _SPLIT_BELOW_RESPONSES_PER_THREAD * threads
        return _MOST_SHARES if scarce and steps[0].iteration == 0 else 0


def _partitions(responses: list[int]) -> list[list[int]]:
    size = _RESPONSES_PER_PARTITION
    return [responses[start : start + size] for start in range(0, len(responses), size)]
