"""How `benchmarks.ablation` switches each mechanism off. The product itself has no such switches."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

Switch = Callable[[], AbstractContextManager[Any]]


def _replaced(name: str, by: Any) -> Switch:
    return lambda: patch(f"ssel_dask.{name}", by)


def _without(members: str, *parts: str) -> Switch:
    """``members`` is a function of ``stages/members.py``, where it is used."""

    def switch() -> AbstractContextManager[Any]:
        declared = resolve_name(f"ssel_dask.{members}")

        def fewer(*arguments: Any) -> list[Any]:
            return [each for each in declared(*arguments) if not any(part in each.name for part in parts)]

        return patch(f"ssel_dask.{members}", fewer)

    return switch


_BASELINE = "stages.iteration.response.baseline_members"
_SWEEP = "stages.iteration.response.sharing_members"
_FILL = "stages.fill.response.fill_members"

MECHANISMS: dict[str, Switch] = {
    "forest": _without(_BASELINE, "extra_trees"),
    "boosting": _without(_BASELINE, "lightgbm"),
    "processes": _without(_BASELINE, "gp_"),
    "joint-process": _replaced("stages.joint.default_joint_learners", lambda *_: []),
    "companions": _without(_SWEEP, "companion_"),
    "fill-forest": _without(_FILL, "trees"),
    "fill-kernel": _without(_FILL, "kernel"),
    "fill-log-scale": _without(_FILL, "_log_"),
    "pruning": _replaced("execution.graphs.pilot_count", lambda *_: 0),
    "racing": _replaced("stages.iteration.response.challengers", lambda _: []),
    "fading": _replaced("stack.stack.Stacking.reach", lambda *_: None),
    "weights-by-level": _replaced("stages.iteration.ensemble.has_peaks", lambda _: False),
    "huber-weights": _replaced(
        "stack.weights.huber_weighted", lambda errors, counts, _: errors * counts[:, None] ** 0.5
    ),
    "scale-model": _replaced(
        "stack.distribution.conformal._covariates", lambda estimates, *_: [np.ones(len(estimates.values))]
    ),
    "localisation": _replaced("stack.distribution.conformal._KNOTS", [0.5]),
    "ties": _replaced("stack.distribution.conformal.fit_ties", lambda *_: None),
    "noisy-parts": _replaced("stack.distribution.conformal.fit_noise", lambda *_: ()),
    "distance-curve": _replaced("stack.domain.curve.Curve.at", lambda _, distances: 0 * distances),
    "trends": _replaced("stack.domain.growth.Trends.missed", lambda _, x: np.zeros(len(x))),
}
