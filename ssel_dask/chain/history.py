"""From a gate's result to the next sweep's active set."""

from collections.abc import Collection, Sequence
from typing import TypeVar

Name = TypeVar("Name", int, str)


def intersect_history(passed: Sequence[Name], history: Sequence[Sequence[Name]], stable: int) -> list[Name]:
    """Those that are also in the last ``stable - 1`` sets, once there are that many."""
    if stable <= 1 or len(history) < stable - 1:
        return list(passed)
    steady = set(passed).intersection(*list(history)[1 - stable :])
    return [name for name in passed if name in steady]


def next_active(
    passed: Collection[int],
    untaken: Collection[int],
    responses: Sequence[int],
    history: Sequence[Sequence[int]],
    stable: int,
) -> list[int]:
    """An empty gate activates every response. An empty intersection stays empty.

    ``untaken`` are the active companions that the cap gave to no target. The gate never judged them.
    """
    kept = {*passed, *untaken} if passed else responses
    return intersect_history(sorted(kept), history, stable)
