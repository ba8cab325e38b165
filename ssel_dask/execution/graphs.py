"""Each stage as one graph of tasks."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef

from ssel_dask.chain.companions import all_others, exceeds_cap
from ssel_dask.chain.plan import Step
from ssel_dask.execution import tasks
from ssel_dask.execution.runner import Runner
from ssel_dask.execution.shared_work import Baseline
from ssel_dask.learners.naming import uses_default_mix
from ssel_dask.predict.calibrations import DEPENDENCE, DOMAINS, Calibrations
from ssel_dask.stack.pruning import Pruning, pilot_count
from ssel_dask.stack.target import FEWEST_LABELS
from ssel_dask.stages.joint import JointBlock, joint_key
from ssel_dask.store import Store
from ssel_dask.store.groups import Checksums
from ssel_dask.store.importance import importance_frame
from ssel_dask.store.stages import Receipt, Stage

_RESPONSES_PER_PARTITION = 500
_SPLIT_BELOW_RESPONSES_PER_THREAD = 4
_MOST_SHARES = 6


@dataclass(frozen=True)
class SavedStage:
    """A stage whose fits are saved, and not yet packed."""

    receipts: dict[int, Receipt]
    lines: Sequence[str]
    shared: Sequence[str] = ()
    """The keys of the records that its responses share."""
    pruning: Pruning | None = None


class Graphs:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._chosen: tuple[list[int], dict[int, list[int]]] | None = None

    def sweep(self, store: Store, title: str, steps: Sequence[Step]) -> SavedStage:
        """One graph. A step waits only for the fresh companions and the shared work that it reads."""
        task, iteration, shares = self._runner.task, steps[0].iteration, self._shares(steps)
        if store.inputs.is_large:
            self._deliver(steps)
        blocks = self._joint_blocks(store, iteration)
        needed, joint = self._joint_tasks(iteration, blocks)

        def fit(step: Step, pruning: Any) -> Task:
            parts = [
                task(tasks.fit_share, (step.target, share), step, pruning, share, shares)
                for share in range(shares)
            ]
            needed.extend(parts)
            fresh = [self._runner.key(tasks.fit_response, (iteration, other)) for other in sorted(step.fresh)]
            waits = [*fresh, *(each.key for each in (*parts, *joint.get(step.target, ())))]
            return task(
                tasks.fit_response, (iteration, step.target), step, pruning, bool(parts), *map(TaskRef, waits)
            )

        by_target = {step.target: step for step in steps}
        default = uses_default_mix(store.settings.learners) and store.settings.ensemble == "stacked"
        pilots = (
            _pilots(store, list(by_target), in_order=any(step.fresh for step in steps)) if default else []
        )
        fits = {target: partial(fit, step) for target, step in by_target.items()}
        receipts, pruning = self._piloted(title, store.iteration(iteration), fits, pilots, needed)
        shared = [key for block in blocks for key in block.model_keys(with_folds=store.inputs.is_large)]
        return SavedStage(receipts, tasks.ITERATION_LINES, shared, pruning)

    def fill(self, store: Store, last_iteration: int) -> SavedStage:
        fits = {
            response: partial(self._runner.task, tasks.fill_response, (response,), last_iteration, response)
            for response in store.fitted
        }
        receipts, pruning = self._piloted(
            "Fill", store.fill(last_iteration), fits, _pilots(store, store.fitted), []
        )
        return SavedStage(receipts, tasks.FILL_LINES, pruning=pruning)

    def calibration(self, store: Store, last_iteration: int) -> SavedStage:
        task = self._runner.task
        # Apart, or the scheduler would put a few batches all on the worker that they had waited for.
        self._runner.run([task(tasks.fit_domains, (last_iteration,), last_iteration)])
        batches = [
            task(tasks.calibrate_batch, (batch[0],), last_iteration, batch)
            for batch in store.derived(Calibrations, last_iteration).batches
        ]
        dependence = task(
            tasks.fit_dependence, (last_iteration,), last_iteration, *(each.ref() for each in batches)
        )
        found = self._runner.run([*batches, dependence], title="Calibration")[:-1]
        receipts = {response: receipt for batch in found for response, receipt in batch.items()}
        return SavedStage(receipts, (), (DOMAINS, DEPENDENCE))

    def _deliver(self, steps: Sequence[Step]) -> None:
        """Predict each companion on the rows of the responses that read it."""
        iteration, readers = steps[0].iteration, defaultdict(list)
        for step in steps:
            for companion in set(step.companions) - step.fresh:
                readers[companion].append(step.target)
        if readers:
            wanted = [
                self._runner.task(tasks.deliver, (iteration, companion), iteration, companion, np.array(own))
                for companion, own in sorted(readers.items())
            ]
            self._runner.run(wanted, title="Companions")

    def _piloted(
        self,
        title: str,
        stage: Stage,
        fits: Mapping[int, Callable[[Any], Task]],
        pilots: list[int],
        needed: list[Task],
    ) -> tuple[dict[int, Receipt], Pruning | None]:
        """The pilots get every member, and the other responses wait to hear which were worth it."""
        wanted = {pilot: fits[pilot](Pruning()) for pilot in pilots}
        pruning = None
        if pilots:
            waits = (each.ref() for each in wanted.values())
            pruning = self._runner.task(
                tasks.weigh_pilots, (stage.name,), stage.name, pilots, len(fits), *waits
            )
            needed.append(pruning)
        wanted |= {
            response: fit(pruning.ref() if pruning else None)
            for response, fit in fits.items()
            if response not in wanted
        }
        receipts = dict(
            sorted(zip(wanted, self._runner.run(list(wanted.values()), needed, title), strict=True))
        )
        return receipts, stage.saved(tasks.PRUNING, Pruning) if pilots else None

    def _joint_blocks(self, store: Store, iteration: int) -> list[JointBlock]:
        """They are fitted in one sweep, and carried through the later ones."""
        blocks = store.derived(Baseline, 0).joint_blocks if iteration else []
        for block in blocks[:1]:
            key = joint_key(block.dataset, block.number, block.learners[0])
            if any(key in store.iteration(earlier).commit.checksums for earlier in range(1, iteration)):
                return []
        return blocks

    def _joint_tasks(
        self, iteration: int, blocks: list[JointBlock]
    ) -> tuple[list[Task], dict[int, list[Task]]]:
        """All of them, and those that each response waits for."""
        task, every, waits = self._runner.task, [], defaultdict(list)
        for block in blocks:
            fits = [
                task(tasks.fit_joint_fold, (*block[:2], learner, fold), iteration, block, learner, fold)
                for learner in block.learners
                for fold in block.folds
            ]
            ready = task(tasks.gather, block[:2], *(each.ref() for each in fits))
            every += [*fits, ready]
            for response in block.responses:
                waits[response].append(ready)
        return every, waits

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
        if len(store.fitted) <= _RESPONSES_PER_PARTITION:  # Dask's dataframes take a second to import.
            return self._runner.run([self._runner.task(tasks.gate, (iteration,), store.fitted, iteration)])[0]
        import dask.dataframe as dd

        table = dd.from_map(
            tasks.importance_partition,
            _partitions(store.fitted),
            args=[self._runner.job, iteration],
            meta=importance_frame(store, iteration, []),
            enforce_metadata=False,
        )
        return tasks.passing(store.settings, table, self._runner.client)

    def pack(self, stage: Stage, fitted: SavedStage) -> list[Checksums]:
        task = self._runner.task
        blocks = [
            task(tasks.pack_block, (stage.name, block.index), stage.name, block, fitted.lines)
            for block in stage.blocks(fitted.receipts)
        ]
        return self._runner.run(
            [*blocks, *(task(tasks.pack_shared, (stage.name, key), stage.name, key) for key in fitted.shared)]
        )

    def _shares(self, steps: Sequence[Step]) -> int:
        """Into how many tasks to split each fit of iteration 0. 0 if the responses keep the cores busy."""
        threads = self._runner.cluster.threads()
        scarce = threads > 1 and len(steps) < _SPLIT_BELOW_RESPONSES_PER_THREAD * threads
        return _MOST_SHARES if scarce and steps[0].iteration == 0 else 0


def _pilots(store: Store, responses: list[int], in_order: bool = False) -> list[int]:
    """From thin to well measured, or ``in_order`` the first, which wait for no others."""
    counts = store.inputs.label_counts
    usable = [response for response in responses if counts[response] >= FEWEST_LABELS]
    count = pilot_count(len(usable), int(counts[usable].sum()))
    if in_order:
        return responses[:count]
    usable.sort(key=lambda response: counts[response])
    return [usable[(2 * place + 1) * len(usable) // (2 * count)] for place in range(count)]


def _partitions(responses: list[int]) -> list[list[int]]:
    size = _RESPONSES_PER_PARTITION
    return [responses[start : start + size] for start in range(0, len(responses), size)]
