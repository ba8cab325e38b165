"""Fill's trials: each measured row as it is, and again with some of its other values hidden."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.log_scale import LogScale
from ssel_dask.learners.scaled_kernel import ScaledKernel
from ssel_dask.stack.cross_fit import Member, Split, centre_within_folds
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.target import Target
from ssel_dask.stages.fill.columns import COLUMNS, kernel_scales, readable_features
from ssel_dask.stages.fill.conditional import Conditional
from ssel_dask.stages.fill.records import FillScale
from ssel_dask.stages.fill.scales import Scores

_ENOUGH_COPIES = 400
_MOST_COPIES_A_ROW = 3
_MOST_COPIES = 1_000
_COPIES_SHARE = 0.25
"""All the copies together count this much beside the rows as they were measured."""


class FillDesign:
    def __init__(
        self,
        target: Target,
        dataset: TrainingRows,
        own: Floats,
        others: Mapping[bool, Scores],
        guarded: bool,
        seed: int,
    ) -> None:
        """``others`` holds the other responses as members on the plain and the log scale see them.

        With ``guarded``, learners get the chain's prediction centred within folds.
        """
        self._dataset, self._own, self._others, self._guarded = dataset, own, others, guarded
        self._random = np.random.default_rng(seed)
        measured = np.flatnonzero(target.measured)
        copies = min(-(-_ENOUGH_COPIES // len(measured)), _MOST_COPIES_A_ROW)
        copied = self._random.permutation(np.tile(measured, copies))[:_MOST_COPIES]
        self.intact = len(measured)
        self.trials = np.concatenate([measured, copied])
        self.shares = np.append(
            np.ones(self.intact), np.full(len(copied), _COPIES_SHARE * self.intact / len(copied))
        )
        self.knowledge = np.zeros(len(self.trials))
        self.scales: list[FillScale] = []
        """The final model's. The first gives a row's knowledge."""
        self._hidden: dict[int | None, Mask] = {}

    def split(
        self, fold: int | None, rows: Ints, y: Floats, log: LogScale | None
    ) -> Callable[[Member], Split]:
        dataset, others = self._dataset, self._others[log is not None]
        lowest = float(log.back(y.min()[None])[0]) if log else -np.inf
        own = log.forward(np.maximum(self._own, lowest)) if log else self._own
        labels = np.full(len(own), np.nan)
        labels[rows] = y
        training = np.flatnonzero(dataset.training)
        conditional = Conditional.of(
            others if dataset.training.all() else others.take(training), labels[training], own[training]
        )
        if fold is None:
            self.scales.append(FillScale(log, lowest, conditional))

        held_out = np.flatnonzero(dataset.folds[self.trials] == fold)
        read = np.concatenate([rows, self.trials[held_out]])
        scores = others.about(conditional.responses).take(read)
        copies = len(rows) + np.flatnonzero(held_out >= self.intact)
        if first := fold not in self._hidden:
            self._hidden[fold] = self._hide(
                scores.measured[copies], conditional.responses, others.measured.shape[1]
            )
        scores.measured[copies] = np.where(
            self._hidden[fold][:, conditional.responses], np.nan, scores.measured[copies]
        )
        if not scores.predicts_gaps:
            scores.predicted[np.isnan(scores.measured)] = 0
        inputs = conditional.read(
            readable_features(dataset.features)[read], own[read], scores.measured, scores.predicted
        )
        if first:
            self.knowledge[held_out] = inputs.knowledge[len(rows) :]
        centred = (
            replace(inputs, own=centre_within_folds(own, dataset.folds)[read]) if self._guarded else inputs
        )

        @cache
        def columns(reads: str) -> Split:
            x = COLUMNS[reads](conditional, inputs if reads == "corrected" else centred)
            learner = ScaledKernel(kernel_scales(conditional, x.shape[1])) if reads == "kernel" else None
            return Split(x[: len(rows)], x[len(rows) :], learner, {})

        return lambda member: columns(member.reads)

    def _hide(self, measured: Floats, responses: Ints, count: int) -> Mask:
        """Each copy keeps some of these responses at random: at least one, and more often few than many."""
        known = ~np.isnan(measured)
        kept = np.rint(np.maximum(known.sum(axis=1) - 1, 1) ** self._random.random(len(known)))
        draws = np.where(known, self._random.random(known.shape), np.inf)
        hidden = np.ones((len(known), count), bool)
        hidden[:, responses] = draws > np.take_along_axis(
            np.sort(draws, axis=1), kept.astype(int)[:, None] - 1, axis=1
        )
        return hidden
