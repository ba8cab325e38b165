"""Wherever an overwrite stops, the old run or the new one is whole, and the same command goes on."""

import shutil
import stat
from contextlib import contextmanager
from threading import RLock
from types import SimpleNamespace

import pytest

from ssel_dask import StoreError, chain_pipeline, open_run
from ssel_dask.store.folders import LocalFolder
from tests.crashes import crash_points, sampled_and_all
from tests.support import files, products, survey

NAMES = ["Zn", "cd"]
ROWS = survey(5, 0, NAMES, seed=3)


def fit(out, client, seed, **options):
    """The old run, of seed 1, has an iteration that the new one lacks."""
    table = survey(20, 2, NAMES, seed=seed)
    small = {"products": "Yo,metrics,verdicts", "learners": ["ridge"], "folds": 2, "max_iter": int(seed == 1)}
    return chain_pipeline(table, NAMES, out, client=client, **small, **options)


@pytest.fixture(scope="module")
def runs(threads, tmp_path_factory):
    def made(seed):
        run = fit(folder := tmp_path_factory.mktemp("run"), threads, seed)
        return SimpleNamespace(folder=folder, predicted=run.predict(ROWS), products=products(folder))

    return made(1), made(2)


@pytest.fixture
def out(runs, tmp_path):
    return shutil.copytree(runs[0].folder, tmp_path / "run")


@contextmanager
def around_each_change(monkeypatch, act):
    """Calls ``act`` before each write, copy and removal, one at a time, and before a write takes effect."""
    lock, writing = RLock(), LocalFolder.writing

    def announced(change):
        def changing(folder, *keys):
            with lock:
                act(change.__name__, keys[-1])
                return change(folder, *keys)

        return changing

    @contextmanager
    def announced_writing(folder, key):
        with lock, writing(folder, key) as stream:
            yield stream
            act("write", key)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "writing", announced_writing)
        for name in ("copy", "remove"):
            patch.setattr(LocalFolder, name, announced(getattr(LocalFolder, name)))
        yield


@sampled_and_all
def test_a_crash_at_any_change_leaves_one_whole_run(tier, runs, out, threads, tmp_path, monkeypatch):
    old, new = runs
    states = {}

    def keep_what_a_crash_would_leave(change, key):
        states[frozenset((name, data) for name, data in files(out).items() if "claims" not in name)] = None

    with around_each_change(monkeypatch, keep_what_a_crash_would_leave):
        fit(out, threads, 2, overwrite=True)
    assert files(out) == files(new.folder)

    served, every = [], list(states)
    for point in crash_points(len(every), tier):
        crash = tmp_path / str(point)
        for name, data in every[point]:
            (crash / name).parent.mkdir(parents=True, exist_ok=True)
            (crash / name).write_bytes(data)
        predicted = open_run(crash).predict(ROWS)
        served.append(run := old if predicted.equals(old.predicted) else new)
        assert predicted.equals(run.predicted), crash
        assert products(crash).items() <= run.products.items(), crash
        staged = crash / "store.zarr/scratch/replacement"
        assert run.products in (products(crash), products(staged)) or products(staged) == new.products, crash
        had_fitted, events = run is new or (staged / "store.zarr/iterations/0/zarr.json").exists(), []
        fit(crash, threads, 2, overwrite=True, listener=events.append)
        assert products(crash) == new.products, crash
        assert files(crash).keys() == files(new.folder).keys(), crash
        if had_fitted and point < len(every) - 1:
            assert "Iteration 0: 2 fits" not in map(str, events), crash
    switches = [run is new for run in served]
    assert switches == sorted(switches)
    assert min(switches.count(False), switches.count(True)) >= len(served) // 5


def test_ctrl_c_keeps_the_old_run_and_status_tells_of_the_new(runs, out, threads):
    def interrupt(event):
        if hasattr(event, "iteration"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(out, threads, 2, overwrite=True, listener=interrupt)
    assert files(runs[0].folder).items() <= files(out).items()
    status = open_run(out).status()
    assert (status["state"], len(status["replacement"]["iterations"])) == ("finished", 1)
    fit(out, threads, 1)
    assert files(out) == files(runs[0].folder)


@pytest.mark.parametrize("moment", [("remove", "Yo.csv"), ("copy", "Yo.csv")])
def test_ctrl_c_waits_for_the_products_to_be_in_place(moment, runs, out, threads, monkeypatch):
    pending = [moment]

    def interrupt(*change):
        if change in pending:
            pending.clear()
            raise KeyboardInterrupt

    with around_each_change(monkeypatch, interrupt), pytest.raises(KeyboardInterrupt):
        fit(out, threads, 2, overwrite=True)
    assert products(out) == runs[1].products


def test_a_resume_first_puts_a_replacement_in_place(runs, out, threads, monkeypatch):
    def fail(change, key):
        if change == "copy" and "label" in key:
            raise OSError("No space left on device")

    with around_each_change(monkeypatch, fail), pytest.raises(OSError, match="No space"):
        fit(out, threads, 2, overwrite=True)
    reader = open_run(out)
    assert reader.status()["state"] == "interrupted"
    open_run(out).resume(0, client=threads, products="none")
    assert reader.predict(ROWS).equals(runs[1].predicted)
    assert files(out).keys() == files(runs[1].folder).keys()


@pytest.mark.parametrize("links", [True, False])
def test_a_product_keeps_its_mode(links, runs, out, threads, monkeypatch):
    def unsupported(*_):
        raise OSError("Operation not supported")

    if not links:
        monkeypatch.setattr("os.link", unsupported)
    (out / "Yo.csv").chmod(0o600)
    fit(out, threads, 2, overwrite=True)
    assert stat.S_IMODE((out / "Yo.csv").stat().st_mode) == 0o600
    assert products(out) == runs[1].products


def test_a_reader_of_the_old_run_is_not_told_of_damage(out, threads):
    store = open_run(out).store
    fit(out, threads, 2, overwrite=True)
    with pytest.raises(StoreError, match="Open it again"):
        store.stitch()
