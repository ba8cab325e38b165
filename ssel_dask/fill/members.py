"""The fill stage's learners, and the columns that each reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.ensemble.scaled_kernel import fit_scaled_kernel
from ssel_dask.fill.panel import Clues, Panel
from ssel_dask.fill.summaries import summarise
from ssel_dask.learners import BUILT_IN, Model, Sample

_STRONGEST = 32
_KERNEL_RESPONSES = 96
_KERNEL_ROWS = 500
_MOST_FEATURES = 64


@dataclass(frozen=True)
class FillMember:
    columns: Callable[[Panel, Clues], Floats]
    fit: Callable[[Panel, Sample], Model]


def _built_in(name: str) -> Callable[[Panel, Sample], Model]:
    return lambda panel, sample: BUILT_IN[name].fit(sample).stored()


def _few_features(clues: Clues) -> Floats:
    """Many features would drown the responses, and the chain's prediction already sums them up."""
    return clues.features if clues.features.shape[1] <= _MOST_FEATURES else clues.features[:, :0]


def _ridge_columns(panel: Panel, clues: Clues) -> Floats:
    return np.column_stack([clues.own, clues.completed[:, :_STRONGEST], clues.surprises[:, :_STRONGEST]])


def _tree_columns(panel: Panel, clues: Clues) -> Floats:
    """A common gap stays a gap, because what a laboratory chose to measure says something too."""
    responses = np.where(panel.gappy, clues.measured, clues.completed)[:, :_STRONGEST]
    summaries = summarise(clues.measured, panel.strengths)
    return np.column_stack([clues.own, clues.corrected, responses, summaries, _few_features(clues)])


def _kernel_columns(panel: Panel, clues: Clues) -> Floats:
    gaps = np.isnan(clues.measured[:, np.flatnonzero(panel.gappy[:_KERNEL_RESPONSES])])
    return np.column_stack([clues.own, clues.completed[:, :_KERNEL_RESPONSES], gaps, _few_features(clues)])


def _fit_kernel(panel: Panel, sample: Sample) -> Model:
    """Rows are alike by their responses, each counting by its strength, or by their features as well."""
    strengths = np.abs(panel.strengths[:_KERNEL_RESPONSES])
    responses = np.sqrt(strengths / strengths.sum()) / 2
    responses = np.concatenate([responses, responses[panel.gappy[:_KERNEL_RESPONSES]] / 2])
    features = np.ones(sample.x.shape[1] - len(responses) - 1)
    candidates = [np.concatenate([[0.25], responses, 0 * features])]
    if len(features):
        candidates.append(np.concatenate([[0.25], 0.7 * responses, 0.35 * features / np.sqrt(len(features))]))
    return fit_scaled_kernel(sample, candidates, _KERNEL_ROWS)


MEMBERS: Mapping[str, FillMember] = {
    "ridge": FillMember(_ridge_columns, _built_in("ridge")),
    "kernel": FillMember(_kernel_columns, _fit_kernel),
    "trees": FillMember(_tree_columns, _built_in("extra_trees")),
}
"""Names and columns are part of the stored format."""

SMOOTH_MEMBERS = ("ridge", "kernel")
"""The ones that are worth fitting again on a second scale."""
