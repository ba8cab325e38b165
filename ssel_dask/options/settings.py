"""The options as a run stores them."""

from msgspec import Struct

from ssel_dask.options.field import Range

TOTAL_TOLERANCE = 0.05
"""Parts that miss their whole by a larger share of it are not its parts."""


class Total(Struct, frozen=True):
    parts: list[str]
    whole: float
    spread: float
    """How far the measured sums lie from it, as a root mean square."""

    def __repr__(self) -> str:
        return f"{','.join(self.parts)}={self.whole:g}"


class Settings(Struct, frozen=True):
    """What decides a run's numbers, besides its data and folds."""

    sweep: str
    gate: str
    threshold: float
    chain_stable: int
    max_iter: int
    patience: int
    tol: float
    max_companions: int | None
    learners: dict[str, str] | None
    """Each named learner's description. None is the default mix."""
    ensemble: str
    bounds: dict[str, Range]
    log: list[str]
    fill: bool
    seed: int
    floors: list[str] = []
    """The responses without bounds whose labels show a floor at 0."""
    totals: list[Total] = []
