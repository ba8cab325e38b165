"""``dask scheduler`` and ``dask worker`` processes on loopback, with TLS, each in a folder of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import trustme
from distributed import Client, Security

from tests.support import ROOT, wait_until

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")

# An idle process then uses next to no CPU.
QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "OPENBLAS_NUM_THREADS": "1",
}


def reserved_port():
    """A bound socket that does not listen, so that connections are refused and nothing else can answer."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def issue_certificates(folder):
    """The files of a new authority and one identity, by the name of ssel-dask's option."""
    authority = trustme.CA()
    identity = authority.issue_cert("127.0.0.1")
    parts = {
        "tls_ca_file": authority.cert_pem,
        "tls_cert": identity.cert_chain_pems[0],
        "tls_key": identity.private_key_pem,
    }
    for name, pem in parts.items():
        pem.write_to_path(str(folder / name))
    return {name: str(folder / name) for name in parts}


class Machines:
    def __init__(self, folder):
        self.folder, self._processes = folder, []
        self.tls = issue_certificates(folder)
        self.tls_flags = [f"--{name.replace('_', '-')}={file}" for name, file in self.tls.items()]

    def __enter__(self):
        announced = self.folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--protocol=tls", "--port=0", f"--scheduler-file={announced}"
        )

        def address():
            with suppress(FileNotFoundError, ValueError):
                return json.loads(announced.read_text())["address"]
            return None

        try:
            self.address = wait_until(address)
            ca, cert, key = self.tls.values()
            security = Security(tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key)
            self.client = Client(self.address, security=security, set_as_default=False, timeout=60)
        except BaseException:
            kill_with_children(self.scheduler)
            raise
        self.flags = ["--scheduler", self.address, *self.tls_flags]
        self.options = {"scheduler": self.address, **self.tls}
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self._processes:
            if process.poll() is None:
                kill_with_children(process)

    def add_worker(self, **environment):
        """It has joined when this returns."""
        before = set(self.client.nthreads())
        worker = self._start("worker", self.address, "--nthreads=1", "--no-nanny", **environment)
        (worker.address,) = wait_until(lambda: set(self.client.nthreads()) - before)
        return worker

    def kill_worker(self, worker):
        kill_with_children(worker)
        wait_until(lambda: worker.address not in self.client.nthreads())

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*/log"))

    def _start(self, *arguments, **environment):
        home = tempfile.mkdtemp(dir=self.folder)
        with Path(home, "log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK, *self.tls_flags],
                cwd=home,
                env=os.environ | QUIET | {"PYTHONPATH": str(ROOT), "TMPDIR": home} | environment,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process
