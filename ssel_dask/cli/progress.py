"""Events on standard error: bars on a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ssel_dask.cli.text import printable
from ssel_dask.events import Caution, Event, Listener, StageStarted, TasksFinished

_SECONDS_BETWEEN_LINES = 20
_WIDTH_OF_A_LOG = 140


def console(stderr: bool) -> Console:
    """Markup is off: a column may well be called ``[red]``."""
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = _WIDTH_OF_A_LOG
    return screen


@contextmanager
def progress(quiet: bool) -> Iterator[Listener]:
    display = _Display(console(stderr=True), quiet)
    try:
        yield display.show
    finally:
        display.close_bar()


class _Display:
    def __init__(self, screen: Console, quiet: bool) -> None:
        self._screen, self._quiet = screen, quiet
        self._bar: Progress | None = None
        self._last_line = 0.0

    def show(self, event: Event) -> None:
        if isinstance(event, Caution):
            self._line(f"Warning: {event}", "yellow")
        elif self._quiet:
            return
        elif isinstance(event, StageStarted):
            self._open_bar(event)
        elif isinstance(event, TasksFinished):
            self._advance(event.count)
        else:
            self._line(str(event))

    def close_bar(self) -> None:
        if self._bar and not self._bar.disable:
            self._bar.stop()
        self._bar = None

    def _open_bar(self, stage: StageStarted) -> None:
        self.close_bar()
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._screen,
            refresh_per_second=2,
            speed_estimate_period=3600,
            disable=not self._screen.is_interactive,
        )
        task = self._bar.add_task(stage.title, total=stage.tasks)
        self._bar.advance(task, 0)  # The estimate needs a sample at the start.
        self._bar.start()
        if self._bar.disable:
            self._line(str(stage))

    def _advance(self, count: int) -> None:
        assert self._bar is not None
        task = self._bar.tasks[0]
        self._bar.advance(task.id, count)
        if task.finished:
            self.close_bar()
        elif self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=task.time_remaining or 0)
            self._line(
                f"{task.description}: {task.completed:,.0f} of {task.total:,.0f} done, about {left} left"
            )

    def _line(self, text: str, style: str | None = None) -> None:
        self._last_line = time.monotonic()
        self._screen.print(printable(text), style=style, soft_wrap=not self._screen.is_terminal)
