"""Random folds of even size that keep groups whole and give thin responses labels in every fold."""

import heapq

import numpy as np

from ssel_dask.arrays import Ints, Mask

THIN = 12
"""With this many measured groups for each fold, chance leaves no fold without one."""
MOST_SWAPS = 3000


def random_folds(groups: Ints, measured: Mask, count: int, rng: np.random.Generator) -> Ints:
    """Each row's fold. ``groups`` are codes from 0, and there are at least ``count`` of them."""
    groups = rng.permutation(groups.max() + 1)[groups]
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    has = measured[order]
    if len(sizes) < len(groups):
        has = np.logical_or.reduceat(has, np.cumsum(sizes) - sizes)
    spread = has.sum(axis=0)
    thin = np.flatnonzero((spread > 1) & (spread < min(THIN * count, len(sizes))))
    deal = _Deal(sizes, has[:, thin[np.argsort(spread[thin], kind="stable")]], count)
    deal.place_large_groups()
    deal.place_thin_responses()
    deal.place_the_rest()
    deal.swap_into_holes(rng)
    return rng.permutation(count)[deal.folds[groups]]


class _Deal:
    """Groups being dealt to folds. ``has`` says which thin responses each group measures, thinnest first."""

    def __init__(self, sizes: Ints, has: Mask, count: int) -> None:
        self.sizes, self.has, self.count = sizes, has, count
        self.share = sizes.sum() // count
        self.folds = np.full(len(sizes), -1)
        self.loads = np.zeros(count, int)
        self.labelled = np.zeros((count, has.shape[1]), np.int32)
        """For each fold and thin response, how many groups measure it."""

    def _place(self, group: int, fold: int) -> None:
        self.folds[group] = fold
        self.loads[fold] += self.sizes[group]
        self.labelled[fold] += self.has[group]

    def _largest_first(self) -> Ints:
        waiting = np.flatnonzero(self.folds < 0)
        return waiting[np.argsort(-self.sizes[waiting], kind="stable")]

    def place_large_groups(self) -> None:
        """Placed late, these would upset the balance."""
        waiting = self._largest_first()
        for group in waiting[self.sizes[waiting] > max(1, self.share / 4)]:
            self._place(group, int(np.argmin(self.loads)))

    def place_thin_responses(self) -> None:
        for response, has in enumerate(np.ascontiguousarray(self.has.T)):
            for group in np.flatnonzero(has & (self.folds < 0)).tolist():
                if self.labelled[:, response].min() >= 3:
                    break
                is_full = self.loads + self.sizes[group] > self.share
                holes_filled = (self.labelled[:, self.has[group]] == 0).sum(axis=1)
                preference = np.lexsort((self.loads, -holes_filled, self.labelled[:, response], is_full))
                self._place(group, int(np.argmin(self.loads) if is_full.all() else preference[0]))

    def place_the_rest(self) -> None:
        waiting = self._largest_first()
        heap = sorted(zip(self.loads.tolist(), range(self.count), strict=True))
        for group, size in zip(waiting.tolist(), self.sizes[waiting].tolist(), strict=True):
            load, fold = heap[0]
            self.folds[group] = fold
            heapq.heapreplace(heap, (load + size, fold))
        self.loads = np.bincount(self.folds, self.sizes, self.count).astype(int)
        for group in waiting[self.has[waiting].any(axis=1)]:
            self.labelled[self.folds[group]] += self.has[group]

    def swap_into_holes(self, rng: np.random.Generator) -> None:
        """Trade groups while a response is absent from one fold and could spare a group from another."""
        holes = None
        for _ in range(MOST_SWAPS):
            if holes is None:
                holes = np.argwhere((self.labelled == 0) & (self.labelled > 1).any(axis=0))
            if not len(holes):
                return
            fold, response = holes[rng.integers(len(holes))]
            givers = np.flatnonzero(self.has[:, response])
            incoming = rng.choice(givers[self.labelled[self.folds[givers], response] > 1])
            if self._swap(incoming, rng.choice(np.flatnonzero(self.folds == fold))):
                holes = None

    def _swap(self, first: int, second: int) -> bool:
        """Swap two groups unless that makes more holes or uneven folds."""
        pair = self.folds[[first, second]]
        loads = self.loads[pair] + np.array([-1, 1]) * (self.sizes[first] - self.sizes[second])
        change = self.has[first].astype(np.int32) - self.has[second]
        labelled = self.labelled[pair] + np.array([-change, change])
        is_uneven = np.ptp(loads) > max(np.ptp(self.loads[pair]), self.share / 5)
        if is_uneven or np.count_nonzero(labelled) < np.count_nonzero(self.labelled[pair]):
            return False
        self.loads[pair], self.labelled[pair], self.folds[[second, first]] = loads, labelled, pair
        return True
