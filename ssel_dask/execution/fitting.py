"""What one response's fit reads in an iteration, gathered from the store.

On a large table a companion was predicted only on its own rows. On other training rows it is predicted by
its folds' models.
"""

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.chain.plan import Step
from ssel_dask.execution.session import Session
from ssel_dask.execution.shared_work import Baseline
from ssel_dask.predict.walk import Walk
from ssel_dask.stack.pruning import Pruning
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stages.iteration.records import JointColumns, JointPlace, Result
from ssel_dask.stages.iteration.response import ResponseFit, Sweep
from ssel_dask.stages.joint import JointBlock, JointValues, StoredJoint, fit_joint, values_key
from ssel_dask.store import Store
from ssel_dask.store.inputs import View

_ROWS_AT_ONCE = 4_000


class Delivered(Struct, frozen=True):
    """A companion's deliveries on the rows, beyond the probe, of all the responses that read it."""

    rows: Ints
    values: Floats


def delivered_key(companion: int) -> str:
    return f"delivered-{companion}"


def response_fit(session: Session, step: Step, pruning: Pruning | None) -> ResponseFit:
    store, settings = session.store, session.store.settings
    view, sweep = store.inputs.view(step.target), None
    if step.iteration:
        sweep = Sweep(
            iteration=step.iteration,
            companions=step.companions,
            deliveries=_companions(session, step, view),
            fresh=sorted(step.fresh),
            baseline=store.iteration(0).result(step.target, Result),
            shadowed=settings.gate == "shadow",
            joint=_joint_columns(store, step, view),
        )
    return ResponseFit(
        view.target,
        view.datasets,
        session.learners,
        settings.ensemble,
        settings.seed,
        sweep,
        pruning,
        store.inputs.is_large,
    )


def joint_fit(store: Store, block: JointBlock, learner: str, fold: int) -> tuple[StoredJoint, JointValues]:
    inputs, seed = (
        store.inputs,
        derive_seed(store.settings.seed, values_key(block.dataset, block.number, learner, fold)),
    )
    targets = ((view.rows, view.target) for view in map(inputs.view, block.responses))
    return fit_joint(learner, inputs.datasets[block.dataset], inputs.probe, targets, fold, seed)


def predict_deliveries(session: Session, iteration: int, response: int, rows: Ints) -> Floats:
    """On these ascending training rows, each by the models that were fitted without its fold."""
    store, values = session.store, np.empty(len(rows))
    folds = store.inputs.folds[rows]
    for fold in np.unique(folds).tolist():
        own = np.flatnonzero(folds == fold)
        for part in np.split(own, range(_ROWS_AT_ONCE, len(own), _ROWS_AT_ONCE)):
            datasets = store.inputs.datasets_on(rows[part])
            walk = Walk(store, datasets, len(part), trust=session.trust, fold=fold, expected=[response])
            values[part] = walk.deliveries(iteration, response)
    return values


def _companions(session: Session, step: Step, view: View) -> Floats:
    """(rows, companions), each from the iteration that the plan names."""
    store, inputs, stage = session.store, session.store.inputs, session.store.iteration(step.iteration)
    probed = store.iteration(step.prediction_iteration).lines("delivery", step.companions)
    for line, companion in zip(probed, step.companions, strict=True):
        if companion in step.fresh:
            fresh = stage.saved_line("delivery", companion)
            np.copyto(line, fresh, where=inputs.training[inputs.probe])
    deliveries = np.empty((len(view.rows), len(step.companions)))
    deliveries[view.probed] = probed.T[inputs.companion_rows]
    if len(others := np.delete(np.arange(len(view.rows)), view.probed)):
        rows = view.rows[others]
        for column, companion in enumerate(step.companions):
            saved = None if companion in step.fresh else stage.shared(delivered_key(companion), Delivered)
            deliveries[others, column] = (
                saved.values[positions(rows, saved.rows, ascending=True)]
                if saved
                else predict_deliveries(session, step.training_iteration(companion), companion, rows)
            )
    return deliveries


def _joint_columns(store: Store, step: Step, view: View) -> dict[int, JointColumns]:
    """From a sweep that already has them, or else from this sweep's joint fits."""
    stage, found = store.iteration(step.iteration), {}
    if step.iteration > 1:
        fits = store.iteration(step.iteration - 1).result(step.target, Result).datasets
        if carried := {fit.dataset: fit.joint for fit in fits if fit.joint}:
            return carried
    for block in store.derived(Baseline, 0).joint_blocks:
        if step.target in block.responses:
            output, dataset = block.responses.index(step.target), view.datasets[block.dataset]
            probed = np.isin(dataset.rows, view.probed)
            columns = {learner: np.empty(len(probed)) for learner in block.learners}
            for learner, column in columns.items():
                for fold in block.folds:
                    saved = stage.needed(values_key(block.dataset, block.number, learner, fold), JointValues)
                    column[dataset.folds == fold] = saved.of(output, probed[dataset.folds == fold])
            found[block.dataset] = JointColumns(JointPlace(step.iteration, block.number, output), columns)
    return found
