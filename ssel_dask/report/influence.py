"""The features and companions that matter most to each response."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.products.stitched import Stitched
from ssel_dask.report.product_rows import leading_parts
from ssel_dask.stages.iteration.records import Result

_MOST_FEATURES, _MOST_COMPANIONS = 5, 3
_LEAST_PERCENT = 0.5

Shares = list[tuple[str, float]]
"""Names and percentages, largest first."""


class Influence(NamedTuple):
    name: str
    iteration: int
    features: Shares
    companions: Shares


def influence(chosen: Stitched) -> Influence:
    features = [
        pair
        for part in leading_parts("feature_importance", chosen)
        for pair in zip(part["feature"], part["importance"].tolist(), strict=True)
    ]
    names = [chosen.inputs.responses[companion] for companion in chosen.result.companions]
    companions = zip(names, _companion_shares(chosen.result).tolist(), strict=True)
    return Influence(
        chosen.name,
        chosen.iteration,
        _largest(features, _MOST_FEATURES),
        _largest(companions, _MOST_COMPANIONS),
    )


def _companion_shares(result: Result) -> Floats:
    """By ensemble weight: what a member with no weight leans on does not matter to the response."""
    fit, shares = result.datasets[0], np.zeros(len(result.companions))
    methods = {method.name: method for method in fit.methods}
    for found in fit.companion_importances:
        method = methods[found.method]
        # The rows of a member that reads only companions are stored with its weight already applied.
        reads_features = method.columns > len(shares) + (found.shadow is not None)
        shares += found.normalised * ((method.weight or 0) if reads_features else 1)
    return shares


def _largest(shares: Iterable[tuple[str, float]], most: int) -> Shares:
    return sorted((pair for pair in shares if pair[1] > _LEAST_PERCENT), key=lambda pair: -pair[1])[:most]
