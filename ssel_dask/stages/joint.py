"""The joint members of a sweep: each is cross-fitted once for a block of responses, on the shared folds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.learners.joint import JOINT, JointModel, JointSample, block_size, default_joint_learners
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.target import Target


class JointBlock(NamedTuple):
    dataset: int
    number: int
    responses: tuple[int, ...]
    learners: tuple[str, ...]
    folds: tuple[int, ...]
    """And -1, for the final model."""


class JointValues(Struct, frozen=True):
    values: Floats
    """(responses, rows of one fold)."""


class StoredJoint(Struct, frozen=True):
    model: JointModel


def joint_key(dataset: int, block: int, learner: str, fold: int | None = None) -> str:
    """Of the model, or of its values on a fold."""
    return f"{learner}_{dataset}_{block}" + ("" if fold is None else f".{fold}")


def joint_blocks(
    datasets: Sequence[TrainingRows], responses: Sequence[int], labels: int
) -> Iterator[JointBlock]:
    for position, dataset in enumerate(datasets):
        rows, columns = int(dataset.training.sum()), dataset.features.shape[1]
        if learners := tuple(default_joint_learners(rows, columns, len(responses), labels)):
            folds = tuple(np.union1d(dataset.folds, [-1]).tolist())
            count = -(-len(responses) // block_size(rows, columns))
            for index, block in enumerate(np.array_split(responses, count)):
                yield JointBlock(position, index, tuple(block.tolist()), learners, folds)


def fit_joint(
    learner: str, dataset: TrainingRows, targets: Sequence[Target], fold: int, seed: int
) -> tuple[StoredJoint, JointValues]:
    """The model without a fold, and its values there. A response on a log scale is learnt on it."""
    y = np.full((len(dataset.rows), len(targets)), np.nan)
    for column, target in zip(y.T, targets, strict=True):
        if len(rows := target.training_rows(dataset, fold)):
            values = target.stand_ins(rows)
            column[rows] = LogScale.of(values).forward(values) if target.log else values
    rows = np.flatnonzero(~np.isnan(y).all(axis=1))
    groups = None if dataset.groups is None else dataset.groups[rows]
    model = JOINT[learner].fit(JointSample(dataset.features[rows], y[rows], groups, seed))
    return StoredJoint(model), JointValues(
        model.predict(dataset.features[dataset.folds == fold]).T.astype(float)
    )
