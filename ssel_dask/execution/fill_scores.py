"""The other responses as fill's members learn from them, worked out once by each worker."""

from functools import cache

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.predict.imputations import imputations
from ssel_dask.stages.fill.scales import Scales, Scores, is_skewed
from ssel_dask.store import Store


class FillScores:
    def __init__(self, store: Store, last_iteration: int) -> None:
        self._store, self._last = store, last_iteration
        self._records = records = store.inputs.training_records
        self._measured, self._predicted = store.inputs.substituted(records), np.full(len(records), np.nan)
        for response in store.fitted:
            span, labels = records.span(response), records.column(response)[1]
            self._predicted[span] = predicted = store.out_of_fold(response, last_iteration)[1]
            if (limited := labels.censored).any():
                draws = imputations(store, last_iteration, response, labels[limited], predicted[limited])
                self._measured[span][limited] = draws.mean(axis=0)
        self._scaled = cache(self._scale)

    def on(self, rows: Ints, responses: Ints, unskewed: bool) -> Scores:
        """With ``unskewed``, skewed responses are on a log scale, like those in ``--log``."""
        scales, measured, predicted = self._scaled(unskewed)
        inputs, spread = self._store.inputs, self._records.spreader(rows, responses)
        if inputs.is_large:
            return Scores(
                scales.about(responses),
                spread(measured),
                np.nan_to_num(spread(predicted)),
                predicts_gaps=False,
            )
        chain = predicted[responses]
        return Scores(
            scales.about(responses),
            spread(measured),
            (chain if len(rows) == inputs.rows else chain[:, rows]).T,
        )

    def _scale(self, unskewed: bool) -> tuple[Scales, Floats, Floats]:
        """Each record's score, and the chain's: of each record, or on a small table of every cell."""
        store, inputs, records = self._store, self._store.inputs, self._records
        fields = np.tile([[np.nan], [0.0], [np.inf]], len(inputs.responses))
        for response in store.fitted:
            values = self._measured[records.span(response), None]
            own = Scales.of(values, inputs.logged[[response]] | (unskewed and is_skewed(values)))
            fields[:, response] = own.floor[0], own.centre[0], own.spread[0]
        scales = Scales(*fields)
        by_record = scales.about(records.responses)
        if inputs.is_large:
            return scales, by_record.scores(self._measured), by_record.scores(self._predicted)
        chain = np.zeros((len(inputs.responses), inputs.rows))
        fitted = np.array(store.fitted)
        chain[fitted] = np.nan_to_num(
            scales.about(fitted).scores(store.stitched_predictions(fitted, self._last).T)
        ).T
        return scales, by_record.scores(self._measured), chain
