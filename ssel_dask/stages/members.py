"""Which members each stage has, and which columns each of them reads."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.features import FeatureMatrix, Features
from ssel_dask.learners import BUILT_IN, default_learners
from ssel_dask.learners.catalogue import cost
from ssel_dask.learners.columns import fingerprint_columns
from ssel_dask.learners.companion_process import CompanionProcess
from ssel_dask.learners.companion_ridge import CompanionRidge
from ssel_dask.learners.joint import JOINT
from ssel_dask.learners.naming import Named, uses_default_mix
from ssel_dask.stack.cross_fit import Member
from ssel_dask.stack.target import Target
from ssel_dask.stack.weights import Prior

_SKEWED, _VERY_SKEWED = 1.0, 2.0
_ROWS_FOR_PEAKS = 100
_FOREST = "extra_trees"
_CHEAP_KERNEL = "kernel_ridge"
_THIN_ROWS = 600
"""With more labels, iteration 0 leaves a second kernel model too little to be worth its time."""
_FILL_COLUMNS = 40
_JOINT_ODDS, _COMPANIONS_ODDS = 0.9, 0.35
_SWEEP_PRIOR_ROWS = 30
"""For each member. Weights that follow a few labels freely do worse on new rows than fixed shares."""


def has_peaks(target: Target) -> bool:
    """Whether it has a background and peaks, which different members get right."""
    return bool(target.measured.sum() >= _ROWS_FOR_PEAKS and target.skewness() > _VERY_SKEWED)


def baseline_members(
    named: Named | None,
    target: Target,
    x: Features,
    piloted: bool,
    kinds: Ints | None = None,
    large: bool = False,
) -> list[Member]:
    """Iteration 0 reads features alone. ``x`` holds those of the measured rows."""
    own = _as_named(named or {}, "features", target)
    if not uses_default_mix(named):
        return own
    molecules = bool(len(fingerprint_columns(kinds)))
    # Where pilots choose, a cheap kernel can take the place of the costly ones.
    names = dict.fromkeys(
        [*default_learners(len(x), x.shape[1], kinds, large), *[_CHEAP_KERNEL] * (piloted and not molecules)]
    )
    members = [_built_in(name, name, "features", target.log, *x.shape) for name in names]
    return list({member.name: member for member in [*members, *own]}.values())


def refitted_members(
    named: Named | None, target: Target, x: Features, kinds: Ints | None = None
) -> list[Member]:
    """ssel's sweep: every learner again, on features and companions."""
    defaults = default_learners(len(x), x.shape[1], kinds) if uses_default_mix(named) else {}
    return _as_named({**defaults, **(named or {})}, "both", target)


def sharing_members(
    target: Target, x: Features, companions: int, joint: Iterable[str], large: bool = False
) -> list[Member]:
    """The default sweep: everything that shares labels between responses."""
    members = [Member(name, None, name, target.log) for name in joint]
    if companions:
        members.append(Member("companion_ridge", CompanionRidge(), "companions", target.log))
    if companions and len(x) <= _THIN_ROWS and not (large and isinstance(x, FeatureMatrix)):
        seconds = cost("gp_smooth", len(x), x.shape[1] + companions) / 2
        members.append(Member("companion_process", CompanionProcess(), "both", target.log, seconds=seconds))
    return members


def sweep_prior(names: Sequence[str]) -> Prior:
    """Each member's share against iteration 0's ensemble, before any label is read."""
    odds = np.array([_JOINT_ODDS if name in JOINT else _COMPANIONS_ODDS for name in names])
    return Prior(odds / (1 + odds.sum()), _SWEEP_PRIOR_ROWS * len(names))


def fill_members(target: Target) -> list[Member]:
    """Their columns are in ``fill/columns.py``. A skewed target gets the smooth ones on a log scale too."""
    rows = int(target.measured.sum())
    smooth = [
        ("gaussian", None, "corrected"),
        ("ridge", "ridge", "linear"),
        ("kernel", _CHEAP_KERNEL, "kernel"),
    ]
    scales = {target.log: [*smooth, ("trees", _FOREST, "trees")]}
    if not target.log and target.skewness() > _SKEWED and (target.values[target.measured] > 0).all():
        scales[True] = smooth
    members = [
        _built_in(f"fill_{'log_' * log}{name}", learner, reads, log, rows, _FILL_COLUMNS)
        for log, declared in scales.items()
        for name, learner, reads in declared
    ]
    # The kernel reads the most responses for little time, and pilots that share a few rows can miss its gain.
    return [replace(m, seconds=0.0) if (m.reads, m.log) == ("kernel", target.log) else m for m in members]


def _built_in(name: str, learner: str | None, reads: str, log: bool, rows: int, columns: int) -> Member:
    if learner is None:
        return Member(name, None, reads, log, seconds=cost("ridge", rows, columns))
    return Member(name, BUILT_IN[learner], reads, log, learner == _FOREST, cost(learner, rows, columns))


def _as_named(learners: Named, reads: str, target: Target) -> list[Member]:
    return [
        Member(name, learner, reads, target.log, forest=learner is BUILT_IN[_FOREST])
        for name, learner in learners.items()
        if learner is not None
    ]
