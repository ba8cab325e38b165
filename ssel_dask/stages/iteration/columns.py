"""The columns that an iteration's members read. Training and replay both build them here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.stack.cross_fit import Member, Split, centre_within_folds
from ssel_dask.stack.datasets import TrainingRows


@dataclass(frozen=True)
class IterationInputs:
    features: Floats
    companions: Floats
    shadow: Floats | None = None
    joint: Mapping[str, Floats] = field(default_factory=dict)
    """Each joint model's prediction of the target."""

    def columns(self, reads: str) -> Floats:
        """Features, then companions, then the shadow."""
        if reads == "features":
            return self.features
        if reads in self.joint:
            return self.joint[reads][:, None]
        parts = [self.features] if reads == "both" else []
        return np.column_stack([*parts, self.companions, *([] if self.shadow is None else [self.shadow])])


class IterationDesign:
    """Every row of the dataset is a trial, whether or not the target is measured there."""

    def __init__(self, inputs: IterationInputs, dataset: TrainingRows, guarded: bool) -> None:
        """With ``guarded``, members that read features beside companions get those centred within folds."""
        self.inputs, self._dataset = inputs, dataset
        self.trials = np.arange(len(dataset.rows))

        @cache
        def columns(reads: str) -> Floats:
            if guarded and reads == "both":
                centred = centre_within_folds(inputs.companions, dataset.folds)
                return replace(inputs, companions=centred).columns(reads)
            return inputs.columns(reads)

        self.columns = columns

    def split(
        self, fold: int | None, rows: Ints, y: Floats, log: LogScale | None
    ) -> Callable[[Member], Split]:
        held_out = self._dataset.folds == (-1 if fold is None else fold)

        @cache
        def columns(reads: str) -> Split:
            x = self.columns(reads)
            return Split(
                x[rows], x[held_out], shared=self._dataset.shared(rows) if reads == "features" else None
            )

        return lambda member: columns(member.reads)
