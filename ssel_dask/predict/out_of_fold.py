"""One response's errors on its measured rows, beside those of guessing the mean."""

from functools import cached_property

import numpy as np
import scipy

from ssel_dask.arrays import Floats
from ssel_dask.stack.comparison import Comparison, compare
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.stack.scores import correlation, out_of_fold_mean
from ssel_dask.stack.verdict import TUNED, ranks_well
from ssel_dask.stack.weights import independent_rows
from ssel_dask.stages.calibration import ResponseCalibration
from ssel_dask.store import Store


class OutOfFold:
    def __init__(self, store: Store, last_iteration: int, response: int) -> None:
        self._store, self._response, inputs = store, response, store.inputs
        self.view, self._fits = inputs.view(response), store.stitched(response, last_iteration).datasets
        parts = ((self.view.datasets[fit.dataset].rows, fit.estimates.values) for fit in self._fits)
        self.predicted = first_available(len(self.view.rows), parts)
        """On all the view's rows. Every other array covers the scored rows."""

        target = self.view.target
        scored = target.measured & ~np.isnan(self.predicted)
        self.rows, self.labels = self.view.rows[scored], target.labels[scored]
        self._values, self._estimates = target.values[scored], self.predicted[scored]
        self._weights = np.ones(len(self.rows)) if target.weights is None else target.weights[scored]
        folds, groups = inputs.folds[self.rows], inputs.groups
        self._groups = None if groups is None else np.unique(groups[self.rows], return_inverse=True)[1]

        self.auc = self.log_loss = np.nan
        family, proof = family_of(inputs.schema, response), None
        if isinstance(family, Ordinal):
            both = family.cross_fitted(self._estimates, self.labels, folds, self._groups, self._weights)
            errors, guessed = (self._errors(each @ family.numbers) for each in both)
            losses = [self._weights * family.log_losses(each, self.labels) for each in both]
            self.auc, self.log_loss = float(family.auc(self._estimates, self.labels)), float(losses[0].mean())
            # The log loss has far more power than the Brier score where one level is rare.
            proof = self._compare(*np.sqrt(losses))
        else:
            errors = self._errors(self._estimates)
            guessed = self._errors(out_of_fold_mean(self._values, folds, self._weights))
        self.rmse, self.mean_rmse = _root_mean_square(errors), _root_mean_square(guessed)
        self.found = self._compare(errors, guessed)
        self.independent_rows = independent_rows(errors, self._groups)
        self.proven = (proof or self.found).verdict == "better" and (
            self._safe is self._estimates
            or self._compare(self._errors(self._safe), guessed).verdict == "better"
        )
        """Whether it beats the mean beyond chance."""

    @property
    def spearman(self) -> float:
        return correlation(*scipy.stats.rankdata([self._values, self._estimates], axis=1))

    @property
    def ranks_well(self) -> bool:
        return ranks_well(self._values, self._safe, self._groups)

    @property
    def link_loss(self) -> float:
        """What a response with levels adds to the stack's squared error when that becomes probabilities."""
        return self.rmse**2 - _root_mean_square(self._errors(self._estimates)) ** 2

    def hidden_error(self, calibration: ResponseCalibration) -> float:
        """The mean squared error that no label can reveal, in a tail that limits hide."""
        fit, bounds = self._fits[0], self._store.inputs.shown_bounds(self._response)
        chain = calibration.datasets[fit.dataset].chain
        if not getattr(chain, "unseen", None):
            return 0.0
        labels = self.view.target.labels[self.view.datasets[fit.dataset].rows]
        hidden = chain.distribution(fit.estimates[labels.censored], bounds).within(labels[labels.censored])
        return float(np.sum(hidden.deviation() ** 2) / labels.measured.sum())

    @cached_property
    def _safe(self) -> Floats:
        """ssel's ensembles read uncentred companions, which can betray a small fold's labels."""
        if self._store.settings.ensemble == "stacked":
            return self._estimates
        rows, without_companions = self._store.out_of_fold(self._response, 0)
        return without_companions[rows.searchsorted(self.rows)]

    def _errors(self, predicted: Floats) -> Floats:
        return np.sqrt(self._weights) * self.labels.errors(predicted)

    def _compare(self, errors: Floats, guessed: Floats) -> Comparison:
        return compare(errors, guessed, self._groups, TUNED)


def _root_mean_square(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
