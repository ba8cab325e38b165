"""The calibration stage of format 2. Its imputed values depend on it, so it is applied as it was then."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.models import TreeModel
from ssel_dask.stack.distribution.quantiles import SCORES, Bounds, Distribution
from ssel_dask.stack.domain import Location
from ssel_dask.stack.domain.selection import Imputed, Lines
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stages.calibration import ResponseCalibration
from ssel_dask.store.codec import convert
from ssel_dask.store.legacy import distribution, domain


def upgraded(key: str, plain: Any) -> Any:
    """``key`` is "model" for one response's record, or else a shared record's name."""
    if key == "grounds":
        return [domain.upgraded(_record(each)) for each in plain]
    if key != "model":
        return plain
    datasets: Any = {index: _DatasetCalibration(each) for index, each in plain["datasets"].items()}
    selection: Any = plain.get("selection") and _Selection(_record(plain["selection"]))
    return ResponseCalibration(datasets, selection)


def _record(plain: Any) -> Any:
    """With attributes in place of keys."""
    if isinstance(plain, dict):
        return SimpleNamespace(**{key: _record(each) for key, each in plain.items()})
    return [_record(each) for each in plain] if isinstance(plain, list) else plain


class _DatasetCalibration:
    left_by_fill = 0.0

    def __init__(self, plain: dict[str, Any]) -> None:
        self.chain: Any = distribution.upgraded(plain["chain"])
        self.fill = distribution.upgraded(plain["fill"])
        self.growth = domain.Format2Growth(_record(plain["growth"]), plain["squared_error"])
        self._noise = plain.get("noise") and convert(plain["noise"], TreeModel)

    def distribution(self, estimates: Estimates, location: Location, bounds: Bounds) -> Distribution:
        return self.chain.distribution(
            estimates, bounds, self._noise and self._noise.predict(location.features)
        )


class _Selection:
    """It shifted imputed values toward Heckman's two accounts: selection by the table, and by value."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self.by = int(stored.responses[:2][-1])

    def imputed(
        self, values: Floats, gaps: Mask, measured: Lines, predicted: Lines, bounds: Bounds
    ) -> Imputed:
        responses, scales = self._stored.responses, self._stored.scales
        floor, spread = scales.floor[0], scales.spread[0]
        expected = np.nan_to_num(self._scores(predicted(responses).T, slice(None))).clip(-5, 5)
        surprises = np.nan_to_num(self._scores(measured(responses).T, slice(None)).clip(-5, 5) - expected)
        weights, means, variances = self._accounts(
            np.column_stack([np.ones(len(values)), expected, surprises[:, 1:]])
        )
        shifts = means + (0 if np.isnan(floor) else spread * variances / 2) - self._scores(values, 0)
        share, shift = weights.sum(axis=0), (weights * shifts).sum(axis=0)
        variance = ((weights * (variances + 1.16 * shifts**2)).sum(axis=0) - shift**2) / np.maximum(
            share, 1e-300
        )
        shift = gaps * shift.clip(-4, 4 if np.isnan(floor) else 1)

        def moved(values: Floats, by: Floats) -> Floats:
            return (
                values + by * spread if np.isnan(floor) else np.maximum(values, floor) * np.exp(by * spread)
            )

        def adjust(filled: Distribution) -> Distribution:
            scores = Distribution(self._scores(filled.quantiles, 0))
            normal = scores.mean()[:, None] + np.sqrt(variance)[:, None] * SCORES
            moves = shift[:, None] + (gaps * share)[:, None] * (normal - scores.quantiles)
            return Distribution(np.maximum.accumulate(moved(filled.quantiles, moves), axis=1).clip(*bounds))

        return Imputed(moved(values, shift).clip(*bounds), adjust)

    def _scores(self, values: Floats, at: int | slice | Ints) -> Floats:
        scales = self._stored.scales
        logged = np.where(np.isnan(scales.floor[at]), values, np.log(np.maximum(values, scales.floor[at])))
        return ((logged - scales.centre[at]) / scales.spread[at]).clip(-1e3, 1e3)

    def _accounts(self, terms: Floats) -> Floats:
        """The weights, means and variances of both."""
        table, value, belief = self._stored.by_table, self._stored.by_value, self._stored.belief
        by_table = (
            (1 - belief) * np.interp(terms @ table.choice, table.edge, [1, 0]),
            terms @ table.coefficients,
            table.variance + np.einsum("ri,ij,rj->r", terms, table.covariance, terms),
        )
        line, both = terms @ value.coefficients, np.hypot(value.deviation, value.blur)
        failed, reach = (value.threshold - line) / both, value.deviation**2 / both
        mills = np.exp(-(failed**2 + np.log(2 * np.pi)) / 2 - log_ndtr(failed))
        by_value = (
            belief * ndtr(failed) / (0.1 + 0.9 * ndtr(failed)),
            value.sign * (line - reach * mills),
            value.deviation**2 - reach**2 * mills * (mills + failed),
        )
        return np.stack([by_table, by_value], axis=1)
