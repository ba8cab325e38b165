"""Rows to be predicted: what the stacks say about them. Here, the table's own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask, positions
from ssel_dask.features import take_rows
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.predict.imputations import DRAWS, excess_variance, imputations
from ssel_dask.predict.walk import Walk
from ssel_dask.stack.datasets import DatasetEstimates, DatasetRows, TrainingRows, first_available
from ssel_dask.stack.domain import Location
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stages.fill.records import FillResult, ResponseFill
from ssel_dask.stages.fill.scales import implausible
from ssel_dask.store import Store


class Rows(ABC):
    count: int
    datasets: Sequence[DatasetRows]

    def __init__(self, store: Store, last_iteration: int) -> None:
        self.store, self.last = store, last_iteration
        self.calibrations = store.derived(Calibrations, last_iteration)
        self._locations: dict[int, Location] = {}

    @property
    @abstractmethod
    def records(self) -> LabelRecords:
        """The values that are passed through, and that fill may read."""

    @abstractmethod
    def chain(self, response: int) -> dict[int, Estimates]:
        """On every row of each dataset, the best dataset first."""

    @abstractmethod
    def folds(self, dataset: int) -> Ints:
        """Of the dataset's rows. -1 for one that is not a training row."""

    def location(self, dataset: int) -> Location:
        if dataset not in self._locations:
            features = self.datasets[dataset].features
            self._locations[dataset] = self.calibrations.locate(dataset, features, self.folds(dataset))
        return self._locations[dataset]

    def labels(self, responses: Ints) -> Labels:
        """(responses, rows)."""
        return self.records.dense(None, responses).T

    def measured(self, responses: Ints) -> Floats:
        """(responses, rows): a number for each label."""
        return self.records.spreader(None, responses)(self._substituted).T

    def predictions(self, responses: Ints) -> Floats:
        """(responses, rows): the chain's values. NaN for a response that has no model."""
        values, stitch = np.full((len(responses), self.count), np.nan), self.store.stitch(self.last)
        for line, response in zip(values, responses.tolist(), strict=True):
            if response in stitch:
                parts = ((self.datasets[d].rows, each.values) for d, each in self.chain(response).items())
                line[:] = first_available(self.count, parts)
        return values

    def predictions_where_measured(self, responses: Ints) -> Floats:
        values, needed = np.full((len(responses), self.count), np.nan), self.records.counts[responses] > 0
        values[needed] = self.predictions(responses[needed])
        return np.where(self.labels(responses).measured, values, np.nan)

    def fills(self, response: int, hide: bool) -> list[DatasetEstimates]:
        """Where the response is not known exactly, or with ``hide`` on every row."""
        return self.fills_by(self.store.fill(self.last).model(response, ResponseFill), response, hide)

    def fills_by(self, model: ResponseFill, response: int, hide: bool) -> list[DatasetEstimates]:
        inputs, only, others = self.store.inputs, np.array([response]), model.others
        labels = self.labels(only)[0]
        if (
            not (wanted := ~labels.measured | labels.censored | hide).any()
            or not self.records.counts[others].any()
        ):
            return []
        own = self.predictions(only)[0]
        predicted = (
            self.predictions(others) if model.predicts_gaps else self.predictions_where_measured(others)
        )

        def estimate(values: Floats, rows: Mask) -> list[DatasetEstimates]:
            values = values.clip(*inputs.plausible[:, others, None])
            return model.estimate(self.datasets, own, predicted, values, rows, inputs.bounds(response))

        measured = self.measured(others)
        if not (model.imputes and self._is_imprecise.any()):
            return estimate(measured, wanted)
        # Each imprecise value is read as several, whose fills' spread adds to the error.
        given, imprecise = (
            self.labels(others),
            (self.records.spreader(None, others)(self._is_imprecise).T == 1) & wanted,
        )
        drawn, tables = imprecise.any(axis=0), np.repeat(measured[None], DRAWS, axis=0)
        for line in np.flatnonzero(imprecise.any(axis=1)):
            rows = imprecise[line]
            tables[:, line, rows] = imputations(
                self.store, self.last, int(others[line]), given[line, rows], predicted[line, rows]
            )
        fills = zip(*(estimate(table, drawn) for table in tables), strict=True)
        return [*estimate(measured, wanted & ~drawn), *map(_pooled, fills)]

    @cached_property
    def implausible(self) -> Ints:
        """For each row, a response whose measured value is far outside those of training, or -1."""
        records, found = self.records, np.full(self.count, -1)
        odd = np.flatnonzero(
            implausible(self._substituted, self.store.inputs.plausible[:, records.responses])
        )
        odd = odd[np.isin(records.responses[odd], self.store.fitted)]
        rows, first = np.unique(records.rows[odd], return_index=True)
        found[rows] = records.responses[odd[first]]
        return found

    @cached_property
    def _substituted(self) -> Floats:
        return self.store.inputs.substituted(self.records)

    @cached_property
    def _is_imprecise(self) -> Mask:
        """The records that are limits, or less precise than any in training."""
        labels = self.records.labels
        return labels.censored | (excess_variance(self.store, self.records.responses, labels) > 0)


def _pooled(fills: Sequence[DatasetEstimates]) -> DatasetEstimates:
    """By Rubin's rules."""
    first, values = fills[0], np.array([each.estimates.values for each in fills])
    estimates = replace(
        first.estimates, values=values.mean(axis=0), extra_variance=values.var(axis=0, ddof=1)
    )
    if estimates.trees is not None:
        estimates = replace(estimates, trees=estimates.trees + (estimates.values - values[0])[:, None])
    return replace(first, estimates=estimates)


class OwnRows(Rows):
    """Ascending rows of the fitted table, by default all. A training row's estimates are out of fold.

    On a large table most cells were not predicted by the fit. They are now, by the models of each row's fold.
    """

    datasets: Sequence[TrainingRows]

    def __init__(
        self, store: Store, last_iteration: int, rows: Ints | None = None, trust: bool = False
    ) -> None:
        super().__init__(store, last_iteration)
        self.rows = np.arange(store.inputs.rows) if rows is None else rows
        self.count, self.datasets = len(self.rows), store.inputs.datasets_on(self.rows)
        self._trust, self._probed = trust, positions(self.rows, store.inputs.probe, ascending=True)
        self._training = store.inputs.training[self.rows]
        self._walks: dict[int, Walk] = {}

    @cached_property
    def complete(self) -> Mask:
        inputs = self.store.inputs
        return inputs.records.row_counts[self.rows] == len(inputs.responses)

    @cached_property
    def predicted(self) -> Mask:
        """Every prediction row, and every training row with a gap or, with fill, a limit."""
        rows = ~self.complete | ~self._training
        if self.store.settings.fill and self.store.inputs.manifest.estimates_limits:
            rows[self.records.rows[self.records.labels.censored]] = True
        return rows

    @cached_property
    def records(self) -> LabelRecords:
        """Those on a prediction row are for the fill stage, unless that leaves nothing to predict."""
        inputs = self.store.inputs
        records = inputs.records if self.count == inputs.rows else inputs.records.take(self.rows)
        read = self._training | (self.store.settings.fill & ~self.complete)
        return records if read.all() else records.where(read[records.rows])

    def chain(self, response: int) -> dict[int, Estimates]:
        fits = self.store.stitched(response, self.last).datasets
        if len(self.store.inputs.probe) == self.count == self.store.inputs.rows:
            return {fit.dataset: fit.estimates for fit in fits}
        view, found = self.store.inputs.view(response), {}
        for fit in fits:
            seen, own = view.datasets[fit.dataset], self.datasets[fit.dataset]
            stored = positions(own.positions, seen.positions, ascending=True)
            parts = [(np.flatnonzero(stored >= 0), fit.estimates[stored[stored >= 0]])]
            for fold in np.unique(own.folds[stored < 0]).tolist():
                estimates = self._walk(fold).estimates(self.store.stitch(self.last)[response], response)
                rows = np.flatnonzero(own.folds == fold)
                parts.append((rows[stored[rows] < 0], estimates[fit.dataset][stored[rows] < 0]))
            order = np.argsort(np.concatenate([rows for rows, _ in parts]))
            found[fit.dataset] = (
                Estimates.concatenated([each for _, each in parts])[order] if parts[1:] else parts[0][1]
            )
        return found

    def predictions(self, responses: Ints) -> Floats:
        if (self._probed < 0).any():
            return super().predictions(responses)
        values = self.store.stitched_predictions(responses, self.last)
        return values if self.count == values.shape[1] else values[:, self._probed]

    def predictions_where_measured(self, responses: Ints) -> Floats:
        values = np.full((len(responses), self.count), np.nan)
        for line in np.flatnonzero(self.records.counts[responses]):
            own = self.records.column(response := int(responses[line]))[0]
            if self._training[own].all():
                rows, estimates = self.store.out_of_fold(response, self.last)
                values[line, own] = estimates[positions(self.rows[own], rows, ascending=True)]
            else:
                values[line, own] = self.predictions(responses[[line]])[0, own]
        return values

    def folds(self, dataset: int) -> Ints:
        return self.datasets[dataset].folds

    def fills(self, response: int, hide: bool) -> list[DatasetEstimates]:
        result, seen = (
            self.store.fill(self.last).result(response, FillResult),
            self.store.inputs.view(response).datasets,
        )
        stored = [*(trials.once_each() for trials in result.trials if hide), *(result.gaps or [])]
        moved = (each.moved(seen[each.dataset], self.datasets[each.dataset]) for each in stored)
        return [
            *(each for each in moved if len(each.rows)),
            *(super().fills(response, False) if result.gaps is None else []),
        ]

    def _walk(self, fold: int) -> Walk:
        if fold not in self._walks:
            parts = [
                DatasetRows(each.rows[each.folds == fold], take_rows(each.features, each.folds == fold))
                for each in self.datasets
            ]
            self._walks[fold] = Walk(self.store, parts, self.count, trust=self._trust, fold=fold)
        return self._walks[fold]
