"""The claim that lets one fit at a time write a run."""

import os
import random
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

import msgspec
import psutil

from ssel_dask.errors import BusyError, InputError
from ssel_dask.store.folders import CLAIMS, Folder

_TOKEN = ".token"
_RENEW_SECONDS = 15
_EXPIRY_SECONDS = 120


class Holder(msgspec.Struct, frozen=True):
    host: str
    process_table: str
    """Containers can share a host name and still not see each other's processes."""
    pid: int
    started: float
    renewed: float
    waiting_for: str = ""
    """Why the fit makes no progress, if it makes none."""
    job: str = ""
    """A detached fit's. It outlives this process, and another that works on it may take over at once."""

    @classmethod
    def this_process(cls, waiting_for: str = "", job: str = "") -> "Holder":
        table = "/proc/self/ns/pid"
        return cls(
            socket.gethostname(),
            os.readlink(table) if os.path.islink(table) else "",
            os.getpid(),
            psutil.Process().create_time(),
            time.time(),
            waiting_for,
            job,
        )

    @property
    def alive(self) -> bool:
        here = Holder.this_process()
        if here.renewed - self.renewed > _EXPIRY_SECONDS:
            return False
        if self.job or (self.host, self.process_table) != (here.host, here.process_table):
            return True
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - self.started) < 2
        except psutil.NoSuchProcess:
            return False


def live_holder(folder: Folder, besides: str | None = None, job: str = "") -> Holder | None:
    """Not counting those that work on the same detached ``job``."""
    for name in folder.names(CLAIMS):
        if name != besides and not name.endswith(_TOKEN):
            with suppress(msgspec.MsgspecError):
                holder = msgspec.json.decode(folder.read(f"{CLAIMS}/{name}") or b"", type=Holder)
                if holder.alive and not (job and holder.job == job):
                    return holder
    return None


class Claim:
    """A `Holder` that is renewed, and a token that is not. A takeover removes the token, for good."""

    def __init__(self, folder: Folder, job: str = "") -> None:
        self._folder, self._job, self._kept = folder, job, False
        self._name = uuid.uuid4().hex
        self._holder = f"{CLAIMS}/{self._name}"
        self.key = self._holder + _TOKEN
        self._renewed, self._waiting_for, self._renewing = 0.0, "", Lock()

    def confirm(self) -> None:
        """A fit that slept past its expiry must not go on writing, if another has stepped in."""
        if self._may_have_lapsed():
            self._renew()
        else:
            self._require_token()

    def report_waiting(self, waiting_for: str) -> None:
        """For `status` to show. Empty when the fit goes on."""
        self._waiting_for = waiting_for
        self._try_to_renew()

    def offer_to(self, job: str) -> None:
        """Let the worker that runs a detached job take over."""
        self._job = job
        self._renew()

    def leave_for_successor(self) -> None:
        """Keep the run claimed until that lapses, or the job's next worker has it."""
        self._kept = True

    def _may_have_lapsed(self) -> bool:
        """Early, since clocks differ. By the wall clock: a monotonic one stops while a laptop sleeps."""
        return time.time() - self._renewed > _EXPIRY_SECONDS / 2

    def _require_token(self) -> None:
        if self._folder.read(self.key) is None:
            self._folder.remove(self._holder)
            raise BusyError(f"Another fit has taken over the run in {self._folder.location}.")

    def _announce(self) -> Holder:
        holder = Holder.this_process(self._waiting_for, self._job)
        self._folder.write(self._holder, msgspec.json.encode(holder))
        return holder

    def _renew(self) -> None:
        with self._renewing:
            holder = self._announce()
            # A fit that saw the claim lapse may be about to remove it.
            if self._may_have_lapsed() and live_holder(self._folder, besides=self._name):
                self._folder.remove(self.key)
            self._require_token()
            self._renewed = holder.renewed

    def _try_to_renew(self) -> None:
        with suppress(OSError, InputError):  # The fit meets the same trouble, and reports it.
            self._renew()

    def _acquire(self) -> None:
        # Announce, then look. Of two that announce at once, both step back and one returns first.
        while not (holder := live_holder(self._folder, job=self._job)):
            self._folder.write(self.key, b"held")
            self._renewed = self._announce().renewed
            others = [name for name in self._folder.names(CLAIMS) if not name.startswith(self._name)]
            if not others or not live_holder(self._folder, self._name, self._job):
                for name in others:
                    self._folder.remove(f"{CLAIMS}/{name}")
                self.confirm()
                return
            self._release()
            time.sleep(random.SystemRandom().uniform(0, 0.5))
        raise BusyError(
            f"Another fit is writing {self._folder.location} (process {holder.pid} on {holder.host}). "
            "Wait for it, with status --wait, or stop it. The claim of a fit that was detached, or ran on "
            f"another machine, lapses {_EXPIRY_SECONDS} seconds after that is stopped."
        )

    def _release(self) -> None:
        self._folder.remove(self.key)
        self._folder.remove(self._holder)

    def _renew_until(self, released: Event) -> None:
        while not released.wait(_RENEW_SECONDS):
            self._try_to_renew()


@contextmanager
def claiming(folder: Folder, job: str = "") -> Iterator[Claim]:
    folder.create()
    claim, released = Claim(folder, job), Event()
    claim._acquire()
    renewer = Thread(target=claim._renew_until, args=(released,), name="ssel-claim", daemon=True)
    renewer.start()
    try:
        yield claim
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):  # It lapses by itself, and must not hide the error that ended the fit.
            if not claim._kept:
                claim._release()
            if not folder.names(CLAIMS):
                folder.tidy()
