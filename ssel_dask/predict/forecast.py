"""The one assembly of predictions. A prediction is a distribution, and all else is a question put to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Mask
from ssel_dask.labels import Labels
from ssel_dask.predict.calibrations import within
from ssel_dask.predict.chances import chance_of_all, term_levels
from ssel_dask.predict.question import Condition, Question
from ssel_dask.predict.rows import Rows
from ssel_dask.predict.selection import Correction
from ssel_dask.predict.totals import share_out
from ssel_dask.stack.datasets import DatasetEstimates, first_available
from ssel_dask.stack.distribution import LEVELS, Distribution
from ssel_dask.stack.estimates import Estimates

_RESPONSES_KEPT = 16
_DRAWS = 100
# As a share of the squared error. The calibration already holds this much variation among familiar rows.
_USUAL_ADDED = 0.15


class ModelPrediction:
    """What the models say about one response, before the rows' own labels and totals have their say."""

    def __init__(self, rows: Rows, response: int, question: Question) -> None:
        self._rows, self._response, self._question = rows, response, question
        self._bounds = rows.store.inputs.shown_bounds(response)
        self.fitted = response in rows.store.stitch(rows.last)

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
        return {
            place: selection.correction(fill.estimates.values, predicted[:, filled], measured[:, filled])
            for place, fill in enumerate(self._fills)
            for filled in [rows.datasets[fill.dataset].rows[fill.rows]]
        }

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
        calibration = self._rows.calibrations.of(self._response).datasets if self.fitted else {}
        return {
            dataset: self._rows.added_variance(dataset, calibration[dataset].growth)
            for dataset in self._chain
        }

    def _widening(self, dataset: int) -> Floats:
        usual = self._rows.calibrations.of(self._response).datasets[dataset].squared_error
        return (self._added[dataset] - _USUAL_ADDED * usual).clip(0)

    @cached_property
    def distribution(self) -> Distribution:
        if not self.fitted:
            return Distribution(np.full((self._rows.count, len(LEVELS)), np.nan))
        calibration, bounds = self._rows.calibrations.of(self._response).datasets, self._bounds
        chain = {
            d: calibration[d].chain.distribution(estimates, bounds) for d, estimates in self._chain.items()
        }
        fills = [self._filled(fill, chain[fill.dataset][fill.rows]) for fill in self._fills]
        for place, correction in self._corrections.items():
            fills[place] = correction.distribution(fills[place], bounds)
        widened = [each.widened(self._widening(d), bounds).quantiles for d, each in chain.items()]
        return Distribution(self._merged([fill.quantiles for fill in fills], widened, len(LEVELS)))

    def _filled(self, fill: DatasetEstimates, chain: Distribution) -> Distribution:
        calibration = self._rows.calibrations.of(self._response).datasets[fill.dataset].fill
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
        calibration = self._rows.calibrations.of(self._response).datasets if self.fitted else {}
        return self._merged([], [calibration[d].squared_error + added for d, added in self._added.items()])

    @property
    def beyond(self) -> Mask:
        calibration = self._rows.calibrations.of(self._response).datasets if self.fitted else {}
        return self._merged([], [self._rows.beyond(d, calibration[d].growth) for d in self._chain]) == 1


@dataclass(frozen=True)
class Prediction:
    """One response on every row."""

    values: Floats
    distribution: Distribution
    """A single point where the value was measured, and NaN where there is no model."""
    labels: Labels
    """Those that were passed through."""


class Forecast:
    def __init__(self, rows: Rows, question: Question) -> None:
        self.rows, self.question, self.inputs = rows, question, rows.store.inputs
        self.models = lru_cache(_RESPONSES_KEPT)(lambda response: ModelPrediction(rows, response, question))
        """`ModelPrediction` by response."""
        places = {name: place for place, name in enumerate(self.inputs.responses)}
        totals = [
            ([places[name] for name in total.parts], total.whole) for total in rows.store.settings.totals
        ]
        self._totals = {part: total for total in totals for part in total[0]}

    def values(self, response: int) -> Floats:
        """The means. They need no distribution unless a limit or a total moves them."""
        labels = self._labels(response)
        if response in self._totals or labels.censored.any():
            return self.prediction(response).values
        return np.where(labels.measured, labels.lower, self.models(response).values)

    def prediction(self, response: int) -> Prediction:
        own = self._given_labels(response, self._labels(response))
        if response not in self._totals:
            return own
        parts, whole = self._totals[response]
        each = [own if part == response else self._given_labels(part, self._read(part)) for part in parts]
        bounds = [self.inputs.shown_bounds(part) for part in parts]
        values = share_out(
            np.array([part.values for part in each]),
            np.array(
                [np.where(part.labels.measured, 0, part.distribution.deviation() ** 2) for part in each]
            ),
            np.array([~part.labels.measured for part in each]),
            np.array(bounds),
            whole,
        )[parts.index(response)]
        low, high = bounds[parts.index(response)]
        high = min(high, whole) if all(low >= 0 for low, _ in bounds) else high
        moved = own.distribution.shifted(np.nan_to_num(values - own.values), (low, high)).quantiles
        return Prediction(
            values,
            Distribution(np.where(own.labels.measured[:, None], own.distribution.quantiles, moved)),
            own.labels,
        )

    def response_columns(self, response: int) -> Floats:
        """The value, the interval's ends and the quantiles, each along the rows."""
        found, question = self.prediction(response), self.question
        labels, tail = found.labels, (1 - question.level) / 2
        columns = np.vstack(
            [found.values, found.distribution.quantile([tail, 1 - tail, *question.quantiles]).T]
        )
        # A measured value has no interval, and a limit that no model can narrow is its own.
        as_stated = labels.censored & np.isnan(columns[1])
        ends = np.where(np.isinf(labels.lower) & (labels.upper > 0), 0, labels.lower), labels.upper
        columns[1:3] = np.where(as_stated, np.where(np.isinf(ends), np.nan, ends), columns[1:3])
        columns[1:3, labels.measured & ~labels.censored] = np.nan
        return columns

    def chance(self, condition: Condition) -> Floats:
        responses = [term.response for term in condition.terms]
        found = {response: self.prediction(response) for response in responses}
        levels = [
            term_levels(
                term,
                found[term.response].values,
                found[term.response].distribution,
                found[term.response].labels,
            )
            for term in condition.terms
        ]
        low, high = np.transpose(levels, (1, 2, 0))
        if len(responses) == 1:
            return high[:, 0] - low[:, 0]
        measured = None
        if self.question.fill:
            measured = np.vstack([self.rows.labels(block).measured for block in self.inputs.blocks()]).T
        return chance_of_all(low, high, responses, self.rows.calibrations.dependence, measured)

    def reasons(self) -> np.ndarray:
        """Why each row is extrapolating, or "". Of several reasons, the first."""
        rows, names = self.rows, self.inputs.responses
        reasons = np.full(rows.count, "", object)
        for index, dataset in enumerate(rows.datasets):
            if len(dataset.rows):
                reasons[dataset.rows] = np.where(
                    reasons[dataset.rows] == "", rows.reasons(index), reasons[dataset.rows]
                )
        if self.question.fill:
            for row in np.flatnonzero((rows.implausible >= 0) & (reasons == "")):
                reasons[row] = (
                    f"its measured {names[rows.implausible[row]]} is far outside the training range"
                )
        return reasons

    def columns(self, reasons: np.ndarray, error_ratios: Floats) -> Iterator[Floats]:
        """Every column of `column_names`, a response at a time. It completes ``reasons`` and the ratios."""
        for response, name in enumerate(self.inputs.responses):
            yield self.response_columns(response)
            model = self.models(response)
            if model.fitted:
                reasons[model.beyond & ~self._labels(response).measured & (reasons == "")] = (
                    f"{name} was not measured near here"
                )
                errors = model.squared_errors
                usual = (
                    self.rows.store.iteration(self.rows.store.stitch(self.rows.last)[response])
                    .outcomes[response]
                    .rmse
                )
                if usual and (known := ~np.isnan(errors)).any():
                    error_ratios[response] = errors[known].mean() / usual**2
        for condition in self.question.chances:
            yield self.chance(condition)[None]

    def _read(self, response: int) -> Labels:
        return self.rows.labels(np.array([response]))[0]

    def _labels(self, response: int) -> Labels:
        return self._read(response).only(np.array(not self.question.hide_each))

    def _given_labels(self, response: int, labels: Labels) -> Prediction:
        model = self.models(response)
        values, quantiles = model.values, model.distribution.quantiles
        if labels.measured.any():
            stand_ins = self.inputs.stand_ins(labels[None], np.array([response]))[0]
            values = np.where(labels.measured, stand_ins, values)
            limited = labels.censored & ~np.isnan(quantiles[:, 0]) & self.inputs.reader.estimates_limits
            points = np.where(labels.censored, np.nan, stand_ins)[:, None]
            quantiles = np.where(labels.measured[:, None], points, quantiles)
            if limited.any():
                inside = _beyond_limit(
                    model.distribution[limited], labels[limited], self.inputs.shown_bounds(response)
                )
                quantiles[limited], values[limited] = inside.quantiles, labels[limited].nearest(inside.mean())
        return Prediction(values, Distribution(quantiles), labels)


def _beyond_limit(distribution: Distribution, labels: Labels, bounds: tuple[float, float]) -> Distribution:
    """No censored label can confirm what is piled on the floor, so that may lie anywhere below the limit."""
    inside = (
        distribution.within(labels)
        .shifted(0, bounds)
        .quantiles.clip(labels.lower[:, None], labels.upper[:, None])
    )
    piled = (inside[:, 1] == bounds[0]) & (labels.upper > bounds[0]) & np.isfinite(labels.upper)
    if piled.any():
        places = (np.arange(_DRAWS) + 0.5) / _DRAWS
        draws = Distribution(inside[piled]).quantile(places)
        on_floor = draws == bounds[0]
        spread = places / np.maximum(on_floor.mean(axis=1, keepdims=True), 1 / _DRAWS)
        draws = np.where(on_floor, bounds[0] + spread * (labels.upper[piled, None] - bounds[0]), draws)
        inside[piled] = np.quantile(draws, LEVELS, axis=1).T
    return Distribution(inside)
