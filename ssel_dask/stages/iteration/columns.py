"""The columns that an iteration's members read. Training and replay both build them here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features, take_rows
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.stack.cross_fit import Member, Split, fold_shifts
from ssel_dask.stack.datasets import TrainingRows


@dataclass(frozen=True)
class IterationInputs:
    features: Features
    companions: Floats
    shadow: Floats | None = None
    joint: Mapping[str, Floats] = field(default_factory=dict)
    """Each joint model's prediction of the target."""
    shift: Floats | float = 0.0
    """Added to the companions of members that read features too. It centres them within folds."""

    def columns(self, reads: str) -> Features:
        """Features, then companions, then the shadow."""
        if reads == "features":
            return self.features
        if reads in self.joint:
            return self.joint[reads][:, None]
        parts = [self.features[:], self.companions + self.shift] if reads == "both" else [self.companions]
        return np.column_stack([*parts, *([] if self.shadow is None else [self.shadow])])


class IterationDesign:
    """Every row of the dataset is a trial, whether or not the target is measured there."""

    def __init__(self, inputs: IterationInputs, dataset: TrainingRows, guarded: bool) -> None:
        """With ``guarded``, members that read features beside companions get those centred within folds."""
        self._dataset, self.trials = dataset, np.arange(len(dataset.rows))
        self.shifts = fold_shifts(inputs.companions, dataset.folds) if guarded else None
        """(folds + 1, companions), with the last for prediction rows."""
        self.columns = cache(
            (inputs if self.shifts is None else replace(inputs, shift=self.shifts[dataset.folds])).columns
        )

    def split(
        self, fold: int | None, rows: Ints, y: Floats, log: LogScale | None
    ) -> Callable[[Member], Split]:
        held_out = self._dataset.folds == (-1 if fold is None else fold)

        @cache
        def columns(reads: str) -> Split:
            x = self.columns(reads)
            shared = self._dataset.shared(rows) if reads == "features" else None
            kinds = self._dataset.kinds if reads in ("features", "both") else None
            return Split(x[rows], take_rows(x, held_out), shared=shared, kinds=kinds)

        return lambda member: columns(member.reads)
