"""How one response's error grows away from the rows where it was measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced
from ssel_dask.correlation import correlation_with_gaps
from ssel_dask.stack.domain.curve import Buffers, Curve, fit_curve
from ssel_dask.stack.domain.location import FAR, MOST_ANCHORS, Domain, Location, shares_of, untested_distance

_BUFFERED_ROWS = (200, 800)
"""A quarter of the measured rows are cross-validated with buffers, within these limits."""
_MOST_TRENDS, _EXTREMES = 16, 3
_MOST_RANGES = 3.0
"""A value further outside its range is more likely a slip than a trend."""
_BEYOND = 0.5
"""Of the labels' variance. A row is flagged where its place adds this much error."""


class Trends(Struct, frozen=True):
    """Past the last label a trend may go on or stop, so the error is as large as its continuation."""

    columns: Ints
    low: Floats
    span: Floats
    shares: Floats
    """Of the labels' variance."""

    def missed(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            ranges = np.abs((x[:, self.columns] - self.low) / self.span - 0.5) - 0.5
        # Evenly spread values have a twelfth of their range's square for variance.
        return (12 * self.shares * np.fmax(ranges, 0).clip(max=_MOST_RANGES) ** 2).sum(axis=1)


class Growth(Struct, frozen=True):
    anchors: Ints
    """The measured rows, among the domain's."""
    far: float
    curve: Curve
    trends: Trends
    shares: Floats
    """Each feature's part in the predictions."""
    unmeasured: Ints
    """The columns of levels that training saw, though never with this response."""
    squared_error: float
    """The mean, out of fold."""
    mean: float
    variance: float
    """Of the labels."""

    def added_variance(self, location: Location, predicted: Floats) -> Floats:
        """The squared error to expect on each row, less the out-of-fold mean."""
        added = self.curve.at(location.distance(self.anchors)) + self.trends.missed(location.features)
        # Where a feature's effect is unknown, it is missed, and what the models put in its place is wrong.
        unknown = location.unknown @ self.shares + self._at_unmeasured(location)
        # Values in a larger unit all push the prediction the same way, so their deviations add.
        shrunken, of_column = location.shrunken, location.domain.sources.of_column
        shares = self.shares[of_column[shrunken.columns]]
        pushed, lost = (np.bincount(shrunken.rows, each, len(added)) for each in (np.sqrt(shares), shares))
        wrong = np.minimum(unknown + pushed, 1) * np.nan_to_num(predicted - self.mean) ** 2
        unknown = np.minimum(unknown + lost, 1)
        return self.variance * added + unknown * self._explained + wrong

    def beyond(self, location: Location) -> Mask:
        """The rows that lie far from anywhere that the response was measured."""
        at_other_levels = self._at_unmeasured(location) * self._explained / (self.variance or 1)
        added = self.trends.missed(location.features) + at_other_levels
        return (location.distance(self.anchors) > self.far) | (added > _BEYOND)

    @property
    def _explained(self) -> float:
        return max(self.variance - self.squared_error, 0)

    def _at_unmeasured(self, location: Location) -> Floats:
        """The share of the categories in which a row's level is one of those."""
        rows, levels = np.nonzero(location.features[:, self.unmeasured] == 1)
        shares = self.shares[location.domain.sources.of_column[self.unmeasured[levels]]]
        return np.bincount(rows, shares, len(location.features))


@dataclass(frozen=True)
class Measured:
    """A response's measured rows. Responses that were measured together share one."""

    domain: Domain
    rows: Ints
    """Their positions among the domain's."""
    features: Floats

    @cached_property
    def anchored(self) -> Ints:
        return evenly_spaced(np.arange(len(self.rows)), MOST_ANCHORS)

    @cached_property
    def buffers(self) -> Buffers:
        anchors = self.rows[self.anchored]
        count = int(np.clip(len(anchors) // 4, *_BUFFERED_ROWS))
        tested = np.sort(np.random.default_rng(0).permutation(len(anchors))[:count])
        return Buffers.of(self.domain.points[anchors], self.domain.folds[anchors], tested)


def fit_growth(
    measured: Measured, labels: Floats, errors: Floats, squared_error: float, importances: Floats | None
) -> Growth:
    """``labels`` and the out-of-fold ``errors`` are those of the measured rows."""
    sources, anchored, x = measured.domain.sources, measured.anchored, measured.features
    mean, variance = float(labels.mean()), float(labels.var())
    unit = variance or 1.0
    scores, shares = (labels - mean) / np.sqrt(unit), shares_of(importances, x.shape[1])
    curve = fit_curve(measured.buffers, scores[anchored], errors[anchored] ** 2 / unit, squared_error / unit)
    return Growth(
        anchors=measured.rows[anchored].astype(np.int32),
        far=_far(measured, curve),
        curve=curve,
        trends=_fit_trends(x, scores, shares * ~sources.one_hot * max(1 - squared_error / unit, 0)),
        shares=sources.total(_variance_shares(x, scores, shares)).astype(np.float32),
        unmeasured=sources.levels[~(x[:, sources.levels] == 1).any(axis=0)],
        squared_error=squared_error,
        mean=mean,
        variance=variance,
    )


def _variance_shares(x: Floats, scores: Floats, importances: Floats) -> Floats:
    """Importances favour wiggly effects, so a straight one counts by its R², up to twice its importance."""
    leading, shares = np.argsort(-importances, kind="stable")[:_MOST_TRENDS], importances.copy()
    straight = correlation_with_gaps(x[:, leading].clip(-1e100, 1e100), scores[:, None])[0][:, 0] ** 2
    shares[leading] = straight.clip(shares[leading], 2 * shares[leading])
    return shares


def _far(measured: Measured, curve: Curve) -> float:
    """Well past the tested distances, or just past them if much of the skill is lost there."""
    untested = untested_distance(measured.buffers.distances[0])
    lost = np.interp(_BEYOND, curve.rises, curve.distances, right=np.inf)
    return float(np.clip(lost, untested, max(FAR * untested, measured.domain.far)))


def _fit_trends(x: Floats, scores: Floats, explained: Floats) -> Trends:
    """A column has a trend as far as the models lean on it and its correlation is beyond chance."""
    columns = np.argsort(-explained, kind="stable")[:_MOST_TRENDS]
    values = x[:, columns]
    low = np.fmin.reduce(values, axis=0)
    span = np.fmax.reduce(values, axis=0) - low
    known = ~np.isnan(values)
    correlations, counts = (
        each[:, 0]
        for each in correlation_with_gaps((values - low) / np.where(span > 0, span, 1), scores[:, None])
    )
    squared_correlations = correlations**2 * counts / len(scores)
    shares = np.minimum(explained[columns], squared_correlations - 2**2 / len(scores))
    kept = shares > 0
    # Another sample of the same rows would pass each end by about the spacing of its last few values.
    ordered, last = np.sort(values[:, kept], axis=0), known[:, kept].sum(axis=0) - 1
    ranks = np.stack([np.minimum(_EXTREMES, last), np.maximum(last - _EXTREMES, 0)])
    inner = np.take_along_axis(ordered, ranks, 0)
    low, span = low[kept], span[kept]
    below, above = inner[0] - low, low + span - inner[1]
    wider = span + below + above
    return Trends(columns[kept], low - below, wider, shares[kept] * (wider / span) ** 2)
