"""A Gaussian process on features and companions, cut down to suit a sweep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.catalogue import MATERN
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.learner import GaussianProcess
from ssel_dask.learners.gaussian.tuning import Search, leave_one_out

_PROCESS = GaussianProcess(MATERN, search=Search(steps=7, loss=leave_one_out, batch=160))


class CompanionProcess(BuiltIn):
    """Its trend can follow the companions while its kernel learns, from features, how the target differs."""

    def solve(self, data: Standardised, tunings: Sequence[Any]) -> Fit:
        fit = _PROCESS.solve(data, tunings)
        assert fit.relevance is not None
        # Permuting every feature would cost more than the fit. The root puts shares of variance on the
        # scale of standardised coefficients.
        return replace(fit, importance=np.sqrt(fit.relevance))
