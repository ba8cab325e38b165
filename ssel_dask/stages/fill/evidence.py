"""What the fill stage may read."""

from dataclasses import dataclass, replace

from ssel_dask.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Evidence:
    """What is known about one dataset's rows. The target's own labels are never in it."""

    features: Floats
    own: Floats
    """The chain's prediction of the target."""
    own_half_width: Floats
    """The half width of the chain's interval at the default level."""
    predicted: Floats
    """(rows, other responses): the chain's predictions. NaN where it has none."""
    measured: Floats
    """Like ``predicted``. NaN is not measured."""
    logged: Mask
    """Which of the other responses the user put on a log scale."""

    def take(self, rows: Ints | slice) -> "Evidence":
        by_row = self.features, self.own, self.own_half_width, self.predicted, self.measured
        features, own, half_width, predicted, measured = (values[rows] for values in by_row)
        return Evidence(features, own, half_width, predicted, measured, self.logged)

    def about(self, responses: Ints) -> "Evidence":
        predicted, measured = self.predicted[:, responses], self.measured[:, responses]
        return replace(self, predicted=predicted, measured=measured, logged=self.logged[responses])
