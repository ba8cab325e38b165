"""What a learner is. Cross-fitting lives outside, so no learner can see the rows it is scored on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ssel_dask.arrays import Floats, Ints

T = TypeVar("T")

# Copies of a larger table would cost more in memory than they save in time.
_SHARED_CELLS = 300_000


@dataclass(frozen=True)
class Sample:
    """The measured rows that one model may train on."""

    x: Floats
    """(rows, columns), float64, unscaled. It may hold NaN, constant columns, or no columns at all."""
    y: Floats
    """Finite, and at least one value. They may all be equal."""
    folds: Ints
    """Each row's fold. Folds respect groups, so a learner may tune on them."""
    groups: Ints | None
    seed: int
    shared: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)
    """Work on ``x`` alone, free of labels and seeds. Samples with the same ``x`` may hold the same dict."""
    weights: Floats | None = None
    """Positive sample weights, of any scale. A label's noise variance goes as one over its weight."""
    kinds: Ints | None = None
    """Each column's `ColumnKind`. Columns beyond its length, such as companions, are numbers."""

    def once(self, key: Hashable, work: Callable[[], T], *, bulky: bool = False) -> T:
        """The result of work on ``x`` alone, not to be written to. A bulky one is about as large as ``x``."""
        if bulky and self.x.size > _SHARED_CELLS:
            return work()
        if key not in self.shared:
            self.shared[key] = work()
        return self.shared[key]


class Fitted(Protocol):
    """A model in memory."""

    def predict(self, x: Floats) -> Floats:
        """One finite value a row. A row's value does not depend on the other rows."""

    def importances(self) -> Floats | None:
        """A tree model's own importances or a linear model's absolute standardised coefficients."""

    def stored(self) -> Any:
        """This model as data: a member of ``learners.Model``, which predicts the same values."""


class Learner(Protocol):
    """One regression method."""

    def fit(self, sample: Sample) -> Fitted:
        """The model for one held-out fold."""

    def refit(self, sample: Sample, fold_models: Sequence[Any]) -> Fitted:
        """The model for new rows. It may reuse what the fold models found."""
