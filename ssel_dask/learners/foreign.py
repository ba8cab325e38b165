"""A user's own scikit-learn regressor as a learner."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cloudpickle
import numpy as np
from msgspec import Struct
from threadpoolctl import ThreadpoolController

from ssel_dask.arrays import Floats
from ssel_dask.errors import UntrustedError
from ssel_dask.events import logger
from ssel_dask.features import Features
from ssel_dask.learners.protocol import Sample

_TRIED_ROWS = 64

UNTRUSTED = (
    "This run holds its author's own estimators, and loading them can run code. "
    "If you trust where it came from, pass --trust (trust=True in Python)."
)


class Pickled(Struct, tag="pickled"):
    """Anything that can be stored only as a pickle."""

    payload: bytes

    @classmethod
    def of(cls, thing: Any) -> "Pickled":
        return cls(cloudpickle.dumps(thing))

    def load(self, trust: bool) -> Any:
        if not trust:
            raise UntrustedError(UNTRUSTED)
        return cloudpickle.loads(self.payload)


@cache
def _thread_pools() -> ThreadpoolController:
    # A limit restores every library of its controller on exit, which could undo another thread's.
    return ThreadpoolController().select(user_api="openmp")


@dataclass
class FittedEstimator:
    estimator: Any
    medians: Floats | None
    """Stand-ins for missing values. NaN for a column whose gaps the estimator takes, or None for all."""
    spread: Floats
    mean: float | None = None
    """The final model's stand-in where the estimator has no answer. One odd row must not cost the others."""
    may_take_gaps: bool = False
    """Whether to try it on gaps in columns that had none in training, should a new row have one."""

    def complete(self, x: Floats) -> Floats:
        """A copy, since an estimator may write to its input."""
        return x.copy() if self.medians is None else np.where(np.isnan(x), self.medians, x)

    def predict(self, features: Features) -> Floats:
        x = features[:]
        values = self._answers(x.copy() if self._takes_new_gaps(x) else self.complete(x))
        if self.mean is None or (finite := np.isfinite(values)).all():
            return values
        name, count = type(self.estimator).__name__, np.count_nonzero(~finite)
        logger.warning(
            "%s gave no number for %d rows. The training mean stands in for it there.", name, count
        )
        return np.where(finite, values, self.mean)

    def _answers(self, x: Floats) -> Floats:
        with _thread_pools().limit(limits=1):
            return np.asarray(self.estimator.predict(x), dtype=float).reshape(len(x))

    def _takes_new_gaps(self, x: Floats) -> bool:
        """It is tried on a blank row, so that the answer is the same beside any other rows."""
        if self.may_take_gaps and self.medians is not None and np.isnan(x[:, ~np.isnan(self.medians)]).any():
            with _trying():
                return bool(np.isfinite(self._answers(np.full((1, x.shape[1]), np.nan))).all())
        return False

    def importances(self) -> Floats | None:
        for attribute, scale in (("feature_importances_", 1), ("coef_", self.spread)):
            values = getattr(self.estimator, attribute, None)
            if values is not None and np.size(values) == len(self.spread):
                return np.abs(np.ravel(values)) * scale
        return None

    def stored(self) -> Pickled:
        return Pickled.of(self)


@dataclass(frozen=True)
class EstimatorLearner:
    """Gets numeric features unscaled, and is refitted on all measured rows, as in ssel."""

    estimator: Any

    def fit(self, sample: Sample) -> FittedEstimator:
        """Only trying tells whether an estimator takes gaps: wrappers misreport scikit-learn's tag."""
        gaps = np.isnan(sample.x)
        medians = np.nanmedian(np.where(gaps.all(axis=0), 0, sample.x), axis=0)
        spread = np.where(gaps, medians, sample.x).std(axis=0)

        def trained(stand_ins: Floats) -> FittedEstimator:
            fitted = FittedEstimator(_seeded_copy(self.estimator, sample.seed), stand_ins, spread)
            with _thread_pools().limit(limits=1):
                fitted.estimator.fit(
                    fitted.complete(sample.x), sample.y.copy(), **_weighted(self.estimator, sample)
                )
            return fitted

        gappy = gaps.any(axis=0) & ~gaps.all(axis=0)
        if gappy.any():
            with _trying():
                fitted = trained(np.where(gappy, np.nan, medians))
                if np.isfinite(fitted.predict(sample.x[gaps[:, gappy].any(axis=1)][:_TRIED_ROWS])).all():
                    return replace(fitted, may_take_gaps=True)
            return trained(medians)
        return replace(trained(medians), may_take_gaps=True)

    def refit(self, sample: Sample, fold_models: Sequence[Any]) -> FittedEstimator:
        return replace(self.fit(sample), mean=float(np.average(sample.y, weights=sample.weights)))


def has_parameters(thing: Any) -> bool:
    """Whether it follows scikit-learn's protocol for parameters. A learner need not."""
    return hasattr(thing, "get_params") and hasattr(thing, "set_params")


def _weighted(estimator: Any, sample: Sample) -> dict[str, Floats]:
    """The keyword that gives it the weights, if it takes them. A pipeline's go to its last step."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    if sample.weights is None or not has_fit_parameter(estimator, "sample_weight"):
        return {}
    return {f"{prefix}sample_weight": sample.weights / sample.weights.mean()}


@contextmanager
def _trying() -> Iterator[None]:
    """Swallow a refusal of gaps, in whatever form. The machine's own failures say nothing about gaps."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (OSError, MemoryError):
        raise
    except Exception:
        pass


def _seeded_copy(original: Any, seed: int) -> Any:
    """Seed whatever the user left unseeded, nested estimators included."""
    from sklearn.base import clone

    if not has_parameters(original):
        estimator = deepcopy(original)
        if getattr(estimator, "random_state", 0) is None:
            estimator.random_state = seed
        return estimator
    estimator = clone(original)
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # The clone has its own copy of a splitter.
    return estimator
