"""The one Gaussian-process learner. The catalogue declares its variants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.coordinates import coordinate_columns, rescaled, rotated, symmetric_scale
from ssel_dask.learners.gaussian.covariance import Covariance, TrainingPoints
from ssel_dask.learners.gaussian.solving import Posterior, solve_exactly, solve_through
from ssel_dask.learners.gaussian.tuning import Search
from ssel_dask.learners.models import ProcessModel
from ssel_dask.learners.models.kernels import Kernel, Radial, Tanimoto, has
from ssel_dask.learners.models.points import Centres, Embedding, Pairs
from ssel_dask.learners.models.views import View
from ssel_dask.learners.scaling import standardise_labels

# Beyond the exact rows, rows × centres² is held to this many times their cube.
_FOLD_WORK, _FINAL_WORK = 0.45, 3.0
_MOST_INDUCING = 3_000
_STORED_NUMBERS = 1_000_000
_FEWEST_STORED = 200
_VIEW_ROWS = 3_000
# Beyond this, a scale for each column costs much and finds too few of the good ones.
_MOST_SCALES = 2_000
# In standard deviations of the labels: far below any model's error.
_HARMLESS_ROUNDING = 1e-4


@dataclass(frozen=True)
class GaussianProcess(BuiltIn):
    kernel: Kernel
    views: tuple[Callable[[Floats], View], ...] = (rescaled,)
    search: Search = Search()
    log: bool = False
    """Whether right-skewed labels are learnt on a log scale."""
    robust: bool = False
    stretched: bool = False
    """Whether columns count by their correlation with the labels, before any tuning."""
    exact_rows: int = 1_500

    def columns(self, x: Floats, fingerprint: Ints) -> tuple[Ints, Ints]:
        if not has(self.kernel, Tanimoto):
            return super().columns(x, fingerprint)
        return coordinate_columns(x, fingerprint) if has(self.kernel, Radial) else fingerprint[
            :0
        ], fingerprint

    def solve(self, data: Standardised, tunings: Sequence[Floats]) -> Fit:
        radials = [leaf for leaf in self.kernel.leaves() if isinstance(leaf, Radial)]
        by_column = rotated not in self.views and any(radial.deviation for radial in radials)
        data = data.screened(_MOST_SCALES) if by_column else data
        data = data.stretched() if self.stretched else data
        sample, random = data.sample, np.random.default_rng(data.sample.seed)
        y, centre, spread = data.y, data.centre, data.spread
        if link := symmetric_scale(sample.y, y) if self.log else None:
            y, centre, spread = standardise_labels(
                np.log((sample.y - link.offset) / link.factor), data.weights
            )
        key = self.views, data.scaler.columns.tobytes(), len(data.fingerprint)
        embedding, pairs = sample.once(key, lambda: self._embedded(data), bulky=True)
        rows, width = TrainingPoints(pairs, y, sample.groups, data.weights), pairs.points.width

        # Folds may keep different columns, so tunings are exchanged in a vector that has them all.
        full = Covariance.expected(self.kernel, sample.x.shape[1])
        kept = full.entries(data.scaler.columns if by_column else np.arange(width))
        start = Covariance(self.kernel, width, np.mean(tunings or [full.logs], axis=0)[kept])
        covariance = self.search.run(start, rows, random, final=bool(tunings))
        full.logs[kept] = covariance.logs

        centres = self._centres(len(y), width, _FINAL_WORK if tunings else _FOLD_WORK)
        if centres < len(y):
            # After a shuffle, the first rows are a fair sample wherever one is needed.
            rows = TrainingPoints(Pairs(pairs.points), y, sample.groups, data.weights).take(
                random.permutation(len(y))
            )
            posterior = solve_through(rows.points[:centres], covariance, rows)
        else:
            posterior = solve_exactly(covariance, rows, self.robust, leave_out=link is not None)
        if link:
            # Duan's smearing, by which estimates of the labels have the labels' mean.
            count = len(posterior.estimates)
            weights = np.ones(count) if rows.weights is None else rows.weights[:count]
            estimated = np.exp(np.minimum(centre + spread * posterior.estimates, link.ceiling))
            smearing = weights @ np.exp(centre + spread * rows.y[:count]) / (weights @ estimated)
            link = replace(link, factor=float(link.factor * smearing))
        # Without noise the weights are huge, and nearly cancel.
        rounding = covariance.signal.variance(rows.points) * np.linalg.norm(posterior.weights)
        model = ProcessModel(
            embedding,
            covariance.signal,
            Centres.of(posterior.centres),
            weights=posterior.weights * spread,
            slopes=posterior.slopes * spread,
            intercept=float(centre + posterior.intercept * spread),
            link=link,
            single=bool(rounding * np.finfo(np.float32).eps < _HARMLESS_ROUNDING),
        )
        is_relevant = by_column and not len(data.fingerprint)
        relevance = data.per_input(_relevance(covariance, posterior, rows)) if is_relevant else None
        return Fit(model, relevance=relevance, tuning=full.logs)

    def _embedded(self, data: Standardised) -> tuple[Embedding, Pairs]:
        scores = evenly_spaced(data.scores, _VIEW_ROWS)
        embedding = Embedding.of(data.scaler, scores, self.views, data.fingerprint)
        pairs = Pairs(embedding.training_points(data.sample.x))
        # Batches can then look these up for less than it costs to compute them.
        if len(data.y) <= min(max(self.search.batch, 4 * pairs.points.width), self.exact_rows):
            _ = pairs.products
        if len(data.fingerprint) and len(data.y) <= 3 * self.search.batch:
            _ = pairs.tanimoto
        return embedding, pairs

    def _centres(self, rows: int, width: int, work: float) -> int:
        """How many rows the model keeps."""
        share = np.clip(np.sqrt(work * self.exact_rows / rows), 1 / 3, 1)
        wanted = rows if rows <= self.exact_rows else min(share * self.exact_rows, _MOST_INDUCING)
        return int(min(wanted, max(_STORED_NUMBERS // (width or 1), _FEWEST_STORED)))


def _relevance(covariance: Covariance, posterior: Posterior, rows: TrainingPoints) -> Floats:
    """Each coordinate's share of the fit: its own trend, and what remains in proportion to its scale."""
    points = rows.points.coordinates[: len(posterior.estimates)]
    radials = [leaf for leaf in covariance.signal.leaves() if isinstance(leaf, Radial)]
    variances = points.var(axis=0)
    reach = sum(radial.amplitude * radial.scales(covariance.width) ** 2 for radial in radials) * variances
    curved = np.var(posterior.estimates - points @ posterior.slopes)
    shares = posterior.slopes**2 * variances + curved * reach / (reach.sum() or 1.0)
    return shares / (shares.sum() or 1.0)
