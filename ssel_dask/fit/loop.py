"""The loop: sweep, gate, commit, stop. Then stitch, fill and calibrate.

It does only what the store does not hold yet, so the same code starts, recovers and resumes a run.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ssel_dask.chain.companions import exceeds_cap
from ssel_dask.chain.history import next_active
from ssel_dask.chain.plan import Step, plan_sweep
from ssel_dask.chain.stopping import REASONS, Progress, after_baseline, after_sweep, on_resume
from ssel_dask.errors import FitError, some
from ssel_dask.events import Caution, IterationFinished, Listener, Notice
from ssel_dask.execution.graphs import Graphs, SavedStage
from ssel_dask.store import Store
from ssel_dask.store.claim import Claim
from ssel_dask.store.problems import describe_problems
from ssel_dask.store.recovery import abandon
from ssel_dask.store.stages import Receipt, Stage


@dataclass(frozen=True)
class Pipeline:
    store: Store
    claim: Claim
    graphs: Graphs
    emit: Listener

    def run(self) -> None:
        store = self.store
        progress = self._iteration(None)
        for resumed, max_iter in enumerate(store.header.sweep_limits):
            if resumed:
                stitch = store.stitch(progress.iteration).items()
                stitched_r2 = [
                    store.iteration(best).outcomes[response].r2 or 0.0 for response, best in stitch
                ]
                progress = on_resume(progress, stitched_r2, store.fitted)
            for _ in range(max_iter):
                progress = self._iteration(progress)
                if progress.stop:
                    break
        if progress.stop:
            self.emit(Notice(f"Stopped after iteration {progress.iteration}: {REASONS[progress.stop]}."))
        if store.settings.fill:
            self._closing(store.fill(progress.iteration), self.graphs.fill, progress.iteration)
        self._closing(store.calibration(progress.iteration), self.graphs.calibration, progress.iteration)
        self.claim.confirm()
        store.finish(progress.iteration)

    def _iteration(self, before: Progress | None) -> Progress:
        stage = self.store.iteration(before.iteration + 1 if before else 0)
        if not stage.committed:
            saved, progress = self._sweep(before) if before else self._baseline()
            self._commit(stage, saved, progress)
        after = stage.progress
        self.emit(IterationFinished(after.iteration, after.mean_r2, after.delta, len(after.active)))
        return after

    def _baseline(self) -> tuple[SavedStage, Progress]:
        steps = [Step(response, 0) for response in range(len(self.store.inputs.responses))]
        saved = self.graphs.sweep(self.store, "Iteration 0", steps)
        receipts = saved.receipts
        fitted = [response for response, receipt in receipts.items() if receipt.outcome.r2 is not None]
        if not fitted:
            causes = describe_problems(self.store, {r: receipt.outcome for r, receipt in receipts.items()})
            abandon(self.store)
            raise FitError(f"No response could be fitted. {some(causes, 3)}")
        return saved, after_baseline(*_scores(receipts), fitted)

    def _sweep(self, before: Progress) -> tuple[SavedStage, Progress]:
        store, settings, iteration = self.store, self.store.settings, before.iteration + 1
        names = store.inputs.responses
        companions = self.graphs.companions(store.fitted, before.active, settings.max_companions)
        steps = plan_sweep(settings.sweep, iteration, names, companions)
        saved = self.graphs.sweep(store, f"Iteration {iteration}", steps)
        receipts = saved.receipts

        gate = set(self.graphs.gate(store, iteration))
        passed = [response for response in before.active if names[response] in gate]
        capped = exceeds_cap(before.active, settings.max_companions)
        untaken = set(before.active).difference(*companions.values()) if capped else ()
        active = next_active(passed, untaken, store.fitted, before.history, settings.chain_stable)

        delta = max(receipt.outcome.delta for receipt in receipts.values())
        return saved, after_sweep(
            before,
            *_scores(receipts),
            delta,
            active,
            tol=settings.tol,
            patience=settings.patience,
            stable=settings.chain_stable,
        )

    def _closing(self, stage: Stage, fit: Callable[[Store, int], SavedStage], last_iteration: int) -> None:
        if not stage.committed:
            self._commit(stage, fit(self.store, last_iteration), None)

    def _commit(self, stage: Stage, saved: SavedStage, progress: Progress | None) -> None:
        packed = self.graphs.pack(stage, saved)
        self.claim.confirm()
        stage.write_commit(saved.receipts, packed, progress, saved.pruning)
        for description in describe_problems(self.store, stage.outcomes):
            self.emit(Caution(description))


def _scores(receipts: Mapping[int, Receipt]) -> tuple[list[float], list[float]]:
    outcomes = [receipt.outcome for receipt in receipts.values()]
    return [o.r2 for o in outcomes if o.r2 is not None], [o.rmse for o in outcomes if o.rmse is not None]
