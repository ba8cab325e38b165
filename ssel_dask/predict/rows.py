"""Rows to be predicted: what the stacks say about them, and where they lie. Here, the table's own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.stack.datasets import DatasetEstimates, DatasetRows
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.ground import Growth, Location
from ssel_dask.stages.fill.records import FillResult, ResponseFill
from ssel_dask.stages.fill.scales import implausible
from ssel_dask.store import Store


class Rows(ABC):
    count: int
    datasets: Sequence[DatasetRows]

    def __init__(self, store: Store, last_iteration: int) -> None:
        self.store, self.last = store, last_iteration
        self.calibrations = store.derived(Calibrations, last_iteration)

    @abstractmethod
    def labels(self, responses: Ints) -> Labels:
        """(responses, rows): the values that are passed through, and that fill may read."""

    @abstractmethod
    def chain(self, response: int) -> dict[int, Estimates]:
        """On every row of each dataset, the best dataset first."""

    @abstractmethod
    def predictions(self, responses: Ints) -> Floats:
        """(responses, rows): the chain's values."""

    @abstractmethod
    def location(self, dataset: int) -> Location: ...

    def measured(self, responses: Ints) -> Floats:
        """(responses, rows): a number for each label."""
        if not len(responses):
            return np.empty((0, self.count))
        return self.store.inputs.stand_ins(self.labels(responses), responses)

    def fills(self, response: int, hide: bool) -> list[DatasetEstimates]:
        """Where the response is not known exactly, or with ``hide`` on every row."""
        return self.fills_by(self.store.fill(self.last).model(response, ResponseFill), response, hide)

    def fills_by(self, model: ResponseFill, response: int, hide: bool) -> list[DatasetEstimates]:
        inputs, only = self.store.inputs, np.array([response])
        labels = self.labels(only)[0]
        if not (wanted := ~labels.measured | labels.censored | hide).any():
            return []
        measured = self.measured(model.others).clip(*inputs.plausible[:, model.others])
        own, others = self.predictions(only)[0], self.predictions(model.others)
        return model.estimate(self.datasets, own, others, measured, wanted, inputs.bounds(response))

    def added_variance(self, dataset: int, growth: Growth) -> Floats:
        return growth.added_variance(self.location(dataset))

    def beyond(self, dataset: int, growth: Growth) -> Mask:
        return growth.beyond(self.location(dataset))

    def reasons(self, dataset: int) -> np.ndarray:
        return self.location(dataset).reasons

    @cached_property
    def implausible(self) -> Ints:
        """For each row, a response whose measured value is far outside those of training, or -1."""
        inputs, found = self.store.inputs, np.full(self.count, -1)
        for block in inputs.blocks():
            if len(block := np.intersect1d(block, self.store.fitted)):
                odd = implausible(self.measured(block), inputs.plausible[:, block])
                found = np.where((found < 0) & odd.any(axis=0), block[odd.argmax(axis=0)], found)
        return found


class OwnRows(Rows):
    """The rows of the table that was fitted. A training row's estimates are out of fold."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        super().__init__(store, last_iteration)
        self.count, self.datasets = store.inputs.rows, store.inputs.datasets

    @cached_property
    def complete(self) -> Mask:
        inputs = self.store.inputs
        return np.all([inputs.labels(block).measured.all(axis=0) for block in inputs.blocks()], axis=0)

    @cached_property
    def predicted(self) -> Mask:
        """Every prediction row, and every training row with a gap or, with fill, a limit."""
        inputs = self.store.inputs
        rows = ~self.complete | ~inputs.training
        for block in inputs.blocks() if self.store.settings.fill and inputs.estimates_limits else ():
            rows |= inputs.labels(block).censored.any(axis=0)
        return rows

    def labels(self, responses: Ints) -> Labels:
        """Those on a prediction row are for the fill stage, unless that leaves nothing to predict."""
        inputs = self.store.inputs
        labels = inputs.labels(responses)
        return (
            labels
            if inputs.training.all()
            else labels.only(inputs.training | (self.store.settings.fill & ~self.complete))
        )

    def chain(self, response: int) -> dict[int, Estimates]:
        return {fit.dataset: fit.estimates for fit in self.store.stitched(response, self.last).datasets}

    def predictions(self, responses: Ints) -> Floats:
        return self.store.stitched_predictions(responses, self.last)

    def location(self, dataset: int) -> Location:
        return self.calibrations.locations[dataset]

    def fills(self, response: int, hide: bool) -> list[DatasetEstimates]:
        result = self.store.fill(self.last).result(response, FillResult)
        gaps = super().fills(response, False) if result.gaps is None else result.gaps
        return [*(trials.once_each() for trials in result.trials if hide), *gaps]
