"""The records of the last stage, which makes distributions of a response's estimates and judges them."""

from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.stack.distribution import AnyDistribution
from ssel_dask.stack.distribution.quantiles import Bounds
from ssel_dask.stack.domain import Growth, Location, Selection
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.family import AnyCalibration
from ssel_dask.stack.verdict import Verdict


class DatasetCalibration(Struct, frozen=True):
    chain: AnyCalibration
    fill: AnyCalibration | None
    growth: Growth
    left_by_fill: float
    """The share of the squared error that remains, on average, when a row's other values are read."""

    def distribution(self, estimates: Estimates, location: Location, bounds: Bounds) -> AnyDistribution:
        """Of the chain's estimates, before any widening."""
        return self.chain.distribution(estimates, bounds, location.features)


class ResponseCalibration(Struct, frozen=True):
    datasets: dict[int, DatasetCalibration]
    selection: Selection | None = None


class NormalScores(Struct, frozen=True):
    """The normal scores of a response's labels, out of fold."""

    rows: Ints
    values: Floats


class Assessment(Struct, frozen=True):
    verdict: Verdict
    at_gaps: float
    """The error to expect where a training row lacks the response, over that out of fold."""
    selected_by: int | None


class CalibrationResult(Struct, frozen=True):
    assessment: Assessment
    scores: NormalScores
