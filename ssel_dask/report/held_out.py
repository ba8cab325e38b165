"""One response's predictions from the features alone, on the rows that the page needs."""

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.report.limits import limits
from ssel_dask.store import Store

MOST_MISSES = 8


def own_rows(store: Store, rows: Ints) -> OwnRows:
    """The whole table's are shared with the other products."""
    whole = len(rows) == store.inputs.rows
    return store.derived(OwnRows) if whole else OwnRows(store, store.last_iteration, rows)


class HeldOut:
    def __init__(self, store: Store, response: int, shown: Ints) -> None:
        """``shown`` are rows to have beside those that it scores, as far as the fit predicted them."""
        inputs = store.inputs
        if inputs.is_large:
            shown = np.intersect1d(shown, inputs.view_rows(response))[: limits(inputs).scored_rows]
        scored = _scored_rows(store, response)
        self.rows = shown if len(shown) == inputs.rows else np.union1d(scored, shown)
        self.model = ModelPrediction(own_rows(store, self.rows), response, Question())
        self.training, self.logged = inputs.training[self.rows], bool(inputs.logged[response])
        places = np.searchsorted(self.rows, scored)
        self.scored = places[~np.isnan(self.model.values[places])]
        """Places in ``rows`` of measured training rows, whose predictions are out of fold."""
        self.labels = inputs.labels(np.array([response]), self.rows[self.scored])[0]


def _scored_rows(store: Store, response: int) -> Ints:
    """All that are measured, or the worst misses and a random sample."""
    rows, labels = store.inputs.training_records.column(response)
    if len(rows) <= (most := limits(store.inputs).scored_rows):
        return rows
    order = np.argsort(-np.abs(labels.errors(store.out_of_fold(response)[1])), kind="stable")
    others = np.random.default_rng(0).choice(order[MOST_MISSES:], most - MOST_MISSES, replace=False)
    return np.sort(rows[np.append(order[:MOST_MISSES], others)])
