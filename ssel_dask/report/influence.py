"""The features, companions and learners that one response's predictions rest on."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.explain import Explainer
from ssel_dask.products.stitched import Stitched, optimism
from ssel_dask.stages.iteration.records import Result

_MOST_FEATURES, _MOST_COMPANIONS = 8, 5
_LEAST_SHARE = 0.01
"""Of the largest feature's."""

Shares = list[tuple[str, float]]
"""Names and percentages, largest first."""


class ShownMember(Struct, array_like=True):
    name: str
    weight: float
    error: float
    optimism: float
    flag: str


class Influence(Struct):
    """On the dataset that the response's predictions come from first."""

    dataset: str
    features: Shares
    basis: str
    companions: Shares
    members: list[ShownMember]


def influence(chosen: Stitched, explainer: Explainer, skilled: bool) -> Influence:
    """A model with no skill has importances too, but they rank noise."""
    best, inputs = chosen.result.datasets[0], chosen.inputs
    places, shares, basis = explainer.importances(chosen.response)
    features = [explainer.variables[place].name for place in places[:_MOST_FEATURES]]
    companions = [inputs.responses[companion] for companion in chosen.result.companions]
    members, least = [], _LEAST_SHARE * shares[0] if skilled else np.inf
    for method in best.methods:
        if method.weight is not None:
            share, flag = optimism(method.overfit) if method.overfit else (np.nan, "")
            error = float(f"{method.score.rmse:.3g}")
            members.append(ShownMember(method.name, round(method.weight, 3), error, round(share, 2), flag))
    return Influence(
        dataset=inputs.schema.datasets[best.dataset],
        features=_largest(features, shares[:_MOST_FEATURES], _MOST_FEATURES, least),
        basis=basis,
        companions=_largest(companions, _companion_shares(chosen.result), _MOST_COMPANIONS, least),
        members=sorted(members, key=lambda member: -member.weight),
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


def _largest(names: Iterable[str], shares: Floats, most: int, least: float) -> Shares:
    pairs = sorted(zip(names, shares.tolist(), strict=True), key=lambda pair: -pair[1])
    return [(name, round(share, 2)) for name, share in pairs[:most] if share > least]
