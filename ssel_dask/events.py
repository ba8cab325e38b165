"""What a run says while it works. Progress bars and logs only listen."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

logger = logging.getLogger("ssel_dask")


@dataclass(frozen=True)
class Notice:
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Caution(Notice):
    """Something that the user should look at."""


@dataclass(frozen=True)
class StageStarted:
    title: str
    tasks: int

    def __str__(self) -> str:
        return f"{self.title}: {self.tasks:,} {'fit' if self.tasks == 1 else 'fits'}"


@dataclass(frozen=True)
class TasksFinished:
    count: int
    seconds_left: float | None = None


@dataclass(frozen=True)
class IterationFinished:
    iteration: int
    mean_r2: float
    delta: float | None
    active: int

    def __str__(self) -> str:
        said = f"Iteration {self.iteration}: mean R² {self.mean_r2:.4f} on held-out samples"
        if self.delta is None:
            return said
        return (
            f"{said}. Largest change in predictions (δ): {self.delta:.4g}. "
            f"Responses that inform others: {self.active:,}"
        )


@dataclass(frozen=True)
class FitFinished:
    """What a user should know first about a finished run."""

    verdicts: list[dict[str, Any]]
    """The rows of verdicts.csv, with None for what is not known."""
    files: list[str]
    """The products that were written."""
    left_out: list[str]
    """The names of those that a large table gets only on request."""

    def __str__(self) -> str:
        counts = Counter(row["verdict"] for row in self.verdicts)
        said = "Verdicts: " + ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
        if not self.left_out:
            return said
        return f"{said}. The table is large. Run.report(products=...) writes {', '.join(self.left_out)}."


Event: TypeAlias = Notice | StageStarted | TasksFinished | IterationFinished | FitFinished
Listener: TypeAlias = Callable[[Event], None]


def log_event(event: Event) -> None:
    """The library's listener."""
    if not isinstance(event, TasksFinished):
        logger.log(logging.WARNING if isinstance(event, Caution) else logging.INFO, "%s", event)
