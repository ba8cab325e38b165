"""The response that a stack learns."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask, skewness
from ssel_dask.labels import Labels
from ssel_dask.stack.censoring import Marginal, tobit_values
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.precision import precisions
from ssel_dask.stack.quick import from_the_others
from ssel_dask.stack.scores import Score, out_of_fold_mean, score
from ssel_dask.stack.seeds import derive_seed

FEWEST_LABELS = 5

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
    """A number for each label: the measured value, or a substituted one beyond the limit."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    log: bool = False
    estimated: dict[tuple[str, int | None], Floats] = field(default_factory=dict)
    """`learnt`, by dataset and fold. Every stage needs the same, and with limits it takes many fits."""
    hints: Floats | None = None
    """The columns from which its limits are estimated, if not the dataset's features."""
    has_levels: bool = False
    row_weights: Floats | None = None
    misses: Floats | None = None
    """If the labels state their errors: the residuals that those are checked against."""

    @cached_property
    def measured(self) -> Mask:
        return self.labels.measured

    @cached_property
    def weights(self) -> Floats | None:
        """How much each label counts in a score. NaN where there is none, and None if all count alike."""
        if (own := self.sample_weights(np.flatnonzero(self.measured))) is None:
            return None
        weights = np.full(len(self.values), np.nan)
        weights[self.measured] = own
        return weights

    def sample_weights(self, rows: Ints) -> Floats | None:
        """From these measured rows alone, with a mean of 1: the row's weight times the label's precision."""
        weights = None if self.row_weights is None else self.row_weights[rows]
        if self.misses is not None and self.labels.variance is not None:
            precision = precisions(self.values[rows], self.labels.variance[rows], self.misses[rows])
            weights = weights if precision is None else precision if weights is None else precision * weights
        return weights / weights.mean() if weights is not None and np.ptp(weights) else None

    def score(self, predicted: Floats) -> Score:
        """On the measured rows that have a prediction."""
        rows = self.measured & ~np.isnan(predicted)
        return score(self.labels[rows], predicted[rows], None if self.weights is None else self.weights[rows])

    def fold_means(self, folds: Ints) -> Floats:
        """For each row, the mean label of the other folds, or of all on a prediction row."""
        means = out_of_fold_mean(self.values, folds, self.weights)
        for fold in np.unique(folds[folds >= 0]).tolist() if self.labels.censored.any() else ():
            rows = np.flatnonzero(self.measured & (folds != fold))
            means[folds == fold] = np.average(self.substituted(rows), weights=self.sample_weights(rows))
        return means

    def mean(self) -> float:
        weights = None if self.weights is None else self.weights[self.measured]
        return float(np.average(self.values[self.measured], weights=weights))

    def on(self, dataset: TrainingRows) -> "Target":
        if len(dataset.rows) == len(self.values):
            return self
        rows = dataset.rows
        row_weights, misses = (
            None if each is None else each[rows] for each in (self.row_weights, self.misses)
        )
        return replace(
            self, labels=self.labels[rows], values=self.values[rows], row_weights=row_weights, misses=misses
        )

    def skewness(self) -> float:
        """0 where a logarithm makes no sense: for levels, and for labels that can be negative."""
        values = self.values[self.measured]
        if self.has_levels or values.min() < 0 or not np.ptp(values):
            return 0.0
        return float(skewness(values[:, None] / values.max())[0])

    def training_rows(self, dataset: TrainingRows, held_out: int | None) -> Ints:
        return np.flatnonzero(self.measured & (dataset.folds != held_out))

    def substituted(self, rows: Ints) -> Floats:
        """Like ``values``, from these rows alone."""
        labels = self.labels[rows]
        return (
            Marginal.of(labels, self.log).substituted(labels, self.bounds)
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
                values = marginal.substituted(labels, self.bounds)
                room = np.max(labels.upper.clip(*self.bounds) - labels.lower.clip(*self.bounds))
                if len(rows) >= _FEWEST_TOBIT_ROWS and (self.log or room > _NARROW * values.std()):
                    x, kinds = (dataset.features, dataset.kinds) if self.hints is None else (self.hints, None)
                    predict = partial(
                        from_the_others,
                        x[rows],
                        seed=derive_seed(self.name, held_out),
                        weights=self.sample_weights(rows),
                        kinds=kinds,
                    )
                    values = tobit_values(labels, marginal, self.bounds, predict)
            self.estimated[key] = values
        return self.estimated[key]

    def obstacle(self, dataset: TrainingRows) -> Problem | None:
        """Why this response cannot be fitted on a dataset, if so."""
        labels = self.labels[dataset.rows]
        cause = obstacle(labels[labels.measured])
        if not cause and np.ptp(dataset.folds[labels.measured]) == 0:
            cause = "too thin to fit: it is measured in one fold only, so nothing can be held out"
        return Problem(cause, dataset.name) if cause else None


def obstacle(labels: Labels) -> str | None:
    """Why nothing can be learnt from these labels, if so."""
    if len(labels) < FEWEST_LABELS:
        return f"too thin to fit: {len(labels)} sample(s) measured, and it takes {FEWEST_LABELS}"
    if (only := constant(labels)) is not None:
        return f"constant: every measured value is {only}"
    if labels.censored.all() and not np.ptp(labels.stated):
        sides = f"<{labels.stated[0]:g},>{labels.stated[0]:g}"
        return (
            f"only limits: every value is one of {sides}. For their probabilities add --levels 'NAME={sides}'"
        )
    return None


def constant(labels: Labels) -> str | None:
    """The one value that all these labels allow, as a laboratory would write it, if there is one."""
    low, high = labels.lower.max(), labels.upper.min()
    if low > high or (low == high and labels.censored.any()):
        return None
    return f"<{high:g}" if np.isinf(low) else f">{low:g}" if np.isinf(high) else f"{(low + high) / 2:g}"
