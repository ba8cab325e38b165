"""CPU time, wall time and peak memory of this process and its children."""

import time
from contextlib import suppress
from threading import Event, Thread
from typing import Self

import psutil


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def cpu_seconds() -> float:
    total = 0.0
    for process in _family():
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Meter:
    cpu: float
    wall: float
    peak_mb = 0.0

    def __enter__(self) -> Self:
        self._done = Event()
        self._sampler = Thread(target=self._sample, daemon=True)
        self._sampler.start()
        self._started = cpu_seconds(), time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        self.cpu, self.wall = cpu_seconds() - self._started[0], time.perf_counter() - self._started[1]
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                self.peak_mb = max(self.peak_mb, sum(p.memory_info().rss for p in _family()) / 2**20)
            if self._done.wait(0.25):
                return
