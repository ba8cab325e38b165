"""The joint members of a sweep: each is cross-fitted once for a block of responses, on the shared folds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask, positions
from ssel_dask.features import take_rows
from ssel_dask.learners.joint import JOINT, MOST_RESPONSES, JointModel, JointSample, default_joint_learners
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

    def model_keys(self, with_folds: bool) -> list[str]:
        folds = self.folds if with_folds else [-1]
        return [joint_key(self.dataset, self.number, each, fold) for each in self.learners for fold in folds]


class JointValues(Struct, frozen=True):
    """A joint model's predictions on the fold that it was fitted without."""

    probed: Floats
    """(responses, the fold's probe rows)."""
    others: Floats
    starts: Ints
    """Each response's span of ``others``: its measured rows in the fold that are not probed."""

    def of(self, output: int, probed: Mask) -> Floats:
        """On one response's rows in the fold, of which these are ``probed``."""
        values = np.empty(len(probed))
        values[probed] = self.probed[output]
        values[~probed] = self.others[self.starts[output] : self.starts[output + 1]]
        return values


class StoredJoint(Struct, frozen=True):
    model: JointModel


def joint_key(dataset: int, block: int, learner: str, fold: int = -1) -> str:
    """Of the model that was fitted without this fold."""
    return f"{learner}_{dataset}_{block}" + ("" if fold < 0 else f"_without_{fold}")


def values_key(dataset: int, block: int, learner: str, fold: int) -> str:
    return f"{joint_key(dataset, block, learner)}.{fold}"


def joint_blocks(
    datasets: Sequence[TrainingRows], responses: Sequence[int], labels: int
) -> Iterator[JointBlock]:
    for position, dataset in enumerate(datasets):
        rows, columns = int(dataset.training.sum()), dataset.features.shape[1]
        if learners := tuple(default_joint_learners(rows, columns, len(responses), labels)):
            folds = tuple(np.union1d(dataset.folds, [-1]).tolist())
            count = -(-len(responses) // MOST_RESPONSES)
            for index, block in enumerate(np.array_split(responses, count)):
                yield JointBlock(position, index, tuple(block.tolist()), learners, folds)


def fit_joint(
    learner: str,
    dataset: TrainingRows,
    probe: Ints,
    targets: Iterable[tuple[Ints, Target]],
    fold: int,
    seed: int,
) -> tuple[StoredJoint, JointValues]:
    """The model without a fold, and its values there. A response on a log scale is learnt on it.

    ``probe`` and the rows that each target lines up with are rows of the whole table.
    """
    probed = np.isin(dataset.rows, probe)
    rows, values, weights, held_out = [], [], [], []
    for own, target in targets:
        measured = np.flatnonzero(target.measured)
        places = positions(own[measured], dataset.rows, ascending=True)
        measured, places = measured[places >= 0], places[places >= 0]
        learnt = dataset.folds[places] != fold
        y = target.substituted(measured[learnt])
        precision = target.sample_weights(measured[learnt]) if len(y) else None
        rows.append(places[learnt])
        values.append(LogScale.of(y).forward(y) if target.log and len(y) else y)
        weights.append(np.ones(len(y)) if precision is None else precision)
        held_out.append(places[~learnt & ~probed[places]])
    weight = np.concatenate(weights)
    sample = JointSample(
        *(dataset.features, *_cells(rows), np.concatenate(values), len(rows), dataset.groups, seed),
        weights=weight if (weight != 1).any() else None,
        kinds=dataset.kinds,
    )
    model = JOINT[learner].fit(sample)
    starts = np.cumsum([0, *map(len, held_out)])
    return StoredJoint(model), JointValues(
        model.predict(take_rows(dataset.features, probed & (dataset.folds == fold))).T.astype(float),
        model.predict_cells(dataset.features, *_cells(held_out)) if starts[-1] else np.empty(0),
        starts,
    )


def _cells(rows: list[Ints]) -> tuple[Ints, Ints]:
    """From each response's rows, to each cell's row and response."""
    return np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))
