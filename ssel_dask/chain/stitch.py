"""The final choice of an iteration for one response."""

from collections.abc import Sequence


def best_iteration(r2: Sequence[float]) -> int:
    """The first iteration with the highest R². Iteration 0's is unrounded, the rest have four decimals."""
    scores = [r2[0], *(round(score, 4) for score in r2[1:])]
    return scores.index(max(scores))
