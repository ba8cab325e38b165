import shlex
import signal
import sys

import pytest
import scipy.linalg  # noqa: F401  It has a BLAS of its own.
from hypothesis import settings
from threadpoolctl import threadpool_limits

from ssel_dask.cli import main
from ssel_dask.execution.embedded import embedded_client
from tests.support import survey

# Tests run side by side, and BLAS threads that wait for a core spin on it.
threadpool_limits(1, "blas")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """In this process. Worker processes and commands that tests start still sync."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ssel_dask.store.disk.sync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session")
def client():
    """Two real worker processes."""
    with embedded_client(workers=2, processes=True, dashboard=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture(scope="session")
def threads():
    """A worker in this process, so that a test can see or disturb what tasks do."""
    with embedded_client(workers=2, processes=False, dashboard=False) as client:
        yield client


@pytest.fixture
def command(threads, tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in a folder that holds table.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    survey(gaps=0.2).to_csv("table.csv", index=False)

    def command(line, status=0):
        with threads.as_current(), pytest.raises(SystemExit) as stopped:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert (stopped.value.code or 0) == status, printed.err
        return printed

    return command
