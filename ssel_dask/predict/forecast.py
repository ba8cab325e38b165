"""The one assembly of predictions. A prediction is a distribution, and all else is a question put to it."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.options.settings import TOTAL_TOLERANCE
from ssel_dask.predict.chances import breaks_total, chance_of_all, probability_span
from ssel_dask.predict.flags import name_far_responses
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.prediction import Prediction, given_labels, without_model
from ssel_dask.predict.question import Condition, Question
from ssel_dask.predict.rows import Rows
from ssel_dask.predict.totals import SLACK, summed_up
from ssel_dask.stack.distribution import LevelDistribution
from ssel_dask.stack.family import Family, Ordinal, family_of

_RESPONSES_KEPT = 16


class Forecast:
    def __init__(self, rows: Rows, question: Question) -> None:
        self.rows, self.question, self.inputs = rows, question, rows.store.inputs
        self.models = lru_cache(_RESPONSES_KEPT)(lambda response: ModelPrediction(rows, response, question))
        """`ModelPrediction` by response."""
        places = {name: place for place, name in enumerate(self.inputs.responses)}
        totals = [
            (tuple(places[name] for name in total.parts), total) for total in rows.store.settings.totals
        ]
        self._totals = {part: total for total in totals for part in total[0]}
        self._summed = lru_cache(len(totals))(self._sum_up)
        self.error_ratios = np.full(len(places), np.nan)
        """Once `columns` has run: the squared error to expect on these rows, over the out-of-fold one."""

    def values(self, response: int) -> Floats:
        """The means. They need no distribution unless levels, a limit or a total move them."""
        labels = self._labels(response)
        if response in self._totals or labels.censored.any() or isinstance(self._family(response), Ordinal):
            return self.prediction(response).values
        return np.where(labels.measured, labels.lower, self.models(response).values)

    def prediction(self, response: int) -> Prediction:
        if response not in self._totals:
            return self._given_labels(self.models(response), response, self._labels(response))
        parts, total = self._totals[response]
        hidden = response if self.question.hide_each else None
        return self._summed(parts, total.whole, total.spread, hidden)[parts.index(response)]

    def _sum_up(
        self, parts: tuple[int, ...], whole: float, spread: float, hidden: int | None
    ) -> list[Prediction]:
        def each(part: int) -> Prediction:
            if hidden in (None, part) or not self.question.fill:
                return self._given_labels(self.models(part), part, self._labels(part))
            # Another part's fill would read the hidden value, and the total would hand it back.
            return self._given_labels(ModelPrediction(self.rows, part, Question()), part, self._read(part))

        return summed_up(
            list(map(each, parts)), [self.inputs.shown_bounds(part) for part in parts], whole, spread
        )

    def response_columns(self, response: int) -> Floats:
        """The value, the interval's ends, the quantiles and each level's probability, along the rows."""
        found, question, family = self.prediction(response), self.question, self._family(response)
        labels, distribution, tail = found.labels, found.distribution, (1 - question.level) / 2
        columns = np.vstack([found.values, distribution.quantile([tail, 1 - tail, *question.quantiles]).T])
        if labels.measured.any():
            # A measured value has no interval, and a limit that no model can narrow is its own.
            as_stated = labels.censored & np.isnan(columns[1])
            ends = np.where(np.isinf(labels.lower) & (labels.upper > 0), 0, labels.lower), labels.upper
            columns[1:3] = np.where(as_stated, np.where(np.isinf(ends), np.nan, ends), columns[1:3])
            columns[1:3, labels.measured & ~labels.censored] = np.nan
        if isinstance(family, Ordinal) and isinstance(distribution, LevelDistribution):
            columns[0] = distribution.likeliest() if family.worded else found.values
            return np.vstack([columns, distribution.probabilities.T])
        return columns

    def chance(self, condition: Condition) -> Floats:
        responses = list(dict.fromkeys(term.response for term in condition.terms))
        spans = [
            probability_span(
                [term for term in condition.terms if term.response == response],
                self.prediction(response),
                self.inputs.shown_bounds(response),
            )
            for response in responses
        ]
        low, high = np.transpose(spans, (1, 2, 0))
        chances = high[:, 0] - low[:, 0]
        if len(responses) > 1:
            chances = chance_of_all(self.rows, responses, low, high, self.question.fill)
        # The copula does not know that two parts cannot both be over half.
        for parts, total in dict(self._totals[each] for each in responses if each in self._totals).items():
            ends = {part: self.prediction(part).distribution.quantile([0, 1]).T for part in parts}
            chances[breaks_total(condition.terms, ends, total) & (chances < 1)] = 0
        return chances

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each row is extrapolating, or "". `columns` adds each response's own."""
        rows, names = self.rows, self.inputs.responses
        reasons = np.full(rows.count, "", object)
        for index, dataset in enumerate(rows.datasets):
            if len(dataset.rows):
                reasons[dataset.rows] = np.where(
                    reasons[dataset.rows] == "", rows.location(index).reasons, reasons[dataset.rows]
                )
        if self.question.fill:
            for row in np.flatnonzero((rows.implausible >= 0) & (reasons == "")):
                reasons[row] = (
                    f"its measured {names[rows.implausible[row]]} is far outside the training range"
                )
        return reasons

    def columns(self) -> Iterator[Floats]:
        """Every column of `column_names`, a response at a time."""
        asked, far = self.question.asked(self.inputs.schema), {}
        for response in asked:
            yield self.response_columns(response)
            if (model := self.models(response)).fitted:
                far[self.inputs.responses[response]] = model.beyond & ~self._labels(response).measured
                self.error_ratios[response] = model.error_ratio
        for parts, total in dict(self._totals[each] for each in asked if each in self._totals).items():
            off = np.abs(np.sum([self.values(part) for part in parts], axis=0) - total.whole)
            off = off > SLACK * total.spread + TOTAL_TOLERANCE * abs(total.whole or np.inf)
            self.reasons[off & (self.reasons == "")] = f"its measured parts cannot sum to {total.whole:g}"
        name_far_responses(self.reasons, far)
        for condition in self.question.conditions_shown(self.inputs.schema):
            yield self.chance(condition)[None]

    def _read(self, response: int) -> Labels:
        return self.rows.labels(np.array([response]))[0]

    def _labels(self, response: int) -> Labels:
        return self._read(response).only(np.array(not self.question.hide_each))

    def _family(self, response: int) -> Family:
        return family_of(self.inputs.schema, response)

    def _given_labels(self, model: ModelPrediction, response: int, labels: Labels) -> Prediction:
        inputs, family, bounds = self.inputs, self._family(response), self.inputs.shown_bounds(response)
        values, distribution = model.values, model.distribution
        if not model.fitted or np.isnan(values).all():
            distribution = without_model(family, inputs.training_records.column(response)[1], values, bounds)
        if isinstance(distribution, LevelDistribution):
            distribution = distribution.within(labels)
            return Prediction(distribution.mean(), distribution, labels)
        if not labels.measured.any():
            return Prediction(values, distribution, labels)
        substituted = inputs.substituted_lines(labels[None], np.array([response]))[0]
        # A response that was never detected has one value, whether or not this row says so again.
        as_constant = labels.censored & (not model.fitted) & (labels.nearest(values) == values)
        values = np.where(labels.measured & ~as_constant, substituted, values)
        found = Prediction(values, distribution, labels)
        return given_labels(found, bounds, inputs.manifest.estimates_limits)
