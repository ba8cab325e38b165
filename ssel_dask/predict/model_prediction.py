"""What the models say about one response: the chain, or fill where a row has other values."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Mask
from ssel_dask.predict.calibrations import DatasetCalibration, within
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import Rows
from ssel_dask.predict.selection import Correction
from ssel_dask.stack.datasets import DatasetEstimates, first_available
from ssel_dask.stack.distribution import LEVELS, Distribution
from ssel_dask.stack.estimates import Estimates

# As a share of the squared error. The calibration already holds this much variation among familiar rows.
_USUAL_ADDED = 0.15
# Growth is learnt against stand-ins, and could take away more than the error against limits.
_LEAST_LEFT = 0.25


class ModelPrediction:
    """Before the rows' own labels and totals have their say."""

    def __init__(self, rows: Rows, response: int, question: Question) -> None:
        self._rows, self._response, self._question = rows, response, question
        self._bounds = rows.store.inputs.shown_bounds(response)
        self.fitted = response in rows.store.stitch(rows.last)

    @cached_property
    def _calibrations(self) -> dict[int, DatasetCalibration]:
        return self._rows.calibrations.of(self._response).datasets if self.fitted else {}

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
    def _corrections(self) -> dict[int, Correction]:
        """By their place among the fills, if the response was measured only on chosen samples."""
        rows = self._rows
        if not (selection := self._fills and rows.calibrations.selection(self._response)):
            return {}
        predicted, measured = rows.predictions(selection.responses), rows.measured(selection.responses)
        gaps, corrections = ~rows.labels(np.array([self._response])).measured[0], {}
        for place, fill in enumerate(self._fills):
            filled = rows.datasets[fill.dataset].rows[fill.rows]
            correction = selection.correction(
                fill.estimates.values, predicted[:, filled], measured[:, filled]
            )
            # A cell that was measured, even if only as a limit, was among the chosen.
            corrections[place] = correction.only(gaps[filled])
        return corrections

    def _merged(self, fills: list[np.ndarray], chain: list[np.ndarray], *line: int) -> Floats:
        datasets = self._rows.datasets
        rows = [
            *(datasets[f.dataset].rows[f.rows] for f in self._fills[: len(fills)]),
            *(datasets[d].rows for d in self._chain),
        ]
        return first_available(self._rows.count, zip(rows, [*fills, *chain], strict=True), *line)

    @cached_property
    def values(self) -> Floats:
        if not self.fitted:
            return np.full(self._rows.count, self._rows.store.inputs.constant(self._response))
        fills = [fill.estimates.values for fill in self._fills]
        for place, correction in self._corrections.items():
            fills[place] = correction.values(fills[place], self._bounds)
        return self._merged(fills, [e.values for e in self._chain.values()])

    @cached_property
    def _added(self) -> dict[int, Floats]:
        return {
            dataset: self._rows.added_variance(dataset, self._calibrations[dataset].growth)
            for dataset in self._chain
        }

    @cached_property
    def _noises(self) -> dict[int, Floats | None]:
        return {d: own.noise_at(self._rows.datasets[d].features) for d, own in self._calibrations.items()}

    @property
    def noise(self) -> Floats:
        """How much noisier than usual each row's part of the table is."""
        rows = [self._rows.datasets[dataset].rows for dataset in self._noises]
        found = zip(rows, self._noises.values(), strict=True)
        parts = ((own, np.ones(len(own)) if noise is None else noise) for own, noise in found)
        return np.nan_to_num(first_available(self._rows.count, parts), nan=1)

    def _widening(self, dataset: int) -> Floats:
        usual = self._calibrations[dataset].squared_error
        return (self._added[dataset] - _USUAL_ADDED * usual).clip(0)

    @cached_property
    def distribution(self) -> Distribution:
        if not self.fitted:
            return Distribution(np.full((self._rows.count, len(LEVELS)), np.nan))
        bounds = self._bounds
        chain = {
            d: self._calibrations[d].chain.distribution(replace(estimates, noise=self._noises[d]), bounds)
            for d, estimates in self._chain.items()
        }
        fills = [self._filled(fill, chain[fill.dataset][fill.rows]) for fill in self._fills]
        for place, correction in self._corrections.items():
            fills[place] = correction.distribution(fills[place], bounds)
        widened = [each.widened(self._widening(d), bounds).quantiles for d, each in chain.items()]
        return Distribution(self._merged([fill.quantiles for fill in fills], widened, len(LEVELS)))

    def _filled(self, fill: DatasetEstimates, chain: Distribution) -> Distribution:
        calibration = self._calibrations[fill.dataset].fill
        assert calibration is not None
        deviation = chain.deviation()
        filled = calibration.distribution(replace(fill.estimates, chain_deviation=deviation), self._bounds)
        # On new ground the measured values take away the same share of the error as elsewhere.
        left = np.square(np.minimum(filled.deviation() / np.maximum(deviation, 1e-150), 1))
        added = self._widening(fill.dataset)[fill.rows] * left
        # Whatever an implausible value did to the fill may be all wrong, or only the start.
        odd = self._rows.implausible[self._rows.datasets[fill.dataset].rows[fill.rows]] >= 0
        added += odd * np.square(fill.estimates.values - self._chain[fill.dataset].values[fill.rows])
        return filled.widened(added, self._bounds)

    @property
    def squared_errors(self) -> Floats:
        """What to expect of the chain on each row."""
        expected = []
        for dataset, added in self._added.items():
            usual, variance = (
                self._calibrations[dataset].squared_error,
                self._calibrations[dataset].growth.variance,
            )
            # Lying close to measured rows helps only as far as the model has any skill.
            expected.append(
                np.maximum(usual + added, usual * np.clip(usual / (variance or np.inf), _LEAST_LEFT, 1))
            )
        return self._merged([], expected)

    @property
    def error_ratio(self) -> float:
        """Their mean, over the out-of-fold one."""
        store, errors = self._rows.store, self.squared_errors
        usual = store.iteration(store.stitch(self._rows.last)[self._response]).outcomes[self._response].rmse
        return float(np.nanmean(errors)) / usual**2 if usual and not np.isnan(errors).all() else np.nan

    @property
    def beyond(self) -> Mask:
        return (
            self._merged([], [self._rows.beyond(d, self._calibrations[d].growth) for d in self._chain]) == 1
        )
