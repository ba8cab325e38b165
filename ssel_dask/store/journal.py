"""What a detached fit says while it works, and how it ended, kept in the run for whoever follows it."""

import time
from contextlib import suppress
from threading import Lock
from typing import get_args

import msgspec
from msgspec import Struct

from ssel_dask import errors
from ssel_dask.events import Caution, Event, TasksFinished
from ssel_dask.store.folders import SCRATCH, Folder

_KEY = f"{SCRATCH}/journal"
_SECONDS_BETWEEN_COUNTS = 2


class Failure(Struct, frozen=True):
    kind: str
    message: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, errors.SselError):
            return cls(type(error).__name__, str(error))
        if isinstance(error, OSError):
            return cls("OSError", str(error))
        return cls("SselError", f"The fit ended with {type(error).__name__}: {error}")

    def error(self) -> Exception:
        """Only one of our own errors is made, whatever the journal names."""
        kinds = {name: kind for name, kind in vars(errors).items() if name.endswith("Error")}
        return (kinds | {"OSError": OSError}).get(self.kind, errors.SselError)(self.message)


class Entries(Struct):
    job: str
    said: list[tuple[str, dict[str, object]]] = []
    """Each event's kind and fields."""
    begun: bool = False
    ended: bool = False
    failure: Failure | None = None

    def events(self, start: int) -> list[Event]:
        kinds = {kind.__name__: kind for kind in (Caution, *get_args(Event))}
        return [msgspec.convert(fields, kinds[name]) for name, fields in self.said[start:] if name in kinds]


def read_journal(folder: Folder) -> Entries | None:
    with suppress(msgspec.MsgspecError):
        return msgspec.json.decode(folder.read(_KEY) or b"", type=Entries)
    return None


def discard_journal(folder: Folder) -> None:
    if folder.read(_KEY) is not None:
        folder.remove(_KEY)


class Journal:
    """Only the holder of the run's claim writes it."""

    def __init__(self, folder: Folder, entries: Entries) -> None:
        self._folder, self._entries = folder, entries
        self._lock, self._written, self._finished = Lock(), 0.0, 0

    def record(self, event: Event) -> None:
        """A listener. Finished tasks are counted up, so that the store is not written for each."""
        with self._lock:
            if isinstance(event, TasksFinished):
                self._finished += event.count
                if time.monotonic() - self._written < _SECONDS_BETWEEN_COUNTS:
                    return
                self._add(TasksFinished(self._finished, event.seconds_left))
            else:
                if self._finished:
                    self._add(TasksFinished(self._finished))
                self._add(event)
            self._finished = 0
            self.write()

    def end(self, error: Exception | None) -> None:
        with self._lock:
            self._entries.ended, self._entries.failure = True, Failure.of(error) if error else None
            self.write()

    def write(self) -> None:
        self._folder.write(_KEY, msgspec.json.encode(self._entries))
        self._written = time.monotonic()

    def _add(self, event: Event) -> None:
        self._entries.said.append((type(event).__name__, msgspec.to_builtins(event)))
