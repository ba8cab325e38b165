"""The columns that fill's members read. Their names and contents are part of the stored format."""

from collections.abc import Callable, Mapping

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.features import Features
from ssel_dask.stages.fill.conditional import Conditional, FillInputs

_STRONGEST = 32
_PROCESS_RESPONSES = 12
_KERNEL_RESPONSES = 96
_MOST_FEATURES = 64
_SHARPNESS = (0, 1, 3)


def _corrected(conditional: Conditional, rows: FillInputs) -> Floats:
    return (rows.own + rows.correction)[:, None]


def _linear(conditional: Conditional, rows: FillInputs) -> Floats:
    return np.column_stack([rows.own, rows.completed[:, :_STRONGEST], rows.surprises[:, :_STRONGEST]])


def _trees(conditional: Conditional, rows: FillInputs) -> Floats:
    """A common gap stays a gap, because what a laboratory chose to measure says something too."""
    responses = np.where(conditional.gappy, rows.measured, rows.completed)[:, :_STRONGEST]
    summaries = _summaries(rows.measured, conditional.strengths)
    return np.column_stack([rows.own, rows.own + rows.correction, responses, summaries, rows.features])


def _process(conditional: Conditional, rows: FillInputs) -> Floats:
    summaries = _summaries(rows.measured, conditional.strengths)
    return np.column_stack(
        [rows.own, rows.own + rows.correction, summaries, rows.completed[:, :_PROCESS_RESPONSES]]
    )


def _kernel(conditional: Conditional, rows: FillInputs) -> Floats:
    gaps = np.isnan(rows.measured[:, np.flatnonzero(conditional.gappy[:_KERNEL_RESPONSES])])
    return np.column_stack([rows.own, rows.completed[:, :_KERNEL_RESPONSES], gaps, rows.features])


COLUMNS: Mapping[str, Callable[[Conditional, FillInputs], Floats]] = {
    "corrected": _corrected,
    "linear": _linear,
    "trees": _trees,
    "process": _process,
    "kernel": _kernel,
}


def kernel_scales(conditional: Conditional, columns: int) -> list[Floats]:
    """Rows are alike by their responses, each counting by its strength, or by their features as well."""
    strengths = np.abs(conditional.strengths[:_KERNEL_RESPONSES])
    responses = np.sqrt(strengths / strengths.sum())
    responses = np.concatenate([responses, responses[conditional.gappy[:_KERNEL_RESPONSES]] / 2])
    count = columns - len(responses) - 1
    features = np.full(count, max(count, 1) ** -0.5)
    mixes = [(0.5, 0.0), (0.35, 0.35)] if count else [(0.5, 0.0)]
    return [np.concatenate([[0.25], left * responses, right * features]) for left, right in mixes]


def readable_features(features: Features) -> Floats:
    """Many features would drown the responses, and the chain's prediction already sums them up."""
    return features[:] if features.shape[1] <= _MOST_FEATURES else np.empty((len(features), 0))


def _summaries(measured: Floats, strengths: Floats) -> Floats:
    """Means that favour strong responses ever more, then extremes, median, deviation and count."""
    known, values = ~np.isnan(measured), np.nan_to_num(measured)
    weights = np.power.outer(np.abs(strengths) / np.abs(strengths).max(), _SHARPNESS)
    # A mean of a few weak responses stays near 0.
    doubt = 0.2 * weights.mean(axis=0)
    means = np.einsum("ij,jk->ik", values * np.sign(strengths), weights)
    means /= np.einsum("ij,jk->ik", known, weights) + doubt
    count = np.maximum(known.sum(axis=1), 1)
    places = np.column_stack([0 * count, (count - 1) // 2, count - 1])
    ordered = np.take_along_axis(np.nan_to_num(np.sort(measured, axis=1)), places, axis=1)
    variance = np.square(values).sum(axis=1) / count - np.square(values.sum(axis=1) / count)
    return np.column_stack([means, ordered, np.sqrt(np.maximum(variance, 0)), known.sum(axis=1)])
