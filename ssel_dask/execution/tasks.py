"""The functions that workers run. They take and return small tokens. Arrays go through the store."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.chain.companions import most_correlated
from ssel_dask.chain.plan import Step
from ssel_dask.chain.stopping import change_score
from ssel_dask.execution.session import Job, Session, open_session
from ssel_dask.predict.replay import Answer, Question
from ssel_dask.stack.cell import Cell, Member
from ssel_dask.stack.inputs import derive_seed
from ssel_dask.stack.intervals import DEFAULT_LEVEL
from ssel_dask.stack.records import Problem, Result
from ssel_dask.stack.response import ResponseFit, Sweep
from ssel_dask.stages.fill.response import Known, fit_response_fill, pool_size
from ssel_dask.store import Store
from ssel_dask.store.groups import Checksums
from ssel_dask.store.importance import importance_frame
from ssel_dask.store.stages import Block, Outcome, Receipt, SavedFit
from ssel_dask.tables import NewRows

ITERATION_LINES = ("delivery", "prediction")
FILL_LINES = ("prediction", "half_width")


class _SavedCell(Struct):
    cell: Cell | None = None
    problem: Problem | None = None


def fit_response(job: Job, step: Step, *waited_for: object) -> Receipt:
    session = open_session(job)
    store, inputs = session.store, session.store.inputs
    stage = store.iteration(step.iteration)
    if saved := stage.saved(step.target, SavedFit):
        return saved.receipt
    fit = _response_fit(session, step)

    def cell(dataset: int, member: Member) -> Cell | Problem:
        shared = stage.saved(_cell_key(step, dataset, member), _SavedCell) if step.iteration == 0 else None
        return (shared and (shared.cell or shared.problem)) or fit.cell(dataset, member)

    result, model = fit.run(cell if waited_for else None)
    delivery = result.deliveries(inputs.views, inputs.rows, fit.target.bounds)
    outcome = Outcome(problems=tuple(result.problems))
    if result.datasets:
        delta = 0.0
        if step.iteration:
            previous = store.iteration(step.iteration - 1).lines("delivery", [step.target])[0]
            delta = change_score(delivery[inputs.training], previous[inputs.training])
        scored = result.scored
        outcome = Outcome(scored.score.r2, scored.score.rmse, scored.dataset, delta, outcome.problems)
    lines = {"delivery": delivery, "prediction": result.values(inputs.views, inputs.rows)}
    return stage.save_fit(step.target, outcome, lines, result, model)


def fit_share(job: Job, step: Step, share: int, shares: int) -> None:
    """Some of a response's cells, so that a few responses can keep many cores busy."""
    session = open_session(job)
    stage = session.store.iteration(step.iteration)
    if stage.saved(step.target, SavedFit):
        return
    fit = _response_fit(session, step)
    for dataset, member in list(fit.members())[share::shares]:
        if not stage.saved(key := _cell_key(step, dataset, member), _SavedCell):
            fitted = fit.cell(dataset, member)
            stage.save(
                key, _SavedCell(cell=fitted) if isinstance(fitted, Cell) else _SavedCell(problem=fitted)
            )


def _cell_key(step: Step, dataset: int, member: Member) -> str:
    return f"{step.target}-{dataset}-{member.name.encode().hex()[:16]}{derive_seed(member.name)}"


def _response_fit(session: Session, step: Step) -> ResponseFit:
    store, settings = session.store, session.store.settings
    sweep = None
    if step.iteration:
        baseline = store.iteration(0).result(step.target, Result)
        sweep = Sweep(
            step.iteration, step.companions, _companions(store, step), baseline, settings.gate == "shadow"
        )
    target = store.inputs.target(step.target)
    return ResponseFit(target, store.inputs.views, session.learners, settings.ensemble, settings.seed, sweep)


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


def choose_companions(job: Job, targets: list[int], active: Ints, cap: int) -> dict[int, list[int]]:
    session = open_session(job)
    candidates = session.fitted_by_name[np.isin(session.fitted_by_name, active)]
    return most_correlated(targets, session.profiles[targets], candidates, session.profiles[candidates], cap)


def importance_partition(responses: Sequence[int], job: Job, iteration: int) -> pd.DataFrame:
    store = open_session(job).store
    stage = store.iteration(iteration)
    results = ((response, stage.saved_result(response, Result)) for response in responses)
    return importance_frame(store, iteration, results)


def fill_response(job: Job, last_iteration: int, response: int) -> Receipt:
    session = open_session(job)
    store, inputs = session.store, session.store.inputs
    stage = store.fill(last_iteration)
    if saved := stage.saved(response, SavedFit):
        return saved.receipt
    candidates, size = session.fitted_by_name, pool_size(inputs.rows)
    others = np.sort(candidates[candidates != response])
    if len(others) > size:
        own = session.profiles[[response]]
        others = np.array(
            most_correlated([response], own, candidates, session.fitted_profiles, size)[response]
        )
    chain = store.iteration(store.stitch(last_iteration)[response]).result(response, Result)
    measured = inputs.labels(np.append(others, response))
    known = Known(
        chain.values(inputs.views, inputs.rows),
        chain.half_widths(inputs.views, inputs.rows),
        store.stitched_predictions(others, last_iteration),
        measured[:-1],
        inputs.logged[others],
        inputs.plausible[:, others],
    )
    target, ranked = inputs.target(response), [fit.dataset for fit in chain.datasets]
    seed = derive_seed(store.settings.seed, target.name, "fill")
    result, model, problems = fit_response_fill(target, inputs.views, ranked, others, known, seed)
    lines = model.predict(inputs.views, known, np.isnan(measured[-1]), target.bounds, DEFAULT_LEVEL)
    outcome = Outcome(result.score.r2, result.score.rmse, problems=tuple(problems))
    return stage.save_fit(response, outcome, dict(zip(FILL_LINES, lines, strict=True)), result, model)


def pack_block(job: Job, stage: str, block: Block, lines: Sequence[str]) -> Checksums:
    return open_session(job).store.stage(stage).pack_block(block, lines)


def predict_chunk(job: Job, rows: NewRows, question: Question) -> Answer:
    return open_session(job).replay.predict(rows, question)
