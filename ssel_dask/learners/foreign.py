"""A user's own scikit-learn regressor as a learner."""

from collections.abc import Sequence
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
from ssel_dask.learners.protocol import Sample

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
    return ThreadpoolController()


@dataclass
class FittedEstimator:
    estimator: Any
    medians: Floats | None
    """Stand-ins for missing values, if the estimator takes none."""
    spread: Floats
    mean: float | None = None
    """The final model's stand-in where the estimator has no answer. One odd row must not cost the others."""

    def complete(self, x: Floats) -> Floats:
        """A copy, since an estimator may write to its input."""
        return x.copy() if self.medians is None else np.where(np.isnan(x), self.medians, x)

    def predict(self, x: Floats) -> Floats:
        with _thread_pools().limit(limits=1, user_api="openmp"):
            values = np.asarray(self.estimator.predict(self.complete(x)), dtype=float).reshape(len(x))
        if self.mean is None or (finite := np.isfinite(values)).all():
            return values
        name, count = type(self.estimator).__name__, np.count_nonzero(~finite)
        logger.warning(
            "%s gave no number for %d rows. The training mean stands in for it there.", name, count
        )
        return np.where(finite, values, self.mean)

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
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        _seed(estimator, sample.seed)
        gaps = np.isnan(sample.x)
        medians = np.nanmedian(np.where(gaps.all(axis=0), 0, sample.x), axis=0)
        spread = np.where(gaps, medians, sample.x).std(axis=0)
        fitted = FittedEstimator(estimator, None if _takes_gaps(estimator) else medians, spread)
        with _thread_pools().limit(limits=1, user_api="openmp"):
            estimator.fit(fitted.complete(sample.x), sample.y.copy())
        return fitted

    def refit(self, sample: Sample, fold_models: Sequence[Any]) -> FittedEstimator:
        return replace(self.fit(sample), mean=float(sample.y.mean()))


def _seed(estimator: Any, seed: int) -> None:
    """Seed whatever the user left unseeded, nested estimators included."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # The clone has its own copy of a splitter.


def _takes_gaps(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and estimator.__sklearn_tags__().input_tags.allow_nan
