"""What the models say about one response: the chain, or fill where a row has other values."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.predict.calibrating import within
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import Rows
from ssel_dask.stack.datasets import DatasetEstimates, first_available
from ssel_dask.stack.distribution import LEVELS, AnyDistribution, Distribution, merged
from ssel_dask.stack.domain.selection import Imputed
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stages.calibration import DatasetCalibration

_USUAL_ADDED = 0.15
"""Of the squared error. The calibration already holds this much variation among familiar rows."""


class ModelPrediction:
    """Before the rows' own labels and totals have their say."""

    def __init__(self, rows: Rows, response: int, question: Question) -> None:
        self._rows, self._response, self._question = rows, response, question
        self._bounds = rows.store.inputs.shown_bounds(response)
        self.fitted = response in rows.store.stitch(rows.last)

    @cached_property
    def values(self) -> Floats:
        if not self.fitted:
            return np.full(self._rows.count, self._rows.store.inputs.constant(self._response))
        fills = [
            (self._filled_rows(fill), own.values)
            for fill, own in zip(self._fills, self._imputed, strict=True)
        ]
        return self._merged((each.values for each in self._chain.values()), fills)

    @cached_property
    def distribution(self) -> AnyDistribution:
        rows, bounds = self._rows, self._bounds
        if not self._chain:
            return Distribution(np.full((rows.count, len(LEVELS)), np.nan))
        chain = {
            dataset: self._calibrations[dataset].distribution(estimates, rows.location(dataset), bounds)
            for dataset, estimates in self._chain.items()
        }
        fills = [
            (self._filled_rows(fill), own.adjust(self._filled(fill, chain[fill.dataset][fill.rows])))
            for fill, own in zip(self._fills, self._imputed, strict=True)
        ]
        widened = [
            (rows.datasets[d].rows, each.widened(self._widening(d), bounds)) for d, each in chain.items()
        ]
        return merged(rows.count, [*fills, *widened])

    @property
    def squared_errors(self) -> Floats:
        """What to expect of the chain on each row."""
        return self._merged(
            self._calibrations[d].growth.squared_error + added for d, added in self._added.items()
        )

    @property
    def error_ratio(self) -> float:
        """Their mean, over the out-of-fold one."""
        store, errors = self._rows.store, self.squared_errors
        usual = store.iteration(store.stitch(self._rows.last)[self._response]).outcomes[self._response].rmse
        return float(np.nanmean(errors)) / usual**2 if usual and not np.isnan(errors).all() else np.nan

    @property
    def beyond(self) -> Mask:
        """The rows that lie far from anywhere that this response was measured."""
        return (
            self._merged(self._calibrations[d].growth.beyond(self._rows.location(d)) for d in self._chain)
            == 1
        )

    @cached_property
    def _calibrations(self) -> dict[int, DatasetCalibration]:
        return self._rows.calibrations.of(self._response).datasets

    @cached_property
    def _chain(self) -> dict[int, Estimates]:
        chain = self._rows.chain(self._response) if self.fitted else {}
        return {dataset: within(estimates, self._bounds) for dataset, estimates in chain.items()}

    @cached_property
    def _fills(self) -> list[DatasetEstimates]:
        wanted = self.fitted and self._question.fill
        fills = self._rows.fills(self._response, self._question.hide_each) if wanted else []
        return [replace(fill, estimates=within(fill.estimates, self._bounds)) for fill in fills]

    @cached_property
    def _imputed(self) -> list[Imputed]:
        """Each of the fills, allowing for a response that was measured only on selected samples."""
        rows, found = self._rows, []
        for fill in self._fills:
            if not (selection := rows.calibrations.of(self._response).selection):
                found.append(Imputed(fill.estimates.values, lambda distribution: distribution))
                continue
            filled = self._filled_rows(fill)
            # A cell that was measured, even if only as a limit, was among the selected.
            gaps = ~rows.labels(np.array([self._response])).measured[0, filled]
            lines = _on(rows.measured, filled), _on(rows.predictions, filled)
            found.append(selection.imputed(fill.estimates.values, gaps, *lines, self._bounds))
        return found

    @cached_property
    def _added(self) -> dict[int, Floats]:
        return {
            dataset: self._calibrations[dataset].growth.added_variance(
                self._rows.location(dataset), own.values
            )
            for dataset, own in self._chain.items()
        }

    def _widening(self, dataset: int) -> Floats:
        return (self._added[dataset] - _USUAL_ADDED * self._calibrations[dataset].growth.squared_error).clip(
            0
        )

    def _filled_rows(self, fill: DatasetEstimates) -> Ints:
        return self._rows.datasets[fill.dataset].rows[fill.rows]

    def _filled(self, fill: DatasetEstimates, chain: AnyDistribution) -> AnyDistribution:
        calibration, estimates, deviation = (
            self._calibrations[fill.dataset].fill,
            fill.estimates,
            chain.deviation(),
        )
        assert calibration is not None
        filled = calibration.distribution(replace(estimates, chain_deviation=deviation), self._bounds)
        # Far from the measured rows, a row's other values take away no more of the error than elsewhere.
        left = np.square(np.minimum(filled.deviation() / np.maximum(deviation, 1e-150), 1))
        left = np.maximum(left, self._calibrations[fill.dataset].left_by_fill)
        added = self._widening(fill.dataset)[fill.rows] * left
        # Whatever an implausible value did to the fill may be all wrong, or only the start.
        odd = self._rows.implausible[self._filled_rows(fill)] >= 0
        added += odd * np.square(estimates.values - self._chain[fill.dataset].values[fill.rows])
        if estimates.extra_variance is not None:
            added += estimates.extra_variance
        return filled.widened(added, self._bounds)

    def _merged(self, chain: Iterable[np.ndarray], fills: Iterable[tuple[Ints, Floats]] = ()) -> Floats:
        rows = (self._rows.datasets[dataset].rows for dataset in self._chain)
        return first_available(self._rows.count, [*fills, *zip(rows, chain, strict=True)])


def _on(lines: Callable[[Ints], Floats], rows: Ints) -> Callable[[Ints], Floats]:
    return lambda responses: lines(responses)[:, rows]
