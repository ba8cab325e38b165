"""Workers that cannot do the work are named, with the remedy, before anything is fitted."""

import shutil

import pytest
from distributed import Client

from tests.cloud.case import FLAGS
from tests.support import ROOT


@pytest.fixture
def refusal(command, machines, bucket, table):
    def fit(*flags, out=bucket.run):
        printed = command("fit", table, *FLAGS, "--out", out, *machines.flags, *flags, status=1)
        assert bucket.keys() == []
        return printed

    return fit


def test_other_code_and_no_package(refusal, machines, tmp_path):
    edited = shutil.copytree(ROOT / "ssel_dask", tmp_path / "edited" / "ssel_dask")
    with (edited / "errors.py").open("a") as source:
        source.write("# Another release.\n")
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['ssel_dask'] = None\n")
    other, bare = (machines.add_worker(PYTHONPATH=str(path)) for path in (edited.parent, tmp_path))
    try:
        printed = refusal()
    finally:
        machines.kill_worker(other)
        machines.kill_worker(bare)
    assert "2 of 3 workers cannot" in printed
    assert f"Worker {other.address} has ssel-dask " in printed
    assert "Install the same versions" in printed
    assert f"Worker {bare.address} cannot load ssel-dask (ModuleNotFoundError" in printed
    assert machines.worker.address not in printed


def test_no_learner_module(refusal, machines, tmp_path, monkeypatch):
    (tmp_path / "in_house.py").write_text("from sklearn.linear_model import Ridge\nclass Own(Ridge): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    printed = refusal("--learners", "in_house:Own")
    assert (
        f"Worker {machines.worker.address} cannot load your learners (No module named 'in_house')" in printed
    )
    assert "Install the module" in printed


def test_a_store_that_only_the_client_sees(refusal, machines):
    printed = refusal(out="memory://mine/run")
    assert f"Worker {machines.worker.address} does not see the run at memory://mine/run" in printed
    assert "s3://bucket/run" in printed


def test_a_store_that_refuses_the_workers(refusal, machines, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "client")
    proxy.fault = lambda request: "=client/" not in request.signature and "denied"
    printed = refusal()
    assert f"Worker {machines.worker.address} does not see the run" in printed
    assert "Access Denied" in printed


def test_another_python(refusal, machines, monkeypatch):
    versions = machines.client.get_versions()
    versions["workers"][machines.worker.address]["packages"]["python"] = "3.9.1.final.0"
    monkeypatch.setattr(Client, "get_versions", lambda client: versions)
    assert f"Worker {machines.worker.address} has Python 3.9, and this machine has" in refusal()
