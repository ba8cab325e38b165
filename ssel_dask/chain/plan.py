"""Which iteration of which companions each target reads in a sweep."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

SUFFIX = ".o"

_SORTS_FIRST = {ord("_"): -2, ord("."): -1}


class Step(NamedTuple):
    """One response's fit. Responses are positions in the run's list."""

    target: int
    iteration: int
    companions: tuple[int, ...] = ()
    fresh: frozenset[int] = frozenset()
    """The companions whose training rows come from this sweep. The target waits for these alone."""

    def training_iteration(self, companion: int) -> int:
        return self.iteration if companion in self.fresh else self.iteration - 1

    @property
    def prediction_iteration(self) -> int:
        """Prediction rows never refresh within a sweep."""
        return self.iteration - 1


def name_order(name: str) -> tuple[list[int], bytes]:
    """Sort key, the same in every locale: ASCII case ignored, ``_`` and ``.`` first, then bytes."""
    encoded = name.encode()
    return [_SORTS_FIRST.get(byte, byte) for byte in encoded.lower()], encoded


def plan_sweep(
    sweep: str, iteration: int, names: Sequence[str], companions: Mapping[int, Sequence[int]]
) -> list[Step]:
    """A step for each target in ``companions``. Every step comes after those that it waits for."""
    if sweep == "jacobi":
        return [Step(target, iteration, tuple(read)) for target, read in companions.items()]
    steps: list[Step] = []
    earlier: set[int] = set()
    for target in sorted(companions, key=lambda target: name_order(names[target])):
        read = tuple(companions[target])
        steps.append(Step(target, iteration, read, frozenset(earlier.intersection(read))))
        earlier.add(target)
    return steps
