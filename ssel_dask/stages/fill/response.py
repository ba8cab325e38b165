"""One response's fill on one dataset."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.stack.comparison import compare
from ssel_dask.stack.cross_fit import centre_within_folds, cross_fit
from ssel_dask.stack.datasets import DatasetEstimates, TrainingRows
from ssel_dask.stack.pruning import MemberErrors, Pruning
from ssel_dask.stack.scores import out_of_fold_mean
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.stack import MemberPredictions, Stack, Stacking, certain, has_few_groups
from ssel_dask.stack.target import Problem, Target
from ssel_dask.stack.weights import Prior
from ssel_dask.stages.fill.columns import readable_features
from ssel_dask.stages.fill.design import FillDesign
from ssel_dask.stages.fill.records import FillModel
from ssel_dask.stages.fill.scales import Scores
from ssel_dask.stages.members import fill_members

_PRIOR_ROWS = 50
_MOST_HINTS = 16


def fit_fill(
    position: int,
    dataset: TrainingRows,
    target: Target,
    own: Floats,
    others: Callable[[bool], Scores],
    pruning: Pruning,
    seed: int,
) -> tuple[FillModel, DatasetEstimates, MemberErrors, list[Problem]]:
    """``own`` is the chain's prediction. ``others`` gives the other responses, unskewed or not."""
    declared = fill_members(target)
    members = [member for member in declared if pruning.wants(member.name)] or declared[:1]
    scores = {log: others(log and not target.log) for log in {member.log for member in members}}
    if np.isnan(scores[members[0].log].measured[dataset.training]).all():
        members = []
    # A chain with no skill says little but its fold's mean label. With skill, real differences hide that.
    mean = out_of_fold_mean(target.values, dataset.folds)
    guarded = (
        compare(target.labels.errors(own), target.labels.errors(mean), dataset.groups).verdict != "better"
    )
    seed = derive_seed(seed, target.name, "fill")
    if members and target.labels.censored.any():
        target = replace(target, estimated={}, hints=_hints(dataset, own, others(True)))
    design = FillDesign(target, dataset, own, scores, guarded, seed)
    found = cross_fit(members, design, target, dataset, lambda _: seed)
    fits = [MemberPredictions.of(fit, target.bounds) for fit in found if not isinstance(fit, Problem)]

    fallback = certain(own[design.trials], design.knowledge)
    even = Prior(np.full(len(fits), 1 / (len(fits) + 1)), _PRIOR_ROWS)
    stacking = Stacking(fits, fallback, target, dataset, design.trials, design.shares)
    prior = pruning.prior([fit.name for fit in fits], even)
    weights = stacking.weights(prior, doubtful=has_few_groups(target, dataset))
    return (
        FillModel(position, design.scales, Stack.of(fits, weights[-1])),
        DatasetEstimates(position, design.trials.astype(np.int32), stacking.estimates(weights)),
        stacking.errors(),
        [each for each in found if isinstance(each, Problem)],
    )


def _hints(dataset: TrainingRows, own: Floats, others: Scores) -> Floats:
    """A row's other values tell how far beyond a limit it lies. They are chosen without reading a label."""
    own, centred = centre_within_folds(own, dataset.folds), others.predicted - others.predicted.mean(axis=0)
    likeness = np.abs((own - own.mean()) @ centred) / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    closest = others.about(np.argsort(-likeness, kind="stable")[:_MOST_HINTS])
    values = np.where(np.isnan(closest.measured), closest.predicted, closest.measured)
    return np.column_stack([own, values, readable_features(dataset.features)])
