"""Which of the active responses each target takes as companions."""

from collections.abc import Iterable, Sequence

import numpy as np

from ssel_dask.arrays import Floats, Ints


def exceeds_cap(active: Sequence[int], cap: int | None) -> bool:
    return cap is not None and len(active) > cap


def all_others(targets: Iterable[int], active: Sequence[int]) -> dict[int, list[int]]:
    return {target: [other for other in active if other != target] for target in targets}


def unit_profiles(deliveries: Floats) -> Floats:
    """Each response's deliveries, centred and of length 1, so that a dot product is a correlation."""
    present = ~np.isnan(deliveries)
    mean = np.nansum(deliveries, axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
    centred = np.where(present, deliveries - mean, 0.0)
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    varies = length > 1e-12 * np.abs(mean)
    return np.divide(centred, length, out=np.zeros_like(centred), where=varies)


def most_correlated(
    targets: Sequence[int], target_profiles: Floats, candidates: Ints, candidate_profiles: Floats, cap: int
) -> dict[int, list[int]]:
    """Each target's ``cap`` closest candidates, of either sign. A tie goes to the earlier candidate.

    Profiles come from iteration-0 deliveries and never from labels: among many responses, some fit any
    target's labels by chance.
    """
    # Rounding makes equal profiles tie, however the product was blocked.
    strengths = np.abs(target_profiles @ candidate_profiles.T).round(10)
    chosen = {}
    for target, strength in zip(targets, strengths, strict=True):
        strength[candidates == target] = -1
        weakest = np.partition(strength, -cap)[-cap] if 0 < cap < len(candidates) else 0
        close = np.flatnonzero(strength >= max(weakest, 0))
        chosen[target] = sorted(candidates[close[np.argsort(-strength[close], kind="stable")[:cap]]].tolist())
    return chosen
