"""The response that a stack learns."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask, skewness
from ssel_dask.labels import Labels
from ssel_dask.learners import BUILT_IN, Sample
from ssel_dask.stack.censoring import Marginal, tobit_values
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.weights import Prior, weigh

FEWEST_LABELS = 5

_TOBIT_LEARNERS = ("ridge", "kernel_ridge", "extra_trees")
_TOBIT_FOLDS = 3
_FEWEST_TOBIT_ROWS = 20
_NARROW = 0.1
"""Where every limit leaves less room than this many deviations, the place within it does not matter."""


class Problem(Struct, frozen=True):
    """A learner, or with no learner a whole response, that could not be fitted."""

    cause: str
    dataset: str | None = None
    learner: str | None = None


@dataclass(frozen=True)
class Target:
    name: str
    labels: Labels
    """Not measured on any prediction row."""
    values: Floats
    """A number for each label: the measured value, or a stand-in beyond the limit."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    log: bool = False
    estimated: dict[tuple[str, int | None], Floats] = field(default_factory=dict)
    """`learnt`, by dataset and fold. Every stage needs the same, and with limits it takes many fits."""
    hints: Floats | None = None
    """The columns from which its limits are estimated, if not the dataset's features."""

    @cached_property
    def measured(self) -> Mask:
        return self.labels.measured

    def on(self, dataset: TrainingRows) -> "Target":
        return replace(self, labels=self.labels[dataset.rows], values=self.values[dataset.rows])

    def skewness(self) -> float:
        """0 for a response that can be negative, since only the others have a logarithm."""
        values = self.values[self.measured]
        if self.bounds[0] < 0 or values.min() < 0 or not np.ptp(values):
            return 0.0
        return float(skewness(values[:, None] / values.max())[0])

    def training_rows(self, dataset: TrainingRows, held_out: int | None) -> Ints:
        return np.flatnonzero(self.measured & (dataset.folds != held_out))

    def stand_ins(self, rows: Ints) -> Floats:
        """Like ``values``, from these rows alone."""
        labels = self.labels[rows]
        return (
            Marginal.of(labels, self.log).stand_ins(labels, self.bounds)
            if labels.censored.any()
            else labels.lower
        )

    def learnt(self, dataset: TrainingRows, held_out: int | None) -> Floats:
        """What the model without a fold trains on. Its limits are estimated without that fold too."""
        if (key := (dataset.name, held_out)) not in self.estimated:
            rows = self.training_rows(dataset, held_out)
            labels, values = self.labels[rows], self.values[rows]
            if labels.censored.any():
                marginal = Marginal.of(labels, self.log)
                values = marginal.stand_ins(labels, self.bounds)
                room = np.max(labels.upper.clip(*self.bounds) - labels.lower.clip(*self.bounds))
                if len(rows) >= _FEWEST_TOBIT_ROWS and (self.log or room > _NARROW * values.std()):
                    x, seed = (
                        (dataset.features if self.hints is None else self.hints)[rows],
                        derive_seed(self.name, held_out),
                    )
                    values = tobit_values(
                        labels, marginal, self.bounds, lambda y: _from_the_others(x, y, seed)
                    )
            self.estimated[key] = values
        return self.estimated[key]

    def obstacle(self, dataset: TrainingRows) -> Problem | None:
        """Why this response cannot be fitted on a dataset, if so."""
        labels = self.labels[dataset.rows]
        measured = labels.measured
        if (count := int(measured.sum())) < FEWEST_LABELS:
            cause = f"too thin to fit: {count} sample(s) measured, and it takes {FEWEST_LABELS}"
        elif (only := constant(labels[measured])) is not None:
            cause = f"constant: every measured value is {only}"
        elif np.ptp(dataset.folds[measured]) == 0:
            cause = "too thin to fit: it is measured in one fold only, so nothing can be held out"
        else:
            return None
        return Problem(cause, dataset.name)


def constant(labels: Labels) -> str | None:
    """The one value that all these labels allow, as a laboratory would write it, if there is one."""
    low, high = labels.lower.max(), labels.upper.min()
    if low > high or (low == high and labels.censored.any()):
        return None
    return f"<{high:g}" if np.isinf(low) else f">{low:g}" if np.isinf(high) else f"{(low + high) / 2:g}"


def _from_the_others(x: Floats, y: Floats, seed: int) -> Floats:
    """A quick stack's prediction of each row, made without it."""
    parts = np.random.default_rng(seed).permutation(len(y)) % _TOBIT_FOLDS
    predicted = np.empty((len(y), len(_TOBIT_LEARNERS) + 1))
    for part in range(_TOBIT_FOLDS):
        held_out = parts == part
        sample = Sample(x[~held_out], y[~held_out], parts[~held_out], None, seed)
        members = [BUILT_IN[name].fit(sample).predict(x[held_out]) for name in _TOBIT_LEARNERS]
        predicted[held_out] = np.column_stack([*members, np.full(held_out.sum(), sample.y.mean())])
    return predicted @ weigh(predicted - y[:, None], Prior.even(len(_TOBIT_LEARNERS)))
