"""Random folds of even size that keep groups whole, and spread thin responses and rare levels.

This is iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011), of groups rather than rows.
"""

import heapq

import numpy as np
from scipy.sparse import coo_array, csr_array

from ssel_dask.arrays import Ints

THIN = 12
"""With this many groups for each fold, chance spreads a stratum well enough."""
MOST_SWAPS = 3000


def random_folds(groups: Ints, strata: csr_array, count: int, rng: np.random.Generator) -> Ints:
    """Each row's fold.

    ``groups`` are codes from 0, and there are at least ``count`` of them. ``strata`` is (rows, strata), and
    says which each row is in.
    """
    groups = rng.permutation(groups.max() + 1)[groups]
    sizes, cells = np.bincount(groups), coo_array(strata)
    has = csr_array((cells.data, (groups[cells.row], cells.col)), shape=(len(sizes), strata.shape[1]))
    spread = np.bincount(has.indices, minlength=has.shape[1])
    thin = np.flatnonzero((spread > 1) & (spread < min(THIN * count, len(sizes))))
    deal = _Deal(sizes, has[:, thin[np.argsort(spread[thin], kind="stable")]], count)
    deal.place_large_groups()
    deal.place_thin_strata()
    deal.place_the_rest()
    deal.swap_into_holes(rng)
    return rng.permutation(count)[deal.folds[groups]]


class _Deal:
    """Groups being dealt to folds. ``has`` says which thin strata each group is in, thinnest first."""

    def __init__(self, sizes: Ints, has: csr_array, count: int) -> None:
        self.sizes, self.has, self.count = sizes, has, count
        self.members = np.split((by_stratum := has.tocsc()).indices, by_stratum.indptr[1:-1])
        self.share = sizes.sum() // count
        self.folds = np.full(len(sizes), -1)
        self.loads = np.zeros(count, int)
        self.held = np.zeros((count, has.shape[1]), np.int32)
        """For each fold and thin stratum, how many of its groups the fold has."""

    def _strata(self, group: int) -> Ints:
        return self.has.indices[self.has.indptr[group] : self.has.indptr[group + 1]]

    def _place(self, group: int, fold: int) -> None:
        self.folds[group] = fold
        self.loads[fold] += self.sizes[group]
        self.held[fold, self._strata(group)] += 1

    def _largest_first(self) -> Ints:
        waiting = np.flatnonzero(self.folds < 0)
        return waiting[np.argsort(-self.sizes[waiting], kind="stable")]

    def place_large_groups(self) -> None:
        """Placed late, these would upset the balance."""
        waiting = self._largest_first()
        for group in waiting[self.sizes[waiting] > max(1, self.share / 4)]:
            self._place(group, int(np.argmin(self.loads)))

    def place_thin_strata(self) -> None:
        """A group goes to the fold with room that has least of its thinnest stratum, then of its others."""
        for stratum, members in enumerate(self.members):
            for group in members[self.folds[members] < 0].tolist():
                is_full = self.loads + self.sizes[group] > self.share
                crowding = np.sqrt(self.held[:, self._strata(group)]).sum(axis=1)
                preference = np.lexsort((self.loads, crowding, self.held[:, stratum], is_full))
                self._place(group, int(np.argmin(self.loads) if is_full.all() else preference[0]))

    def place_the_rest(self) -> None:
        waiting = self._largest_first()
        heap = sorted(zip(self.loads.tolist(), range(self.count), strict=True))
        for group, size in zip(waiting.tolist(), self.sizes[waiting].tolist(), strict=True):
            load, fold = heap[0]
            self.folds[group] = fold
            heapq.heapreplace(heap, (load + size, fold))
        self.loads = np.bincount(self.folds, self.sizes, self.count).astype(int)

    def swap_into_holes(self, rng: np.random.Generator) -> None:
        """Trade groups while a stratum is absent from one fold and could spare a group from another."""
        holes = None
        for _ in range(MOST_SWAPS):
            if holes is None:
                holes = np.argwhere((self.held == 0) & (self.held > 1).any(axis=0))
            if not len(holes):
                return
            fold, stratum = holes[rng.integers(len(holes))]
            givers = self.members[stratum]
            incoming = rng.choice(givers[self.held[self.folds[givers], stratum] > 1])
            if self._swap(incoming, rng.choice(np.flatnonzero(self.folds == fold))):
                holes = None

    def _swap(self, first: int, second: int) -> bool:
        """Swap two groups unless that makes more holes or uneven folds."""
        pair = self.folds[[first, second]]
        loads = self.loads[pair] + np.array([-1, 1]) * (self.sizes[first] - self.sizes[second])
        held = self.held[pair]
        held[:, self._strata(first)] += [[-1], [1]]
        held[:, self._strata(second)] += [[1], [-1]]
        is_uneven = np.ptp(loads) > max(np.ptp(self.loads[pair]), self.share / 5)
        if is_uneven or np.count_nonzero(held) < np.count_nonzero(self.held[pair]):
            return False
        self.loads[pair], self.held[pair], self.folds[[second, first]] = loads, held, pair
        return True
