"""Dropped requests, killed workers and a killed fit change no number."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from ssel_dask import chain_pipeline, open_run
from ssel_dask.store import folder_at
from tests.cloud.case import FLAGS, OPTIONS, RESPONSES
from tests.cloud.proxy import FAULTS
from tests.support import start, wait_until


def saves_a_fit(request, iteration):
    return request.method == "PUT" and re.search(rf"/iterations-{iteration}[.\d]*/\d+$", request.path)


class Hold:
    """Keeps the second fit of the first sweep from being saved, so that a test acts in mid-sweep."""

    def __init__(self):
        self.reached, self.released, self._saves = Event(), Event(), itertools.count()

    def __call__(self, request):
        if saves_a_fit(request, iteration=1) and next(self._saves) == 1:
            self.reached.set()
            self.released.wait(120)
            return "reset"
        return None


@pytest.fixture
def hold(proxy):
    proxy.fault = hold = Hold()
    yield hold
    hold.released.set()


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr("ssel_dask.store.remote._LONGEST_PAUSE_SECONDS", 0)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_never_taken_for_absence(bucket, proxy, short_pauses, fault):
    folder, turns = folder_at(bucket.run, known=True), itertools.count()
    proxy.fault = lambda request: next(turns) % 3 < 2 and fault
    folder.write("a/b", b"bytes")
    with folder.writing("a/c") as stream:
        stream.write(b"streamed")
    assert (folder.read("a/b"), folder.read("a/c"), folder.read("a/d")) == (b"bytes", b"streamed", None)
    assert (folder.names("a"), folder.keys_under("a")) == (["b", "c"], ["a/b", "a/c"])
    folder.remove("a/b")
    assert bucket.keys() == ["run/a/c"]


def test_an_outage_that_lasts_is_an_error(bucket, proxy, monkeypatch):
    monkeypatch.setattr("ssel_dask.store.remote._OUTAGE_SECONDS", 0)
    proxy.fault = lambda request: "404 from a proxy"
    with pytest.raises(ConnectionError, match="cannot be reached"):
        folder_at(bucket.run, known=True).read("anything")


@pytest.mark.slow
def test_a_fit_outlasts_dropped_requests(bucket, table, threads, expected, proxy, short_pauses):
    turns, faults = itertools.count(), itertools.cycle(FAULTS)
    proxy.fault = lambda request: next(turns) % 25 > 20 and next(faults)
    chain_pipeline(table, RESPONSES, bucket.run, client=threads, **OPTIONS)
    assert {request.method for _, request in proxy.failed} >= {"GET", "PUT"}
    assert bucket.products() == expected


@pytest.mark.slow
def test_recovery_after_kill_9(bucket, table, threads, expected, proxy, hold, tmp_path):
    fit = start("-m", "ssel_dask", "fit", table, *FLAGS, "--out", bucket.run, "--workers=1", cwd=tmp_path)
    try:
        wait_until(lambda: hold.reached.is_set() or fit.poll() is not None)
    finally:
        fit.kill()
        printed = fit.communicate()
    assert hold.reached.is_set(), printed
    status = open_run(bucket.run).status()
    assert (status["state"], status["current"]["fits_done"]) == ("interrupted", 1)
    proxy.reset()
    chain_pipeline(table, RESPONSES, bucket.run, client=threads, **OPTIONS)
    assert bucket.products() == expected
    assert [sum(bool(saves_a_fit(request, n)) for request in proxy.requests) for n in (0, 1)] == [0, 1]


def test_workers_come_and_go_while_the_store_drops_out(bucket, table, machines, expected, proxy, hold):
    """The cluster starts empty, its only worker is killed, and each worker first meets an outage."""
    dropped = {"first": itertools.count(), "second": itertools.count()}

    def fault(request):
        # More failures in a row than a worker puts up with from an address that it has never reached.
        for key_id, turns in dropped.items():
            if f"={key_id}/" in request.signature and next(turns) < 6:
                return "503"
        return hold(request)

    proxy.fault, events = fault, []
    machines.kill_worker(machines.worker)
    with ThreadPoolExecutor(1) as thread:
        fit = thread.submit(
            chain_pipeline,
            table,
            RESPONSES,
            bucket.run,
            listener=events.append,
            **OPTIONS,
            **machines.options,
        )
        try:
            wait_until(lambda: fit.done() or any("no workers yet" in str(event) for event in events))
            first = machines.add_worker(AWS_ACCESS_KEY_ID="first")
            wait_until(lambda: fit.done() or hold.reached.is_set())
            machines.kill_worker(first)
            machines.worker = machines.add_worker(AWS_ACCESS_KEY_ID="second")
            fit.result(300)
        finally:
            if not fit.done():  # It would wait for a worker for ever.
                machines.scheduler.kill()
    assert [fault for fault, _ in proxy.failed].count("503") == 12
    assert bucket.products() == expected
