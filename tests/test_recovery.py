"""Whatever interrupts a fit, the same fit again ends with the numbers of an uninterrupted one."""

import errno
import itertools
import os
import re
import shutil
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from ssel_dask import chain_pipeline, open_run
from ssel_dask.errors import BusyError
from ssel_dask.execution import tasks
from ssel_dask.store.folders import LocalFolder
from tests.crashes import crash_points, sampled_and_all
from tests.support import QUICK, RESPONSES, Stalling, files, products, start, survey, wait_until

NAMES = ["Zn", "cd"]
CLAIM_WRITES = 2
SMALL = {"learners": ["ridge"], "max_iter": 1, "folds": 2, "sweep": "gauss-seidel"}


class FullDisk:
    """From the nth write on, each one stops half way."""

    def __init__(self, monkeypatch):
        self.fail_from, self.count, self.written = None, itertools.count(), []
        writing = LocalFolder.writing

        @contextmanager
        def failing(folder, key):
            with writing(folder, key) as stream:
                yield stream
                if self.fail_from is not None and next(self.count) >= self.fail_from:
                    stream.truncate(stream.tell() // 2)
                    raise OSError(errno.ENOSPC, "No space left on device")
            self.written.append((folder.location, key))

        monkeypatch.setattr(LocalFolder, "writing", failing)

    @property
    def keys(self):
        """Of the writes that any run makes. A claim is also renewed by the clock."""
        return [key for _, key in self.written if "/claims/" not in key]

    def interrupt(self, nth, action, client):
        self.fail_from, self.count = nth, itertools.count()
        with pytest.raises(OSError, match="No space"):
            action()
        wait_until(
            lambda: not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values())
        )
        self.fail_from = None

    def made_a_fit_twice(self):
        fits = [each for each in self.written if "/fits/" in each[1] and each[1].rpartition("/")[2].isdigit()]
        return len(fits) > len(set(fits))


def recovers(points, table, options, client, folder, disk):
    """``points`` chooses from the keys that an undisturbed fit writes, in their order."""

    def fit(out):
        return chain_pipeline(table, list(table)[5:], folder / str(out), client=client, **options)

    fill = options.get("fill", False)
    expected = fit("whole").predict(table, fill=fill)
    for nth in points(disk.keys):
        disk.interrupt(nth, partial(fit, nth), client)
        assert fit(nth).predict(table, fill=fill).equals(expected), nth
        assert products(folder / str(nth)) == products(folder / "whole"), nth
        assert files(folder / str(nth)).keys() == files(folder / "whole").keys(), nth
    assert not disk.made_a_fit_twice()


@sampled_and_all
def test_a_failed_write_of_a_fit_is_recovered(tier, threads, tmp_path, monkeypatch):
    def points(keys):
        assert len(keys) > 40
        return crash_points(len(keys) + CLAIM_WRITES, tier)

    recovers(
        points,
        survey(20, 2, NAMES, gaps=0.2),
        SMALL | {"fill": True, "products": "predictions,Yo,metrics,verdicts"},
        threads,
        tmp_path,
        FullDisk(monkeypatch),
    )


@sampled_and_all
def test_a_failed_write_of_the_default_learners_is_recovered(tier, threads, tmp_path, monkeypatch):
    def points(keys):
        """Their members, joint models and fits. The other writes are those of any learner."""
        own = [nth for nth, key in enumerate(keys) if "/fits/" in key and "/iterations" in key]
        assert any(re.search(r"_0_0\.\d$", keys[nth]) for nth in own), "no joint model was fitted"
        return [CLAIM_WRITES + own[place] for place in crash_points(len(own), tier, sampled=2)]

    recovers(
        points,
        survey(50, 2, list("ABCDE"), gaps=0.9),
        {"folds": 2, "fill": False, "products": "metrics,predictions"},
        threads,
        tmp_path,
        FullDisk(monkeypatch),
    )


@sampled_and_all
def test_a_failed_write_of_a_resume_is_recovered(tier, threads, tmp_path, monkeypatch):
    table = survey(20, 2, NAMES)
    before = chain_pipeline(table, NAMES, tmp_path / "start", client=threads, **SMALL).predict(table)
    disk = FullDisk(monkeypatch)
    open_run(shutil.copytree(tmp_path / "start", tmp_path / "whole")).resume(1, client=threads)
    assert len(disk.keys) > 10
    for nth in crash_points(len(disk.keys) + CLAIM_WRITES, tier):
        out = shutil.copytree(tmp_path / "start", tmp_path / str(nth))
        disk.interrupt(nth, partial(open_run(out).resume, 1, client=threads), threads)
        if open_run(out).store.last_iteration == 1:
            assert open_run(out).predict(table).equals(before), "the earlier result stays usable"
        open_run(out).resume(1, client=threads)
        assert products(out) == products(tmp_path / "whole"), nth


def test_a_long_resume_can_be_cut_short(threads, tmp_path):
    run = chain_pipeline(survey(20, 2, NAMES), NAMES, tmp_path, client=threads, **SMALL, patience=99)

    def interrupt(event):
        if getattr(event, "iteration", 0) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.resume(50, listener=interrupt)
    assert run.resume(0).convergence["iter"].tolist() == [1, 2, 3]


def test_a_finished_run_only_rebuilds_its_products(threads, tmp_path, monkeypatch):
    table = survey(20, 2, NAMES)
    chain_pipeline(table, NAMES, tmp_path, client=threads, **SMALL)
    expected = files(tmp_path)
    (tmp_path / "Yo.csv").unlink()
    monkeypatch.setattr(tasks, "fit_response", None)
    chain_pipeline(table, NAMES, tmp_path, workers=1, **SMALL)
    assert files(tmp_path) == expected


@pytest.mark.slow
class TestRealKills:
    COMMAND = "-m ssel_dask fit table.csv --responses Zn,cd,Cu --out run --learners tests.support:Stalling"
    BASELINE_FITS = 3 * 6

    @pytest.fixture
    def stalled(self, tmp_path, threads):
        """A fit on two worker processes, held in its first sweep."""
        survey().to_csv(tmp_path / "table.csv", index=False)
        self.fit(tmp_path, "whole", threads)
        (tmp_path / "hold").touch()
        process = start(*self.COMMAND.split(), "--workers", 2, cwd=tmp_path, STALL_IN=str(tmp_path))
        wait_until(lambda: list(tmp_path.glob("stalled-*")) or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        yield process
        process.kill()
        process.communicate()

    def fit(self, folder, out, client):
        learners = {"Stalling": Stalling()}
        chain_pipeline(folder / "table.csv", "Zn,cd,Cu", folder / out, client=client, learners=learners)

    @pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
    def test_client(self, sent, status, stalled, tmp_path, threads, monkeypatch):
        monkeypatch.setenv("STALL_IN", str(tmp_path))
        family = [psutil.Process(stalled.pid), *psutil.Process(stalled.pid).children(recursive=True)]
        listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        assert open_run(tmp_path / "run").status()["state"] == "running"
        with pytest.raises(BusyError, match=str(stalled.pid)):
            self.fit(tmp_path, "run", threads)

        stalled.send_signal(sent)
        assert "Traceback" not in stalled.communicate(timeout=60)[1]
        assert stalled.returncode == status
        wait_until(lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family))
        found = open_run(tmp_path / "run").status()
        assert (found["state"], found["current"]["stage"]) == ("interrupted", "iteration 1")

        (tmp_path / "hold").unlink()
        open_run(tmp_path / "run", trust=True).resume(client=threads)
        assert products(tmp_path / "run") == products(tmp_path / "whole")
        assert Path(tmp_path, "fits").read_text().split().count("4") == self.BASELINE_FITS

    def test_worker(self, stalled, tmp_path):
        os.kill(int(next(tmp_path.glob("stalled-*")).name.partition("-")[2]), signal.SIGKILL)
        (tmp_path / "hold").unlink()
        assert stalled.wait(timeout=120) == 0, stalled.communicate()
        assert products(tmp_path / "run") == products(tmp_path / "whole")


def test_resume_finishes_a_fit_that_was_interrupted(threads, tmp_path):
    def stop(event):
        if str(event).startswith("Iteration 1"):
            raise KeyboardInterrupt

    options = {"client": threads, **QUICK}
    with pytest.raises(KeyboardInterrupt):
        chain_pipeline(survey(), RESPONSES, tmp_path / "cut", listener=stop, **options)
    open_run(tmp_path / "cut").resume(client=threads)
    assert products(tmp_path / "cut") == products(
        chain_pipeline(survey(), RESPONSES, tmp_path / "whole", **options).location
    )
