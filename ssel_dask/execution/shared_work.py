"""What a worker works out once from the store, for all its tasks."""

from functools import cached_property, partial

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.chain.companions import most_correlated, unit_profiles
from ssel_dask.chain.plan import name_order
from ssel_dask.stages.fill.scales import Scales, Scores, is_skewed
from ssel_dask.stages.joint import JointBlock, joint_blocks
from ssel_dask.store import Store

_MOST_PROFILE_CELLS = 30_000_000
_ARRAYS_READ, _MOST_CACHE_BYTES = 9, 2**31
_POOL_CELLS = 150_000
_SMALLEST_POOL, _MOST_POOL_CELLS = 256, 4_000_000


class Baseline:
    """What follows from iteration 0."""

    def __init__(self, store: Store, _: int) -> None:
        self._store = store

    def closest(self, targets: list[int], among: Ints | None, count: int) -> dict[int, list[int]]:
        """The responses whose deliveries follow each target's most closely. Default: of all fitted ones."""
        if among is None:
            return most_correlated(
                targets, self._profiles[targets], self._by_name, self._profiles_by_name, count
            )
        candidates = self._by_name[np.isin(self._by_name, among)]
        return most_correlated(
            targets, self._profiles[targets], candidates, self._profiles[candidates], count
        )

    def fill_pool(self, response: int) -> Ints:
        """The other responses that a fill chooses from: so many that its cost stays flat."""
        rows, others = self._store.inputs.rows, np.sort(self._by_name[self._by_name != response])
        size = min(max(_POOL_CELLS // rows, _SMALLEST_POOL), max(_MOST_POOL_CELLS // rows, 64), 2_000)
        return others if len(others) <= size else np.array(self.closest([response], None, size)[response])

    @cached_property
    def joint_blocks(self) -> list[JointBlock]:
        """None for ssel's ensembles and for learners that the user chose."""
        store = self._store
        if store.settings.learners or store.settings.ensemble != "stacked":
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
        count, rows = len(inputs.responses), np.flatnonzero(inputs.training)
        rows = rows[:: -(-count * len(rows) // _MOST_PROFILE_CELLS)]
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


def fill_scores(store: Store, last_iteration: int, responses: Ints, unskewed: bool) -> Scores:
    """These responses, in ascending order, on every row. With ``unskewed``, skewed ones are logged too."""
    inputs, size = store.inputs, store.inputs.manifest.block

    store.cache.make_room(min(_ARRAYS_READ * 8 * inputs.rows * len(inputs.responses), _MOST_CACHE_BYTES))

    def of_block(index: int) -> tuple[tuple[Ints, Scores], int]:
        block = np.intersect1d(np.arange(index * size, (index + 1) * size), store.fitted)
        measured = inputs.values(block).T
        training = measured[inputs.training]
        scales = Scales.of(training, inputs.logged[block] | (unskewed & is_skewed(training)))
        scores = Scores.of(scales, measured, store.stitched_predictions(block, last_iteration).T)
        return (block, scores), 2 * measured.nbytes

    parts = [Scores(Scales(*np.empty((3, 0))), *np.empty((2, inputs.rows, 0)))]
    for index in np.unique(responses // size).tolist():
        block, scores = store.cache.get(("scores", last_iteration, index, unskewed), partial(of_block, index))
        parts.append(scores.about(np.searchsorted(block, responses[responses // size == index])))
    return Scores.side_by_side(parts)
