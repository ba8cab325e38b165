"""The Gaussian-process learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.coordinates import rotated
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.gaussian.labels import LabelScores
from ssel_dask.learners.gaussian.solving import Posterior, solve_exactly, solve_through
from ssel_dask.learners.gaussian.tuning import Search
from ssel_dask.learners.models import ProcessModel
from ssel_dask.learners.models.process import rounds_harmlessly
from ssel_dask.learners.models.similarity import Shape
from ssel_dask.learners.models.views import View

_EXACT_ROWS = 1_500
# Beyond that, centres are as many as keep rows × centres² near this, within limits.
_FOLD_WORK, _FINAL_WORK = 1.5e9, 1e10
_FEWEST_CENTRES = 500
_STORED_NUMBERS = 1_000_000
_FEWEST_STORED = 200
_VIEW_ROWS = 3_000
# Beyond this, a scale for each column costs much and finds too few of the good ones.
_MOST_SCALES = 2_000


@dataclass(frozen=True)
class GaussianProcess(BuiltIn):
    shapes: tuple[Shape, ...]
    views: tuple[Callable[[Floats], View], ...]
    search: Search
    labels: Callable[[Standardised], LabelScores] = LabelScores.plain
    robust: bool = False

    def solve(self, data: Standardised, tunings: Sequence[Floats]) -> Fit:
        is_rotated = rotated in self.views
        by_column = self.search.freedom > 0 and not is_rotated
        data = data.screened(_MOST_SCALES) if by_column else data
        sample, random = data.sample, np.random.default_rng(data.sample.seed)
        labels = self.labels(data)
        views, points = sample.once(self.views, lambda: self._coordinates(data.scores), bulky=True)
        rows = Rows(points, labels.y, sample.groups)
        centres = _centres(len(points), points.shape[1], _FINAL_WORK if tunings else _FOLD_WORK)
        if centres < len(points):
            # After a shuffle, the first rows are a fair sample wherever one is needed.
            rows = rows.take(random.permutation(len(points)))
            labels = replace(labels, y=rows.y)
        elif len(points) <= max(self.search.batch, 4 * points.shape[1]):
            # Batches can then look their products up for less than it costs to compute them.
            products = sample.once((self.views, "products"), lambda: points @ points.T, bulky=True)
            rows = replace(rows, known_products=products)

        # Folds may keep different columns, so tunings are exchanged in a vector that has them all.
        full = Covariance.expected(self.shapes, sample.x.shape[1])
        kept = full.entries(np.arange(points.shape[1]) if is_rotated else data.scaler.columns)
        covariance = Covariance(self.shapes, points.shape[1], np.mean(tunings or [full.logs], axis=0)[kept])
        covariance = self.search.run(covariance, rows, random, final=bool(tunings))
        full.logs[kept] = covariance.logs

        if centres < len(points):
            posterior = solve_through(rows.points[:centres], covariance, rows)
        else:
            posterior = solve_exactly(covariance, rows, self.robust, leave_out=labels.unit is not None)
        model = ProcessModel(
            scaler=data.scaler,
            views=views,
            terms=covariance.terms,
            centres=np.ascontiguousarray(posterior.centres.T, dtype=np.float32),
            weights=posterior.weights * labels.spread,
            slopes=posterior.slopes * labels.spread,
            intercept=float(labels.centre + posterior.intercept * labels.spread),
            link=labels.link(posterior.estimates),
            single=rounds_harmlessly(covariance.terms, posterior.weights),
        )
        relevance = data.per_input(_relevance(covariance, posterior, rows.points)) if by_column else None
        return Fit(model, relevance=relevance, tuning=full.logs)

    def _coordinates(self, points: Floats) -> tuple[tuple[View, ...], Floats]:
        views = []
        for fit_view in self.views:
            views.append(fit_view(points[:: -(-len(points) // _VIEW_ROWS)]))
            points = views[-1].apply(points)
        # Train on the very numbers that the model will store.
        return tuple(views), points.astype(np.float32).astype(float)


def _centres(rows: int, coordinates: int, work: float) -> int:
    """How many rows the model keeps."""
    affordable = max(_STORED_NUMBERS // coordinates, _FEWEST_STORED)
    wanted = rows if rows <= _EXACT_ROWS else np.clip(np.sqrt(work / rows), _FEWEST_CENTRES, _EXACT_ROWS)
    return int(min(wanted, affordable))


def _relevance(covariance: Covariance, posterior: Posterior, points: Floats) -> Floats:
    """Each coordinate's share of the fit: its own trend, and what remains in proportion to its scale."""
    points = points[: len(posterior.estimates)]
    variances = points.var(axis=0)
    reach = sum(term.amplitude * term.scales**2 for term in covariance.terms) * variances
    curved = np.var(posterior.estimates - points @ posterior.slopes)
    shares = posterior.slopes**2 * variances + curved * reach / (reach.sum() or 1.0)
    return shares / (shares.sum() or 1.0)
