"""The functions that workers run. They take and return small tokens. Arrays go through the store."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.chain.plan import Step
from ssel_dask.chain.stopping import change_score
from ssel_dask.execution.session import Job, open_session
from ssel_dask.execution.shared_work import Baseline, fill_scores
from ssel_dask.predict.calibrations import DEPENDENCE, GROUNDS, Calibrations
from ssel_dask.predict.question import Answer, Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.cross_fit import Member
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.effort import Effort, choose_effort
from ssel_dask.stack.scores import score
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.target import Problem
from ssel_dask.stages.fill.records import FillResult, ResponseFill
from ssel_dask.stages.fill.response import fit_fill
from ssel_dask.stages.fill.scales import Scores
from ssel_dask.stages.iteration.cells import Cell
from ssel_dask.stages.iteration.records import JointColumns, JointPlace, Result
from ssel_dask.stages.iteration.response import ResponseFit, Sweep
from ssel_dask.stages.joint import JointBlock, JointValues, StoredJoint, fit_joint, joint_key
from ssel_dask.store import Store
from ssel_dask.store.groups import Checksums
from ssel_dask.store.importance import importance_frame
from ssel_dask.store.stages import Block, Outcome, Receipt, SavedFit
from ssel_dask.tables import NewRows

ITERATION_LINES = ("delivery", "prediction")
FILL_LINES = ("prediction",)
CALIBRATION_LINES = ("score",)
EFFORT = "effort"


class _SavedCell(Struct):
    cell: Cell | None = None
    problem: Problem | None = None


def fit_response(
    job: Job, step: Step, effort: Effort | None, shared_out: bool, *waited_for: object
) -> Receipt:
    store = open_session(job).store
    inputs, stage = store.inputs, store.iteration(step.iteration)
    if saved := stage.saved(step.target, SavedFit):
        return saved.receipt
    fit = _response_fit(job, step, effort)

    def cells(dataset: int, members: Sequence[Member]) -> list[Cell | Problem]:
        saved = (stage.saved(_cell_key(step, dataset, member), _SavedCell) for member in members)
        return [
            (each and (each.cell or each.problem)) or fit.cells(dataset, [member])[0]
            for each, member in zip(saved, members, strict=True)
        ]

    result, model = fit.run(cells if shared_out else None)
    delivery = result.deliveries(inputs.datasets, inputs.rows, fit.target.bounds)
    outcome = Outcome(problems=tuple(result.problems))
    if result.datasets:
        delta = 0.0
        if step.iteration:
            previous = store.iteration(step.iteration - 1).lines("delivery", [step.target])[0]
            delta = change_score(delivery[inputs.training], previous[inputs.training])
        scored = result.scored
        outcome = Outcome(scored.score.r2, scored.score.rmse, scored.dataset, delta, outcome.problems)
    lines = {"delivery": delivery, "prediction": result.values(inputs.datasets, inputs.rows)}
    return stage.save_fit(step.target, outcome, lines, result, model)


def fit_share(job: Job, step: Step, effort: Effort | None, share: int, shares: int) -> None:
    """Some of a response's cells, so that a few responses can keep many cores busy."""
    stage = open_session(job).store.iteration(step.iteration)
    if stage.saved(step.target, SavedFit):
        return
    fit = _response_fit(job, step, effort)
    for dataset, member in [(index, member) for index in fit.targets for member in fit.members(index)][
        share::shares
    ]:
        if not stage.saved(key := _cell_key(step, dataset, member), _SavedCell):
            (found,) = fit.cells(dataset, [member])
            stage.save(key, _SavedCell(cell=found) if isinstance(found, Cell) else _SavedCell(problem=found))


def _cell_key(step: Step, dataset: int, member: Member) -> str:
    return f"{step.target}-{dataset}-{member.name.encode().hex()[:16]}{derive_seed(member.name)}"


def _response_fit(job: Job, step: Step, effort: Effort | None) -> ResponseFit:
    session = open_session(job)
    store, settings = session.store, session.store.settings
    sweep = None
    if step.iteration:
        baseline = store.iteration(0).result(step.target, Result)
        companions, joint = _companions(store, step), _joint_columns(store, step)
        sweep = Sweep(step.iteration, step.companions, companions, baseline, settings.gate == "shadow", joint)
    target = store.inputs.target(step.target)
    return ResponseFit(
        target, store.inputs.datasets, session.learners, settings.ensemble, settings.seed, sweep, effort
    )


def _companions(store: Store, step: Step) -> Floats:
    """(rows, companions), each from the iteration that the plan names."""
    inputs = store.inputs
    deliveries = store.iteration(step.prediction_iteration).lines("delivery", step.companions)
    for line, companion in zip(deliveries, step.companions, strict=True):
        if step.training_iteration(companion) == step.iteration:
            np.copyto(
                line, store.iteration(step.iteration).saved_line("delivery", companion), where=inputs.training
            )
    return deliveries.T[inputs.companion_rows]


def _joint_columns(store: Store, step: Step) -> dict[int, JointColumns]:
    """From the sweep before if that had them, or else from this sweep's joint fits."""
    if step.iteration > 1:
        before = store.iteration(step.iteration - 1).result(step.target, Result).datasets
        if carried := {fit.dataset: fit.joint for fit in before if fit.joint}:
            return carried
    stage, found = store.iteration(step.iteration), {}
    for block in (
        block for block in store.derived(Baseline, 0).joint_blocks if step.target in block.responses
    ):
        output, folds = block.responses.index(step.target), store.inputs.datasets[block.dataset].folds
        columns = {learner: np.empty(len(folds)) for learner in block.learners}
        for learner, column in columns.items():
            for fold in block.folds:
                saved = stage.needed(joint_key(block.dataset, block.number, learner, fold), JointValues)
                column[folds == fold] = saved.values[output]
        found[block.dataset] = JointColumns(JointPlace(step.iteration, block.number, output), columns)
    return found


def fit_joint_fold(job: Job, iteration: int, block: JointBlock, learner: str, fold: int) -> None:
    store = open_session(job).store
    stage, dataset = store.iteration(iteration), store.inputs.datasets[block.dataset]
    key, model_key = (joint_key(block.dataset, block.number, learner, each) for each in (fold, None))
    if stage.saved(key, JointValues) and (fold >= 0 or stage.saved(model_key, StoredJoint)):
        return
    targets = [store.inputs.target(response).on(dataset) for response in block.responses]
    model, values = fit_joint(learner, dataset, targets, fold, derive_seed(store.settings.seed, key))
    if fold < 0:
        stage.save(model_key, model)
    stage.save(key, values)


def gather(job: Job, *waited_for: object) -> None:
    """One future for many to depend on, where each would otherwise depend on all of these."""


def weigh_pilots(
    job: Job, stage_name: str, pilots: Sequence[int], responses: int, *waited_for: object
) -> Effort:
    stage = open_session(job).store.stage(stage_name)
    if stage_name.startswith("fill"):
        errors = [each for pilot in pilots for each in stage.saved_result(pilot, FillResult).errors]
    else:
        errors = [
            fit.errors for pilot in pilots for fit in stage.saved_result(pilot, Result).datasets if fit.errors
        ]
    stage.save(EFFORT, effort := choose_effort(errors, responses))
    return effort


def choose_companions(job: Job, targets: list[int], active: Ints, cap: int) -> dict[int, list[int]]:
    return open_session(job).store.derived(Baseline, 0).closest(targets, active, cap)


def importance_partition(responses: Sequence[int], job: Job, iteration: int) -> pd.DataFrame:
    store = open_session(job).store
    stage = store.iteration(iteration)
    results = ((response, stage.saved_result(response, Result)) for response in responses)
    return importance_frame(store, iteration, results)


def fill_response(job: Job, last_iteration: int, response: int, effort: Effort | None) -> Receipt:
    store = open_session(job).store
    inputs, stage, own_rows = store.inputs, store.fill(last_iteration), store.derived(OwnRows, last_iteration)
    if saved := stage.saved(response, SavedFit):
        return saved.receipt
    pool, target = store.derived(Baseline, 0).fill_pool(response), inputs.target(response)
    own, fits = own_rows.predictions(np.array([response]))[0], []
    for position in own_rows.chain(response):
        dataset = inputs.datasets[position]

        def others(unskewed: bool, rows: Ints = dataset.rows) -> Scores:
            scores = fill_scores(store, last_iteration, pool, unskewed)
            return scores if len(rows) == inputs.rows else scores.take(rows)

        fits.append(
            fit_fill(
                position,
                dataset,
                target.on(dataset),
                own[dataset.rows],
                others,
                effort or Effort(),
                store.settings.seed,
            )
        )
    models, trials, errors, problems = map(list, zip(*fits, strict=True))
    model = ResponseFill.of(pool, models)
    gaps = own_rows.fills_by(model, response, hide=False)
    filled = [*(each.once_each() for each in trials), *gaps]
    values = first_available(
        inputs.rows, ((inputs.datasets[f.dataset].rows[f.rows], f.estimates.values) for f in filled)
    )
    scored = target.measured & ~np.isnan(values)
    found = score(target.labels[scored], values[scored])
    outcome = Outcome(found.r2, found.rmse, problems=tuple(chain.from_iterable(problems)))
    return stage.save_fit(response, outcome, {"prediction": values}, FillResult(trials, gaps, errors), model)


def fit_grounds(job: Job, last_iteration: int) -> None:
    store = open_session(job).store
    store.calibration(last_iteration).save(GROUNDS, store.derived(Calibrations, last_iteration).grounds)


def calibrate_batch(job: Job, last_iteration: int, responses: list[int]) -> dict[int, Receipt]:
    store = open_session(job).store
    stage = store.calibration(last_iteration)
    saved = {response: fit.receipt for response in responses if (fit := stage.saved(response, SavedFit))}
    if len(saved) == len(responses):
        return saved
    return {
        response: stage.save_fit(response, Outcome(), {"score": scores}, None, calibration)
        for response, (calibration, scores) in store.derived(Calibrations, last_iteration)
        .fit_batch(responses)
        .items()
    }


def fit_dependence(job: Job, last_iteration: int, *waited_for: object) -> None:
    store = open_session(job).store
    stage, calibrations = store.calibration(last_iteration), store.derived(Calibrations, last_iteration)
    stage.save(
        DEPENDENCE, calibrations.fit_dependence(lambda response: stage.saved_fit(response).lines["score"])
    )


def pack_block(job: Job, stage: str, block: Block, lines: Sequence[str]) -> Checksums:
    return open_session(job).store.stage(stage).pack_block(block, lines)


def pack_shared(job: Job, stage: str, key: str) -> Checksums:
    return open_session(job).store.stage(stage).pack_shared(key)


def predict_chunk(job: Job, rows: NewRows, question: Question) -> Answer:
    return open_session(job).replay.predict(rows, question)
