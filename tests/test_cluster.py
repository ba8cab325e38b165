"""A cluster that can do no work says so, and an embedded one leaves nothing behind."""

import os
import stat
import subprocess
import warnings
from contextlib import contextmanager
from threading import Event

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from distributed.core import Status
from threadpoolctl import ThreadpoolController

from ssel_dask import ClusterError, InputError, chain_pipeline, open_run
from ssel_dask.events import Caution, StageStarted
from ssel_dask.execution import embedded, watch
from ssel_dask.execution.embedded import embedded_client
from ssel_dask.execution.memory import Memory, require_room_on
from ssel_dask.execution.pace import Pace
from ssel_dask.products.status import run_status
from ssel_dask.store import folder_at
from ssel_dask.tables.chemistry import molecules
from tests.support import QUICK, RESPONSES, products, start, survey, wait_until

SMALL = {"learners": ["ridge"], "max_iter": 0, "folds": 2}


@contextmanager
def paused(cluster):
    """As Dask pauses a worker at its memory limit."""
    (worker,) = cluster.workers.values()
    cluster.loop.add_callback(setattr, worker, "status", Status.paused)
    wait_until(lambda: not cluster.scheduler.running)
    yield
    cluster.loop.add_callback(setattr, worker, "status", Status.running)


@contextmanager
def without_workers(cluster):
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers and not cluster.workers)
    yield
    cluster.loop.add_callback(cluster.scale, 1)


@pytest.mark.parametrize(("trouble", "cause"), [(paused, "memory limit"), (without_workers, "no workers")])
def test_the_fit_and_status_say_what_it_waits_for(trouble, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "_POLL_SECONDS", 0.05)
    said, statuses = [], []
    with embedded_client(workers=1, processes=False, dashboard=False) as client:
        troubled = trouble(client.cluster)

        def listen(event):
            if isinstance(event, StageStarted) and not statuses:
                troubled.__enter__()
                assert wait_until(lambda: said, 60)
                statuses.append(run_status(folder_at(tmp_path)))
                troubled.__exit__(None, None, None)
                wait_until(lambda: run_status(folder_at(tmp_path))["state"] == "running", 60)
            elif isinstance(event, Caution) and "waits for" in str(event):
                said.append(str(event))

        run = chain_pipeline(survey(20, 2), RESPONSES, tmp_path, client=client, listener=listen, **SMALL)
    ((message,), (status,)) = said, statuses
    assert cause in message
    assert status["state"] == "waiting"
    assert cause in status["waiting_for"]
    assert run.status()["state"] == "finished"


@pytest.mark.parametrize("silent", ["workers", "scheduler"])
def test_silence_is_named(silent, monkeypatch):
    monkeypatch.setattr(watch, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(watch, "_SILENT_SECONDS", 0.5)
    said, released = [], Event()
    with embedded_client(workers=1, processes=False, dashboard=False) as client:
        if silent == "workers":
            client.run(lambda dask_worker: dask_worker.periodic_callbacks["heartbeat"].stop())
        else:
            client.loop.add_callback(released.wait, 60)
        with watch.watching(client, said.append):
            wait_until(lambda: any(obstacle.startswith(f"the {silent}") for obstacle in said), 60)
        released.set()


@pytest.fixture
def stand_in_workers(monkeypatch):
    """Processes that start at once and never join. Gives those started so far."""
    started, popen = [], subprocess.Popen

    def start_one(command, **options):
        started.append(popen([command[0], "-S", "-c", "import time; time.sleep(600)"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start_one)
    monkeypatch.setattr(embedded, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(embedded, "_MOST_RESTARTS", 2)
    return started


def test_an_embedded_cluster_replaces_its_workers_and_then_gives_up(stand_in_workers):
    said = []
    with (
        pytest.raises(ClusterError, match="keep ending"),
        embedded_client(1, True, False, said.append) as client,
    ):
        waiting = client.submit(int)
        for count, harm in enumerate(["suspend", "kill", "kill"], 1):
            wait_until(lambda count=count: len(stand_in_workers) == count, 60)
            getattr(psutil.Process(stand_in_workers[-1].pid), harm)()
        waiting.result(60)
    assert ["suspended" in str(event) for event in said] == [True, False]
    assert "signal 9" in str(said[1])


def test_a_worker_process_suits_macos_and_windows(client):
    def surroundings():
        return os.environ["VECLIB_MAXIMUM_THREADS"], stat.S_ISFIFO(os.fstat(0).st_mode)

    assert set(client.run(surroundings).values()) == {("1", False)}


def test_an_embedded_cluster_is_encrypted_and_admits_no_stranger(tmp_path):
    with dask.config.set({"distributed.comm.require-encryption": True}):
        assert len(chain_pipeline(survey(20, 2), RESPONSES, tmp_path, workers=1, **SMALL).stitch) == 3
    with embedded_client(workers=1, processes=False, dashboard=False) as client, pytest.raises(OSError):
        Client(client.scheduler.address.replace("tls:", "tcp:"), timeout=0.5, set_as_default=False)


@pytest.mark.parametrize(("error", "logged"), [(TimeoutError, False), (ValueError, True)])
def test_a_timer_that_fires_as_an_embedded_cluster_stops_is_no_error(error, logged):
    with embedded_client(workers=1, processes=False, dashboard=False) as client:
        future = client.loop.asyncio_loop.create_future()
    reported = []
    future.get_loop().default_exception_handler = reported.append
    future.set_exception(error())
    del future
    assert any(isinstance(each.get("exception"), error) for each in reported) == logged


def test_a_large_chunk_of_rows_brings_no_warning(threads, tmp_path, monkeypatch):
    run = chain_pipeline(survey(20, 2), RESPONSES, tmp_path, client=threads, **SMALL)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(10_001, 4)), columns=["x1", "x2", "x3", "x4"])
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "100kB"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("error", "Sending large graph")
        assert len(run.predict(rows.assign(id=rows.index), client=threads)) == len(rows)


def test_the_client_computes_on_one_blas_thread(threads, tmp_path, monkeypatch):
    seen = set()

    def watched(function):
        def call(*arguments, **options):
            seen.update(library.num_threads for library in blas.lib_controllers)
            return function(*arguments, **options)

        return call

    blas, table = ThreadpoolController().select(user_api="blas"), survey(gaps=0.2)
    for name in ("eigh", "inv", "solve"):
        monkeypatch.setattr(np.linalg, name, watched(getattr(np.linalg, name)))
    with blas.limit(limits=2):
        chain_pipeline(table, RESPONSES, tmp_path, client=threads, **QUICK)
        run = open_run(tmp_path)
        run.predict(table, fill=True), run.panel(), run.suggest(budget=2), run.suspects
        run.check(survey(seed=1).drop(columns="id"))
    assert seen == {1}


@pytest.mark.slow
def test_fits_in_threads_print_nothing_and_leave_nothing(tmp_path):
    (tmp_path / "script.py").write_text(
        "import gc, logging\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "import numpy as np\n"
        "from distributed import Scheduler, Worker\n"
        "from threadpoolctl import threadpool_info\n"
        "from ssel_dask import ChainRegressor\n"
        "def state():\n"
        "    levels = [logging.getLogger(name).level for name in ('distributed', 'distributed.worker')]\n"
        "    return levels, {p['num_threads'] for p in threadpool_info() if p['user_api'] == 'blas'}\n"
        "def fit(rows):\n"
        "    x = np.random.default_rng(0).normal(size=(rows, 3))\n"
        "    ChainRegressor(learners=['ridge'], max_iter=0, folds=2).fit(x, x.sum(axis=1))\n"
        "before = state()\n"
        "fit(20)\n"
        "with ThreadPoolExecutor(2) as threads:\n"
        "    list(threads.map(fit, [20, 30, 40, 50]))\n"
        "gc.collect()\n"
        "print(state() == before, sum(type(o) in (Scheduler, Worker) for o in gc.get_objects()))\n"
    )
    assert start("script.py", cwd=tmp_path, OPENBLAS_NUM_THREADS="2").communicate() == ("True 0\n", "")


def test_the_time_left_is_not_judged_by_the_joint_models():
    """Ten joint fits of a minute come first, and then 600 fits of a second."""
    kinds = ["joint"] * 10 + ["response"] * 600
    pace, now = Pace(kinds, 0), 0
    for kind in kinds:
        pace.finished([kind], now := now + (60 if kind == "joint" else 1))
        assert pace.seconds_left() == (None if now < 629 else pytest.approx(1200 - now))


def test_a_fit_that_cannot_fit_in_memory_is_refused_before_it_writes(tmp_path, monkeypatch):
    def fit(**where):
        return chain_pipeline(survey(20, 2), RESPONSES, tmp_path / "run", **SMALL, **where)

    with embedded_client(workers=1, processes=False, dashboard=False) as client:
        (worker,) = client.cluster.scheduler.workers.values()
        worker.memory_limit = 10**8
        with pytest.raises(InputError, match=r"one has 0\.1 GB"):
            fit(client=client)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", psutil.Process().memory_info().rss + 10**9)
    with pytest.raises(InputError, match=r"--workers [23]\."):
        fit(workers=64)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_workers_read_the_parts_and_describe_the_molecules(client, threads, tmp_path, monkeypatch):
    table = survey(20, 2).assign(smiles=["C" * (1 + row % 7) + "O" * (row % 2) for row in range(22)])
    table.to_parquet(tmp_path / "table.parquet", row_group_size=8)

    def fit(out, client):
        options = {"smiles": "smiles", "products": "X,Y", **SMALL}
        chain_pipeline(tmp_path / "table.parquet", RESPONSES, tmp_path / out, client=client, **options)
        return products(tmp_path / out)

    expected = fit("here", threads)
    monkeypatch.setattr("ssel_dask.execution.on_demand._SECONDS_THAT_REPAY_TASKS", 0)
    monkeypatch.setattr("ssel_dask.tables.chemistry.molecules.BATCH", 5)
    monkeypatch.setattr("ssel_dask.tables.formats.parquet._read_rows", None)
    describe, described_here = molecules.describe, []
    monkeypatch.setattr(molecules, "describe", lambda *a: described_here.append(a[0]) or describe(*a))
    assert fit("there", client) == expected
    assert set(described_here) <= set(molecules.PROBES)


def test_a_worker_needs_room_for_a_task_on_each_thread(threads, monkeypatch):
    for worker in threads.cluster.scheduler.workers.values():
        monkeypatch.setattr(worker, "memory_limit", 250)
    require_room_on(threads, Memory(worker=100, task=75))
    with pytest.raises(InputError, match="--nthreads 1 or fewer"):
        require_room_on(threads, Memory(worker=100, task=100))
