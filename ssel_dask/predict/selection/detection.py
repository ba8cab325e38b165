"""Telling chosen samples from ordinary gaps."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.predict.selection.accounts import ByTable, ByValue
from ssel_dask.predict.selection.correction import Selection, terms
from ssel_dask.stack.target import Target
from ssel_dask.stack.weights import independent_rows
from ssel_dask.stages.fill.scales import Scales, Scores, is_skewed

_FEWEST_ROWS = 10
"""With the response, and without it."""
_MOST_OTHERS = 3
# In standard errors: chance all but never gives this, even among hundreds of responses.
_SURE = 4.0
# A screening test is run on most of the chosen samples, and about as often on the rest.
_LEAST_COVERAGE, _LEAST_COVERAGE_RATIO = 0.5, 0.85
# Differences between the two kinds of row, in their deviations: large, very large, and hardly overlapping.
_LARGE, _VERY_LARGE, _APART = 0.8, 1.2, 2.0
_LEAST_BIAS = 0.25
"""In deviations of the response."""
# Real errors are not normal, so the likelihoods are too sure, and neither account is ever ruled out.
_TEMPERING, _LEAST_BELIEF = 0.2, 0.1
_SURE_BELIEF = 0.75


@dataclass(frozen=True)
class Screens:
    """The responses by which samples may have been chosen, on the training rows."""

    responses: Ints
    scores: Scores
    groups: Ints | None

    def selection(self, response: int, target: Target, predicted: Floats) -> Selection | None:
        """None where the gaps are ordinary."""
        measured, values = target.measured, target.values[:, None]
        if min(measured.sum(), (~measured).sum()) < _FEWEST_ROWS:
            return None
        own = Scores.of(Scales.of(values, is_skewed(values) | target.log), values, predicted[:, None])
        # The first column is the chain's prediction, which stands for the features.
        columns = np.hstack([own.predicted, self.scores.measured])
        differences, sureness, coverage = _differences(columns, measured)
        sureness *= np.sqrt(independent_rows(measured - measured.mean(), self.groups) / len(measured))
        telling = (sureness > _SURE) & (coverage[0] >= _LEAST_COVERAGE)
        screening = telling & (coverage[1] >= _LEAST_COVERAGE_RATIO * coverage[0])
        if not screening.any() or not np.isfinite(own.scales.spread).all():
            return None
        others = np.argsort(-sureness[1:] * telling[1:])[: min(telling[1:].sum(), _MOST_OTHERS)]
        scores = Scores.side_by_side([own, self.scores.about(others)])
        rows, y = terms(scores), own.measured[:, 0]
        by_table, by_value, belief = _accounts(rows, y, _reach(own.scales, target.bounds))
        expected = rows @ (by_value if belief > 0.5 else by_table).coefficients
        matters = (
            abs(expected[measured].mean() - expected[~measured].mean()) > _LEAST_BIAS
            and abs(_differences(expected[:, None], measured)[0][0]) > _LARGE
        )
        # Gaps that follow only the features are usually other kinds of sample, and that is new ground.
        screen = np.abs(differences[1:][screening[1:]]).max(initial=0)
        sure = belief > _SURE_BELIEF if screen else belief == 1 - _LEAST_BELIEF
        chosen = screen > _APART or (matters and (screen > _VERY_LARGE or sure))
        responses = np.append(response, self.responses[others])
        return Selection(responses, scores.scales, by_table, by_value, belief) if chosen else None


def _accounts(rows: Floats, y: Floats, reach: Floats) -> tuple[ByTable, ByValue, float]:
    """Both, and the belief in the second."""
    by_table, likelihood = ByTable.of(rows, y)
    by_value, rival = max((ByValue.of(rows, y, sign) for sign in (1, -1)), key=lambda fit: fit[1])
    # Akaike's allowance for the probit's coefficients.
    belief = expit(_TEMPERING * (rival - likelihood + rows.shape[1] - 2))
    # Labels also stop short at a natural floor, but no gaps lie beyond that.
    typical = np.median(by_value.gaps(rows[np.isnan(y)])[0])
    belief *= reach[0] < typical < reach[1]
    return by_table, by_value, float(np.clip(belief, _LEAST_BELIEF, 1 - _LEAST_BELIEF))


def _reach(scales: Scales, bounds: tuple[float, float]) -> Floats:
    """The bounds as scores."""
    ends = scales.scores(np.array(bounds))
    return np.where(np.array(bounds) < scales.floor, -np.inf, ends)


def _differences(columns: Floats, measured: Mask) -> tuple[Floats, Floats, Floats]:
    """How each column differs between the two kinds of row: in deviations, and in standard errors.

    Last is the share of each kind that has the column.
    """
    kinds = np.array([measured, ~measured], float)
    filled, counts = np.nan_to_num(columns), kinds @ ~np.isnan(columns)
    sizes = np.maximum(counts, 1)
    means = kinds @ filled / sizes
    squares = np.maximum(kinds @ filled**2 - counts * means**2, 0).sum(axis=0)
    difference = (means[0] - means[1]) * (counts.min(axis=0) >= _FEWEST_ROWS)
    difference /= np.sqrt(squares / sizes.sum(axis=0) + 1e-12)
    sureness = np.abs(difference) / np.sqrt((1 / sizes).sum(axis=0))
    return difference, sureness, counts / kinds.sum(axis=1, keepdims=True)
