"""The Gaussian-process learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.gaussian.labels import Labels
from ssel_dask.learners.gaussian.solving import Posterior, solve_exactly, solve_through
from ssel_dask.learners.gaussian.tuning import Search
from ssel_dask.learners.models import ProcessModel
from ssel_dask.learners.models.similarity import Shape
from ssel_dask.learners.models.views import Rotated, View

_EXACT_ROWS = 1_500
# Beyond that, centres are as many as keep rows × centres² near this, within limits.
_SOLVING_WORK = 1e10
_FEWEST_CENTRES = 600
_STORED_NUMBERS = 1_000_000
_VIEW_ROWS = 3_000


@dataclass(frozen=True)
class GaussianProcess(BuiltIn):
    shapes: tuple[Shape, ...]
    views: tuple[Callable[[Floats], View], ...]
    search: Search
    labels: Callable[[Standardised], Labels] = Labels.plain
    robust: bool = False

    def solve(self, data: Standardised, tunings: Sequence[Floats]) -> Fit:
        sample, random = data.sample, np.random.default_rng(data.sample.seed)
        # After a shuffle, the first rows are a fair sample wherever one is needed.
        order = random.permutation(len(sample.y))
        labels = self.labels(data)
        labels = replace(labels, y=labels.y[order])
        views, points = self._coordinates(data.scaler.filled(sample.x)[order])
        rows = Rows(points, labels.y, None if sample.groups is None else sample.groups[order])

        # Folds may keep different columns, so tunings are exchanged in a vector that has them all.
        is_rotated = any(isinstance(view, Rotated) for view in views)
        full = Covariance.expected(self.shapes, sample.x.shape[1])
        kept = full.entries(np.arange(points.shape[1]) if is_rotated else data.scaler.columns)
        covariance = Covariance(self.shapes, points.shape[1], np.mean(tunings or [full.logs], axis=0)[kept])
        search = self.search.polishing() if tunings else self.search
        covariance = search.run(covariance, rows, random)
        full.logs[kept] = covariance.logs

        posterior = self._posterior(covariance, rows)
        model = ProcessModel(
            scaler=data.scaler,
            views=views,
            terms=covariance.terms,
            centres=np.ascontiguousarray(posterior.centres.T, dtype=np.float32),
            weights=posterior.weights * labels.spread,
            slopes=posterior.slopes * labels.spread,
            intercept=float(labels.centre + posterior.intercept * labels.spread),
            link=labels.link(posterior.estimates),
        )
        by_column = self.search.freedom and not is_rotated
        relevance = data.per_input(_relevance(covariance, posterior, points)) if by_column else None
        return Fit(model, relevance=relevance, tuning=full.logs)

    def _coordinates(self, points: Floats) -> tuple[tuple[View, ...], Floats]:
        views = []
        for fit_view in self.views:
            views.append(fit_view(points[:_VIEW_ROWS]))
            points = views[-1].apply(points)
        # Train on the very numbers that the model will store.
        return tuple(views), points.astype(np.float32).astype(float)

    def _posterior(self, covariance: Covariance, rows: Rows) -> Posterior:
        affordable = max(1, _STORED_NUMBERS // covariance.coordinates)
        if len(rows.y) <= min(_EXACT_ROWS, affordable):
            return solve_exactly(covariance, rows, self.robust)
        centres = int(np.clip(np.sqrt(_SOLVING_WORK / len(rows.y)), _FEWEST_CENTRES, _EXACT_ROWS))
        return solve_through(rows.points[: min(centres, affordable)], covariance, rows)


def _relevance(covariance: Covariance, posterior: Posterior, points: Floats) -> Floats:
    """Each coordinate's share of the fit: its own trend, and what remains in proportion to its scale."""
    points = points[: len(posterior.estimates)]
    variances = points.var(axis=0)
    reach = sum(term.amplitude * term.scales**2 for term in covariance.terms) * variances
    curved = np.var(posterior.estimates - points @ posterior.slopes)
    shares = posterior.slopes**2 * variances + curved * reach / (reach.sum() or 1.0)
    return shares / (shares.sum() or 1.0)
