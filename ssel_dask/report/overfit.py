"""How much better each learner does on its own training rows than on held-out ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ssel_dask.products.stitched import Stitched
from ssel_dask.report.product_rows import leading_parts
from ssel_dask.stages.iteration.records import CARRIED

_MOST_FLAGGED = 60


class Learner(NamedTuple):
    name: str
    optimism: list[int]
    """A percentage for each of its fits."""
    flags: Counter[str]


class Overfit(NamedTuple):
    learners: list[Learner]
    flagged: list[dict[str, Any]]
    """Rows of overfit.csv, most optimistic first."""


def overfit(pictured: Sequence[Stitched]) -> Overfit:
    fits = [
        fit
        for chosen in pictured
        for fit in leading_parts("overfit", chosen)
        if np.isfinite(fit["rel_optimism"])
    ]
    by_learner = defaultdict(list)
    for fit in fits:
        by_learner[fit["method"].removesuffix(CARRIED)].append(fit)
    learners = [
        Learner(
            name,
            [max(round(100 * fit["rel_optimism"]), 0) for fit in own],
            Counter(fit["flag"] for fit in own),
        )
        for name, own in by_learner.items()
    ]
    flagged = sorted((fit for fit in fits if fit["flag"] != "reliable"), key=lambda fit: -fit["rel_optimism"])
    return Overfit(learners, flagged[:_MOST_FLAGGED])
