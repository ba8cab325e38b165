"""The fill stage's learners, and the columns that each reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners import BUILT_IN, Learner
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.stages.fill.panel import Clues, Panel
from ssel_dask.stages.fill.scaled_kernel import fit_scaled_kernel
from ssel_dask.stages.fill.summaries import summarise

_STRONGEST = 32
_PROCESS_RESPONSES = 12
_KERNEL_RESPONSES = 96
_KERNEL_ROWS = 500
_MOST_FEATURES = 64


@dataclass(frozen=True)
class FillMember:
    columns: Callable[[Panel, Clues], Floats]
    learner: Callable[[Panel], Learner]
    fewest_rows: int = 0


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


def _process_columns(panel: Panel, clues: Clues) -> Floats:
    summaries = summarise(clues.measured, panel.strengths)
    return np.column_stack([clues.own, clues.corrected, summaries, clues.completed[:, :_PROCESS_RESPONSES]])


def _kernel_columns(panel: Panel, clues: Clues) -> Floats:
    gaps = np.isnan(clues.measured[:, np.flatnonzero(panel.gappy[:_KERNEL_RESPONSES])])
    return np.column_stack([clues.own, clues.completed[:, :_KERNEL_RESPONSES], gaps, _few_features(clues)])


@dataclass(frozen=True)
class _PanelKernel(BuiltIn):
    """Rows are alike by their responses, each counting by its strength, or by their features as well."""

    panel: Panel

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        strengths = np.abs(self.panel.strengths[:_KERNEL_RESPONSES])
        responses = np.sqrt(strengths / strengths.sum())
        responses = np.concatenate([responses, responses[self.panel.gappy[:_KERNEL_RESPONSES]] / 2])
        count = data.sample.x.shape[1] - len(responses) - 1
        features = np.full(count, max(count, 1) ** -0.5)
        mixes = [(0.5, 0.0), (0.35, 0.35)] if count else [(0.5, 0.0)]
        candidates = [np.concatenate([[0.25], left * responses, right * features]) for left, right in mixes]
        return Fit(fit_scaled_kernel(data.sample, candidates, _KERNEL_ROWS))


MEMBERS: Mapping[str, FillMember] = {
    "ridge": FillMember(_ridge_columns, lambda _: BUILT_IN["ridge"]),
    "kernel": FillMember(_kernel_columns, _PanelKernel),
    "trees": FillMember(_tree_columns, lambda _: BUILT_IN["extra_trees"]),
    "boosting": FillMember(_tree_columns, lambda _: BUILT_IN["lightgbm_huber"], fewest_rows=100),
    "process": FillMember(_process_columns, lambda _: BUILT_IN["gp_rough"], fewest_rows=100),
}
"""Names and columns are part of the stored format."""

SMOOTH_MEMBERS = ("ridge", "kernel")
"""The ones that are worth fitting again on a second scale."""
