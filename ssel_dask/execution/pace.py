"""How long a graph of tasks will still take."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

_SHARE_TO_JUDGE_BY = 0.05


class Pace:
    """Each kind of task has its own, since a joint model's fit may take as long as a hundred others."""

    def __init__(self, kinds: Sequence[Hashable], now: float) -> None:
        self._left, self._last = Counter(kinds), now
        self._main = self._left.most_common(1)[0][0] if kinds else None
        self._elapsed: dict[Hashable, list[float]] = defaultdict(lambda: [0.0])
        """The running total of the seconds that each kind's tasks took."""

    def finished(self, kinds: Sequence[Hashable], now: float) -> None:
        for kind in kinds:
            self._left[kind] -= 1
            self._elapsed[kind].append(self._elapsed[kind][-1] + (now - self._last) / len(kinds))
        self._last = now

    def seconds_left(self) -> float | None:
        """None until enough of the commonest tasks have ended."""
        if len(self._elapsed[self._main]) - 1 < _SHARE_TO_JUDGE_BY * self._left[self._main]:
            return None
        return sum(self._left[kind] * _recent_mean(totals) for kind, totals in self._elapsed.items())


def _recent_mean(totals: list[float]) -> float:
    """Of the later half: the first tasks also load the inputs, and try every learner."""
    count = len(totals) // 2
    return (totals[-1] - totals[-1 - count]) / max(count, 1)
