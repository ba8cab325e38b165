"""What a worker works out once from the store, for all its tasks."""

from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.chain.companions import most_correlated, unit_profiles
from ssel_dask.chain.plan import name_order
from ssel_dask.learners.naming import uses_default_mix
from ssel_dask.stages.joint import JointBlock, joint_blocks
from ssel_dask.store import Store

_MOST_PROFILE_CELLS = 30_000_000
_POOL_CELLS = 150_000
_SMALLEST_POOL, _MOST_POOL_CELLS = 256, 4_000_000


class Baseline:
    """What follows from iteration 0."""

    def __init__(self, store: Store, _: int) -> None:
        self._store = store

    def closest(self, targets: list[int], among: Ints, count: int) -> dict[int, list[int]]:
        """The responses whose deliveries follow each target's most closely."""
        candidates = self._by_name[np.isin(self._by_name, among)]
        return most_correlated(
            targets, self._profiles[targets], candidates, self._profiles[candidates], count
        )

    def fill_pool(self, response: int) -> Ints:
        """The responses that a fill chooses from: measured beside it, and few enough to bound its cost."""
        inputs = self._store.inputs
        records, rows = inputs.training_records, len(inputs.view_rows(response))
        size = min(max(_POOL_CELLS // rows, _SMALLEST_POOL), max(_MOST_POOL_CELLS // rows, 64), 2_000)
        beside = records.on_rows(evenly_spaced(records.column(response)[0], _POOL_CELLS // 64))[1]
        shared = np.bincount(records.responses[beside], minlength=len(inputs.responses))[self._by_name]
        shared[self._by_name == response] = 0
        worth = np.sqrt(shared)
        if np.count_nonzero(shared) > size:
            worth *= 1e-3 + np.abs(self._profiles_by_name @ self._profiles[response]).round(10)
        best = np.argsort(-worth, kind="stable")[:size]
        return np.sort(self._by_name[best[worth[best] > 0]])

    @cached_property
    def joint_blocks(self) -> list[JointBlock]:
        """None for ssel's ensembles and for learners that the user chose."""
        store = self._store
        if not uses_default_mix(store.settings.learners) or store.settings.ensemble != "stacked":
            return []
        return list(
            joint_blocks(
                store.inputs.datasets, store.fitted, int(store.inputs.label_counts[store.fitted].sum())
            )
        )

    @cached_property
    def _profiles(self) -> Floats:
        """(responses, rows): the training deliveries, ready to be correlated."""
        inputs, baseline = self._store.inputs, self._store.iteration(0)
        count, rows = len(inputs.responses), np.flatnonzero(inputs.training[inputs.probe])
        rows = evenly_spaced(rows, _MOST_PROFILE_CELLS // count)
        return np.concatenate(
            [unit_profiles(baseline.lines("delivery", block)[:, rows]) for block in inputs.blocks()]
        )

    @cached_property
    def _by_name(self) -> Ints:
        names = self._store.inputs.responses
        return np.array(sorted(self._store.fitted, key=lambda response: name_order(names[response])))

    @cached_property
    def _profiles_by_name(self) -> Floats:
        return self._profiles[self._by_name]
