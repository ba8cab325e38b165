"""Which points a crash test tries: a few by seed, and in the slow tier all."""

import os

import numpy as np
import pytest

SEED = int(os.environ.get("CRASH_SEED", 0))
_SAMPLED = 4

sampled_and_all = pytest.mark.parametrize("tier", ["sampled", pytest.param("all", marks=pytest.mark.slow)])


def crash_points(count, tier, sampled=_SAMPLED):
    """One from each stretch of the ``count``, so that every phase has its turn."""
    if tier == "all":
        return list(range(count))
    random = np.random.default_rng(SEED)
    return [int(random.choice(stretch)) for stretch in np.array_split(np.arange(count), sampled)]
