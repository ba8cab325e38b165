"""Events on standard error: bars on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from ssel_dask.cli.text import printable
from ssel_dask.events import Caution, Event, FitFinished, Listener, StageStarted, TasksFinished

_SECONDS_BETWEEN_LINES = 20
_WIDTH_OF_A_LOG = 140
_PURPOSES = {
    "Iteration 0": "each response from the features",
    "Iteration": "with help from the other responses",
    "Companions": "which responses may help which",
    "Fill": "gaps from a sample's other values",
    "Calibration": "the intervals",
}


def console(stderr: bool) -> Console:
    """Markup is off: a column may well be called ``[red]``."""
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = _WIDTH_OF_A_LOG
    return screen


@contextmanager
def progress(quiet: bool, finished: Callable[[FitFinished], None] = lambda _: None) -> Iterator[Listener]:
    display = _Display(console(stderr=True), quiet, finished)
    try:
        yield display.show
    finally:
        display.close_bar()


class _Display:
    def __init__(self, screen: Console, quiet: bool, finished: Callable[[FitFinished], None]) -> None:
        self._screen, self._quiet, self._finished = screen, quiet, finished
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
            self._advance(event)
        elif isinstance(event, FitFinished):
            self._finished(event)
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
            TextColumn("{task.fields[left]}"),
            console=self._screen,
            refresh_per_second=2,
            disable=not self._screen.is_interactive,
        )
        purpose = _PURPOSES.get(stage.title) or _PURPOSES.get(stage.title.partition(" ")[0])
        stage = replace(stage, title=f"{stage.title} ({purpose})") if purpose else stage
        self._bar.add_task(stage.title, total=stage.tasks, left="")
        self._bar.start()
        if self._bar.disable:
            self._line(str(stage))

    def _advance(self, event: TasksFinished) -> None:
        if self._bar is None:
            return
        task, seconds = self._bar.tasks[0], event.seconds_left
        left = f"about {timedelta(seconds=round(seconds))} left" if seconds else ""
        self._bar.update(task.id, advance=event.count, left=left)
        if task.finished:
            self.close_bar()
        elif self._bar.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            done = f"{task.description}: {task.completed:,.0f} of {task.total:,.0f} done"
            self._line(f"{done}, {left}" if left else done)

    def _line(self, text: str, style: str | None = None) -> None:
        self._last_line = time.monotonic()
        self._screen.print(printable(text), style=style, soft_wrap=not self._screen.is_terminal)
