"""A detached fit needs no client, outlasts its workers, and ends as the same fit would at home."""

import json
import signal
from pathlib import Path

import pytest
from distributed import LocalCluster
from sklearn.linear_model import Ridge

from ssel_dask import ClusterError, InputError, chain_pipeline, open_run
from ssel_dask.errors import BusyError
from ssel_dask.events import FitFinished, IterationFinished
from ssel_dask.store import folder_at
from ssel_dask.store.claim import live_holder
from tests.support import RESPONSES, Stalling, products, start, survey, wait_until

SMALL = {"learners": ["ridge"], "folds": 2}
ALONE = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --nthreads 1 --no-nanny --no-dashboard"
FIT = "fit table.csv --responses Zn,cd,Cu --learners ridge --folds 2"


@pytest.fixture(autouse=True)
def eager_following(monkeypatch):
    monkeypatch.setattr("ssel_dask.products.following._POLL_SECONDS", 0.1)


class Failing(Ridge):
    def fit(self, X, y):
        raise ValueError("no")


@pytest.mark.slow
def test_a_fit_an_overwrite_and_a_resume_give_the_local_numbers(threads, tmp_path):
    def both(action):
        heard = {"here": [], "there": []}
        action("here", listener=heard["here"].append)
        run = action("there", detach=True)
        assert run.status(wait=True, listener=heard["there"].append)["state"] == "finished"
        assert products(run.location) == products(tmp_path / "here")
        here, there = (
            [e for e in said if isinstance(e, IterationFinished | FitFinished)] for said in heard.values()
        )
        assert here == there
        assert len(run.predict(survey())) == 70
        return run

    runs = {}

    def fit(out, seed, **options):
        table = survey(20, 2, seed=seed)
        runs[out] = chain_pipeline(table, RESPONSES, tmp_path / out, client=threads, **SMALL, **options)
        return runs[out]

    both(lambda out, **options: fit(out, 0, **options))
    both(lambda out, **options: fit(out, 1, overwrite=True, **options))
    assert both(lambda out, **options: runs[out].resume(1, **options)).store.last_iteration == 2


@pytest.mark.slow
def test_status_exits_as_the_fit_would_have(command, tmp_path):
    failing = f"{FIT.replace('ridge', 'tests.test_detach:Failing')} --out failed"
    said = command(failing, 1).err.splitlines()[-1]
    assert "status" in command(f"{failing} --detach").err
    assert command("status failed --wait", 1).err.splitlines()[-1] == said
    command(f"{FIT} --out run --detach")
    assert json.loads(command("status run --wait --json").out)["state"] == "finished"


def test_waiting_for_a_fit_that_has_stopped_is_an_error(threads, tmp_path):
    def stop(event):
        if isinstance(event, IterationFinished):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        chain_pipeline(survey(20, 2), RESPONSES, tmp_path, client=threads, listener=stop, **SMALL)
    with pytest.raises(ClusterError, match="same fit again"):
        open_run(tmp_path).status(wait=True)


def test_there_must_be_a_cluster_to_leave_the_job_with(tmp_path):
    with pytest.raises(InputError, match="--scheduler"):
        chain_pipeline(survey(), RESPONSES, tmp_path / "run", detach=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_the_loop_outlasts_its_client_and_its_worker(sent, threads, tmp_path):
    options = {"learners": {"Stalling": Stalling()}, "folds": 2}
    chain_pipeline(survey(), RESPONSES, tmp_path / "whole", client=threads, **options)
    (tmp_path / "hold").touch()
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        line = f"-m dask worker {cluster.scheduler_address} {ALONE}"
        workers = [start(*line.split(), cwd=tmp_path, STALL_IN=str(tmp_path))]
        try:
            run = chain_pipeline(
                survey(),
                RESPONSES,
                tmp_path / "run",
                scheduler=cluster.scheduler_address,
                detach=True,
                **options,
            )
            wait_until(lambda: list(tmp_path.glob("stalled-*")))
            assert live_holder(folder_at(run.location)).pid == workers[0].pid
            workers[0].send_signal(sent)
            wait_until(lambda: not cluster.scheduler.workers)
            (tmp_path / "hold").unlink()
            workers[0].communicate()
            assert run.status()["state"] == "running"
            with pytest.raises(BusyError):
                chain_pipeline(survey(), RESPONSES, run.location, client=threads, **options)
            workers.append(start(*line.split(), cwd=tmp_path, STALL_IN=str(tmp_path)))
            run.status(wait=True)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert products(tmp_path / "run") == products(tmp_path / "whole")
    assert Path(tmp_path, "fits").read_text().split().count("4") == 3 * 3, "iteration 0 was fitted once"
