"""Two accounts of how samples were chosen: the ends of Heckman's (1979) selection model.

In both the response is a line in some terms, plus a normal error. Each fit comes with its log-likelihood.
"""

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr

from ssel_dask.arrays import Floats

_LOGIT_PER_PROBIT = 1.7
# Between these shares of the measured rows, by their chance of being chosen, the line takes over from fill.
_EDGE_LEVELS = (0.02, 0.3)
_LOG_DEVIATIONS = (-3.0, 3.0)
# How often a sample that would have been chosen is a gap all the same.
_ACCIDENTS = 0.1


class ByTable(Struct, frozen=True):
    """By what the table holds. The measured rows' line is then right for the gaps too."""

    coefficients: Floats
    covariance: Floats
    variance: float
    choice: Floats
    """The coefficients of the probit of being measured."""
    edge: tuple[float, float]

    @classmethod
    def of(cls, terms: Floats, y: Floats) -> tuple["ByTable", float]:
        from sklearn.linear_model import LogisticRegression

        measured = ~np.isnan(y)
        x, y = terms[measured], y[measured]
        inverse = np.linalg.inv(x.T @ x + np.diag(_pull(terms)))
        coefficients = inverse @ x.T @ y
        squares = np.square(y - x @ coefficients).sum()
        variance = float(squares / max(len(y) - x.shape[1], 1))
        logit = LogisticRegression(C=10).fit(terms[:, 1:], measured)
        choice = np.append(logit.intercept_, logit.coef_) / _LOGIT_PER_PROBIT
        low, high = np.quantile(x @ choice, _EDGE_LEVELS).tolist()
        likelihood = -np.logaddexp(0, np.where(measured, -1, 1) * logit.decision_function(terms[:, 1:])).sum()
        likelihood -= len(y) * (1 + np.log(squares / len(y))) / 2
        return cls(coefficients, variance * inverse, variance, choice, (low, high)), likelihood

    def unsupported(self, terms: Floats) -> Floats:
        """From 0 to 1: how far each row lies outside the measured ones."""
        return np.interp(line(terms, self.choice), self.edge, [1, 0])

    def gaps(self, terms: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance."""
        doubt = np.einsum("ri,ij,rj->r", terms, self.covariance, terms)
        return line(terms, self.coefficients), self.variance + doubt


class ByValue(Struct, frozen=True):
    """By a guess at the response itself, which had to pass a threshold. The gaps are those that failed."""

    sign: int
    """1 if high values were chosen, and else -1. The other fields are of the response times this."""
    coefficients: Floats
    deviation: float
    threshold: float
    blur: float
    """The deviation of the guess's error."""

    @classmethod
    def of(cls, terms: Floats, y: Floats, sign: int) -> tuple["ByValue", float]:
        measured, pull = ~np.isnan(y), _pull(terms)
        chosen, rejected, y = terms[measured], terms[~measured], sign * y[measured]

        def loss(point: Floats) -> tuple[float, Floats]:
            coefficients, threshold, (deviation, blur) = point[:-3], point[-3], np.exp(point[-2:])
            both = np.hypot(deviation, blur)
            errors, passed = (y - chosen @ coefficients) / deviation, (y - threshold) / blur
            failed = (threshold - rejected @ coefficients) / both
            up, down = _mills(passed), _mills(failed)
            likelihood = log_ndtr(passed).sum() + log_ndtr(failed).sum() - errors @ errors / 2
            slopes = np.append(
                errors @ chosen / deviation - down @ rejected / both - pull * coefficients / deviation**2,
                [
                    down.sum() / both - up.sum() / blur,
                    errors @ errors - len(y) - down @ failed * (deviation / both) ** 2,
                    -up @ passed - down @ failed * (blur / both) ** 2,
                ],
            )
            penalty = pull @ coefficients**2 / deviation**2
            slopes[-2] += penalty
            return penalty / 2 + len(y) * point[-2] - likelihood, -slopes

        start = np.append(np.zeros(terms.shape[1]), [np.quantile(y, 0.1), 0, -1])
        bounds = [(None, None)] * (len(start) - 2) + [_LOG_DEVIATIONS] * 2
        found = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B")
        deviation, blur = np.exp(found.x[-2:]).tolist()
        return cls(sign, found.x[:-3], deviation, float(found.x[-3]), blur), -found.fun

    def rejected(self, terms: Floats) -> Floats:
        """The chance that a gap is no accident."""
        failed = ndtr(self._failed(terms))
        return failed / (failed + _ACCIDENTS * (1 - failed))

    def gaps(self, terms: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, given that the guess failed."""
        failed, reach = self._failed(terms), self.deviation**2 / np.hypot(self.deviation, self.blur)
        mills = _mills(failed)
        mean = line(terms, self.coefficients) - reach * mills
        return self.sign * mean, self.deviation**2 - reach**2 * mills * (mills + failed)

    def _failed(self, terms: Floats) -> Floats:
        return (self.threshold - line(terms, self.coefficients)) / np.hypot(self.deviation, self.blur)


def line(terms: Floats, coefficients: Floats) -> Floats:
    """Not a matrix product, whose last digits depend on a row's place among its neighbours."""
    return np.multiply(terms, coefficients, order="C").sum(axis=1)


def _pull(terms: Floats) -> Floats:
    """One row's worth toward 0, on all but the constant, steadies the line when rows are few."""
    return np.append(0, np.ones(terms.shape[1] - 1))


def _mills(scores: Floats) -> Floats:
    """The normal density over the chance below."""
    return np.exp(-(scores**2 + np.log(2 * np.pi)) / 2 - log_ndtr(scores))
