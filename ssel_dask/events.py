"""What a run says while it works. Progress bars and logs only listen."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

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


@dataclass(frozen=True)
class IterationFinished:
    iteration: int
    mean_r2: float
    delta: float | None
    active: int

    def __str__(self) -> str:
        change = "" if self.delta is None else f", δ {self.delta:.4g}"
        return (
            f"Iteration {self.iteration}: mean R² {self.mean_r2:.4f}{change}, "
            f"{self.active:,} active companions"
        )


Event: TypeAlias = Notice | StageStarted | TasksFinished | IterationFinished
Listener: TypeAlias = Callable[[Event], None]


def log_event(event: Event) -> None:
    """The library's listener."""
    if not isinstance(event, TasksFinished):
        logger.log(logging.WARNING if isinstance(event, Caution) else logging.INFO, "%s", event)
