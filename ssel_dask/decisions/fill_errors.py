"""The error that fill would make, for any choice of measured responses."""

import numpy as np

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.stack.gaussian import FactorGaussian
from ssel_dask.stack.scores import out_of_fold_mean
from ssel_dask.stages.fill.conditional import _MOST_RESPONSES as MOST_READ
from ssel_dask.store import Store

_MOST_CELLS = 2_000_000
# Enough to know the share that is explained to a few percent.
_ROWS_SCORED = 1_000
_MOST_FOLDS = 5
_PATTERNS = 64
_POWERS = np.linspace(0, 5, 251)
_TINY = 1e-9


class FillErrors:
    """Every array is over ``responses``, which are those that have a model.

    The errors' Gaussian copula says which responses tell about which. It overrates how much when rows are
    few, and underrates it when the link is curved. So the shares of variance are raised to the power
    that makes them right where the truth is known: out of fold, given the rows' other measured values.
    """

    def __init__(self, store: Store, last_iteration: int) -> None:
        self.store, inputs, self.responses = store, store.inputs, np.array(store.fitted)
        rows = np.flatnonzero(inputs.training_records.row_counts)
        rows = _thinned(rows, max(_MOST_CELLS // len(self.responses), _ROWS_SCORED))
        parts = [_out_of_fold(store, last_iteration, response, rows) for response in store.fitted]
        errors, rmse, self.mean_rmse = map(np.array, zip(*parts, strict=True))
        self.rrmse = rmse / self.mean_rmse
        """Of the chain: its error over that of guessing the mean."""
        whole = store.derived(Calibrations, last_iteration).dependence
        loadings, noise = whole.loadings[self.responses].astype(float), whole.noise[self.responses]
        variances = noise + np.square(loadings).sum(axis=1)
        self.dependence = FactorGaussian(loadings / np.sqrt(variances)[:, None], noise / variances)

        real = []
        if store.settings.fill:
            outcomes = store.fill(last_iteration).outcomes
            filled = np.array([outcomes[response].rmse for response in store.fitted], float)
            real.append(np.nan_to_num(filled / rmse, nan=1) ** 2)
        # Among very many responses fill leans on each one's closest few, which a panel seldom holds.
        if not real or len(self.responses) > MOST_READ:
            real.append(_cross_fitted_shares(errors.T / rmse, inputs.folds[rows]))
        self._usual = _usual_shares(self.dependence, errors.T)
        self._power = min(_matching_power(self._usual, shares, self.rrmse) for shares in real)

    def left(self, variances: Floats) -> Floats:
        """The share of the chain's squared error that fill leaves, where the copula leaves ``variances``."""
        # The power was fitted at the training rows' usual variances, so it lowers no variance further.
        floor = np.maximum(variances, self._usual) ** max(self._power - 1, 0)
        return variances ** min(self._power, 1) * floor


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]


def _matching_power(shares: Floats, real: Floats, rrmse: Floats) -> float:
    """One for all responses: a power of its own follows a response's luck, and chooses no better."""
    claimed = np.sqrt(shares) ** _POWERS[:, None] @ rrmse
    return float(_POWERS[np.abs(claimed - np.sqrt(real) @ rrmse).argmin()])


def _out_of_fold(store: Store, last: int, response: int, rows: Ints) -> tuple[Floats, float, float]:
    """The chain's errors on ``rows``, and then its RMSE and the mean's on all measured rows."""
    inputs = store.inputs
    measured, labels = inputs.training_records.column(response)
    values = inputs.substituted_lines(labels[None], np.array([response]))[0]
    errors = labels.errors(store.out_of_fold(response, last)[1])
    guessed = labels.errors(out_of_fold_mean(values, inputs.folds[measured]))
    rmse, mean_rmse = (float(np.sqrt(np.nanmean(each**2))) for each in (errors, guessed))
    # Censored labels can leave even the mean without an error.
    mean_rmse = mean_rmse or max(rmse, _TINY)
    return np.append(errors, np.nan)[positions(rows, measured)], max(rmse, _TINY * mean_rmse), mean_rmse


def _usual_shares(dependence: FactorGaussian, errors: Floats) -> Floats:
    """The variance that the copula leaves of each response, on the rows where it was measured."""
    errors = _thinned(errors, _PATTERNS)
    # A response that none of these rows has takes them all alike.
    return np.average(dependence.leave_one_out(errors)[1], axis=0, weights=~np.isnan(errors) + _TINY)


def _cross_fitted_shares(errors: Floats, folds: Ints) -> Floats:
    """What a Gaussian that is fitted on the other folds leaves of each response's squared error."""
    squares, folds = np.full((2, errors.shape[1]), _TINY), folds % _MOST_FOLDS
    for fold in np.unique(folds):
        held_out = _thinned(errors[folds == fold], _ROWS_SCORED // _MOST_FOLDS)
        explained, _ = FactorGaussian.fit(errors[folds != fold]).leave_one_out(held_out)
        squares += np.nansum(np.square([held_out - explained, held_out]), axis=1)
    return squares[0] / squares[1]
