"""The claim that lets one fit at a time write a run."""

import os
import random
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import msgspec
import psutil

from ssel_dask.errors import BusyError
from ssel_dask.store.folders import STORE, Folder

CLAIMS = f"{STORE}/scratch/claims"

_RENEW_SECONDS = 15
_EXPIRY_SECONDS = 120


class Holder(msgspec.Struct, frozen=True):
    host: str
    process_table: str
    """Containers can share a host name and still not see each other's processes."""
    pid: int
    started: float
    renewed: float

    @classmethod
    def this_process(cls) -> "Holder":
        table = "/proc/self/ns/pid"
        return cls(
            socket.gethostname(),
            os.readlink(table) if os.path.islink(table) else "",
            os.getpid(),
            psutil.Process().create_time(),
            time.time(),
        )

    @property
    def alive(self) -> bool:
        here = Holder.this_process()
        if here.renewed - self.renewed > _EXPIRY_SECONDS:
            return False
        if (self.host, self.process_table) != (here.host, here.process_table):
            return True
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - self.started) < 2
        except psutil.NoSuchProcess:
            return False


def live_holder(folder: Folder, besides: str | None = None) -> Holder | None:
    for name in folder.names(CLAIMS):
        with suppress(msgspec.MsgspecError):
            holder = msgspec.json.decode(folder.read(f"{CLAIMS}/{name}") or b"", type=Holder)
            if name != besides and holder.alive:
                return holder
    return None


class Claim:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.name = uuid.uuid4().hex
        self.key = f"{CLAIMS}/{self.name}"

    def confirm(self) -> None:
        """A fit that slept past its expiry must not go on writing."""
        if self._folder.read(self.key) is None:
            raise BusyError(f"Another fit has taken over the run in {self._folder.location}.")

    def _write(self) -> None:
        self._folder.write(self.key, msgspec.json.encode(Holder.this_process()))

    def _acquire(self) -> None:
        # Announce, then look. Of two that announce at once, both step back and one returns first.
        while not (holder := live_holder(self._folder)):
            self._write()
            if not live_holder(self._folder, besides=self.name):
                for name in set(self._folder.names(CLAIMS)) - {self.name}:
                    self._folder.remove(f"{CLAIMS}/{name}")
                return
            self._folder.remove(self.key)
            time.sleep(random.SystemRandom().uniform(0, 0.5))
        raise BusyError(
            f"Another fit is writing {self._folder.location} (process {holder.pid} on {holder.host}). "
            f"Wait for it or stop it. A claim from another machine lapses after {_EXPIRY_SECONDS} seconds."
        )

    def _renew_until(self, released: Event) -> None:
        while not released.wait(_RENEW_SECONDS):
            with suppress(OSError, BusyError):  # The fit meets the same trouble, and reports it.
                self.confirm()
                self._write()


@contextmanager
def claiming(folder: Folder) -> Iterator[Claim]:
    folder.create()
    claim, released = Claim(folder), Event()
    claim._acquire()
    renewer = Thread(target=claim._renew_until, args=(released,), name="ssel-claim", daemon=True)
    renewer.start()
    try:
        yield claim
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):  # It lapses by itself, and must not hide the error that ended the fit.
            folder.remove(claim.key)
            if not folder.names(CLAIMS):
                folder.tidy()
