"""A Gaussian process for a caller that knows roughly how much each column should count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.learner import GaussianProcess
from ssel_dask.learners.gaussian.tuning import Search
from ssel_dask.learners.models.kernels import Radial

_SEARCH = Search(steps=3, batch=128)
_EXACT_ROWS = 600


@dataclass(frozen=True)
class ScaledKernel(BuiltIn):
    candidates: Sequence[Floats]
    """Each multiplies the columns' standard scores and the kernel takes their root mean square."""

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        stretch = np.sqrt(np.mean(np.square(self.candidates), axis=0))[data.scaler.columns]
        kernel = Radial(shape="matern", scale=len(stretch) ** 0.5, stretch=stretch)
        # Folds may have different candidates, so their tunings are not passed on.
        return GaussianProcess(kernel, (), _SEARCH, exact_rows=_EXACT_ROWS).solve(data, ())
