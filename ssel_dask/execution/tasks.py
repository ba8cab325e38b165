"""The functions that workers run. They take and return small tokens. Arrays go through the store."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Ints
from ssel_dask.chain.gates import active_by_importance, active_by_shadow
from ssel_dask.chain.plan import Step
from ssel_dask.chain.stopping import change_score
from ssel_dask.execution.fill_scores import FillScores
from ssel_dask.execution.fitting import (
    Delivered,
    delivered_key,
    joint_fit,
    predict_deliveries,
    response_fit,
)
from ssel_dask.execution.session import Job, open_session
from ssel_dask.execution.shared_work import Baseline
from ssel_dask.options.settings import Settings
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.cross_fit import Member
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.pruning import Pruning, choose_pruning
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.target import Problem
from ssel_dask.stages.fill.records import FillResult, ResponseFill
from ssel_dask.stages.fill.response import fit_fill
from ssel_dask.stages.iteration.cells import Cell
from ssel_dask.stages.iteration.records import Result
from ssel_dask.stages.joint import JointBlock, JointValues, StoredJoint, joint_key, values_key
from ssel_dask.store.groups import Checksums
from ssel_dask.store.importance import importance_frame
from ssel_dask.store.stages import Block, Outcome, Receipt, SavedFit

ITERATION_LINES = ("delivery", "prediction")
FILL_LINES = ("prediction",)
PRUNING = "pruning"


class _SavedCell(Struct):
    cell: Cell | None = None
    problem: Problem | None = None


def fit_response(
    job: Job, step: Step, pruning: Pruning | None, shared_out: bool, *waited_for: object
) -> Receipt:
    store = open_session(job).store
    stage = store.iteration(step.iteration)
    if saved := stage.saved(step.target, SavedFit):
        return saved.receipt
    fit, view = response_fit(open_session(job), step, pruning), store.inputs.view(step.target)

    def cells(dataset: int, members: Sequence[Member]) -> list[Cell | Problem]:
        saved = (stage.saved(_cell_key(step, dataset, member), _SavedCell) for member in members)
        return [
            (each and (each.cell or each.problem)) or fit.cells(dataset, [member])[0]
            for each, member in zip(saved, members, strict=True)
        ]

    result, models = fit.run(cells if shared_out else None)
    delivery = result.deliveries(view.datasets, len(view.rows), view.target.bounds)
    outcome = Outcome(problems=tuple(result.problems))
    if result.datasets:
        delta, scored = 0.0, result.scored
        if fit.sweep:
            before = (
                store.iteration(step.iteration - 1).result(step.target, Result)
                if step.iteration > 1
                else fit.sweep.baseline
            )
            previous, training = (
                before.deliveries(view.datasets, len(view.rows), view.target.bounds),
                store.inputs.training[view.rows],
            )
            delta = change_score(delivery[training], previous[training])
        outcome = Outcome(scored.score.r2, scored.score.rmse, scored.dataset, delta, outcome.problems)
    lines = {
        "delivery": delivery[view.probed],
        "prediction": result.values(view.datasets, len(view.rows))[view.probed],
    }
    records = {"result": result, "model": models.pop(-1)} | ({"folds": models} if fit.large else {})
    return stage.save_fit(step.target, outcome, lines, **records)


def fit_share(job: Job, step: Step, pruning: Pruning | None, share: int, shares: int) -> None:
    """Some of a response's cells, so that a few responses can keep many cores busy."""
    session = open_session(job)
    stage = session.store.iteration(step.iteration)
    if stage.saved(step.target, SavedFit):
        return
    fit = response_fit(session, step, pruning)
    for dataset, member in [(index, member) for index in fit.targets for member in fit.members(index)][
        share::shares
    ]:
        if not stage.saved(key := _cell_key(step, dataset, member), _SavedCell):
            (found,) = fit.cells(dataset, [member])
            stage.save(key, _SavedCell(cell=found) if isinstance(found, Cell) else _SavedCell(problem=found))


def _cell_key(step: Step, dataset: int, member: Member) -> str:
    return f"{step.target}-{dataset}-{member.name.encode().hex()[:16]}{derive_seed(member.name)}"


def deliver(job: Job, iteration: int, companion: int, readers: Ints) -> None:
    """One pass through a companion's models serves all the responses that read it in this sweep."""
    session = open_session(job)
    inputs, stage = session.store.inputs, session.store.iteration(iteration)
    if not stage.saved(delivered_key(companion), Delivered):
        rows = np.unique(np.concatenate([inputs.training_records.column(reader)[0] for reader in readers]))
        stage.save(
            delivered_key(companion),
            Delivered(rows, predict_deliveries(session, iteration - 1, companion, rows)),
        )


def fit_joint_fold(job: Job, iteration: int, block: JointBlock, learner: str, fold: int) -> None:
    store = open_session(job).store
    stage = store.iteration(iteration)
    key, model_key = (name(block.dataset, block.number, learner, fold) for name in (values_key, joint_key))
    kept = fold < 0 or store.inputs.is_large
    if stage.saved(key, JointValues) and (not kept or stage.saved(model_key, StoredJoint)):
        return
    model, values = joint_fit(store, block, learner, fold)
    if kept:
        stage.save(model_key, model)
    stage.save(key, values)


def gather(job: Job, *waited_for: object) -> None:
    """One future for many to depend on, where each would otherwise depend on all of these."""


def weigh_pilots(
    job: Job, stage_name: str, pilots: Sequence[int], responses: int, *waited_for: object
) -> Pruning:
    stage = open_session(job).store.stage(stage_name)
    if stage_name.startswith("fill"):
        errors = [each for pilot in pilots for each in stage.saved_result(pilot, FillResult).errors]
    else:
        errors = [
            fit.errors for pilot in pilots for fit in stage.saved_result(pilot, Result).datasets if fit.errors
        ]
    stage.save(PRUNING, pruning := choose_pruning(errors, responses))
    return pruning


def choose_companions(job: Job, targets: list[int], active: Ints, cap: int) -> dict[int, list[int]]:
    return open_session(job).store.derived(Baseline, 0).closest(targets, active, cap)


def importance_partition(responses: Sequence[int], job: Job, iteration: int) -> pd.DataFrame:
    store = open_session(job).store
    stage = store.iteration(iteration)
    results = ((response, stage.saved_result(response, Result)) for response in responses)
    return importance_frame(store, iteration, results)


def gate(job: Job, responses: Sequence[int], iteration: int) -> list[str]:
    return passing(open_session(job).store.settings, importance_partition(responses, job, iteration))


def passing(settings: Settings, importance: Any, scheduler: Any = None) -> list[str]:
    if settings.gate == "shadow":
        return active_by_shadow(importance, scheduler=scheduler)
    return active_by_importance(importance, thresh=settings.threshold, scheduler=scheduler)


def fill_response(job: Job, last_iteration: int, response: int, pruning: Pruning | None) -> Receipt:
    store = open_session(job).store
    inputs, stage, scores = (
        store.inputs,
        store.fill(last_iteration),
        store.derived(FillScores, last_iteration),
    )
    if saved := stage.saved(response, SavedFit):
        return saved.receipt
    pool, view = store.derived(Baseline, 0).fill_pool(response), inputs.view(response)
    chain, fits = store.stitched(response, last_iteration), []
    own = chain.values(view.datasets, len(view.rows))
    for position in (fit.dataset for fit in chain.datasets):
        dataset = view.datasets[position]
        others = partial(scores.on, view.rows[dataset.rows], pool)
        target = view.target.on(dataset)
        fits.append(
            fit_fill(
                position,
                dataset,
                target,
                own[dataset.rows],
                others,
                pruning or Pruning(),
                store.settings.seed,
            )
        )
    models, trials, errors, problems = map(list, zip(*fits, strict=True))
    model = ResponseFill.of(pool, models, predicts_gaps=not inputs.is_large)
    gaps = (
        None
        if inputs.is_large
        else store.derived(OwnRows, last_iteration).fills_by(model, response, hide=False)
    )
    filled = [*(each.once_each() for each in trials), *(gaps or [])]
    values = first_available(
        len(view.rows), ((view.datasets[f.dataset].rows[f.rows], f.estimates.values) for f in filled)
    )
    found = view.target.score(values)
    outcome = Outcome(found.r2, found.rmse, problems=tuple(each for some in problems for each in some))
    return stage.save_fit(
        response,
        outcome,
        {"prediction": values[view.probed]},
        result=FillResult(trials, gaps, errors),
        model=model,
    )


def fit_domains(job: Job, last_iteration: int) -> None:
    open_session(job).store.derived(Calibrations, last_iteration).save_domains()


def calibrate_batch(job: Job, last_iteration: int, responses: list[int]) -> dict[int, Receipt]:
    return open_session(job).store.derived(Calibrations, last_iteration).save_batch(responses)


def fit_dependence(job: Job, last_iteration: int, *waited_for: object) -> None:
    open_session(job).store.derived(Calibrations, last_iteration).save_dependence()


def pack_block(job: Job, stage: str, block: Block, lines: Sequence[str]) -> Checksums:
    return open_session(job).store.stage(stage).pack_block(block, lines)


def pack_shared(job: Job, stage: str, key: str) -> Checksums:
    return open_session(job).store.stage(stage).pack_shared(key)
