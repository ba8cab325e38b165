"""Every command on S3 gives what it gives in a folder."""

import json
import pickle
import shutil
from collections import Counter
from io import BytesIO

import fsspec
import numpy as np
import pandas as pd
import pytest

from ssel_dask import ChainRegressor, chain_pipeline, evaluate, open_run
from ssel_dask.errors import BusyError
from ssel_dask.events import StageStarted
from ssel_dask.store import folder_at
from tests.cloud.case import FLAGS, OPTIONS, RESPONSES, SECRET, TABLE, leaks
from tests.support import files, products


@pytest.fixture
def copied_run(bucket, local_run):
    for key, data in files(local_run.location).items():
        bucket.put(f"run/{key}", data)
    return bucket.run


def test_a_fit_from_s3_to_s3_is_frugal_and_stores_no_credentials(command, bucket, table, expected, proxy):
    command("fit", bucket.put(table.name, table.read_bytes()), *FLAGS, "--out", bucket.run, "--workers=1")
    assert bucket.products() == expected
    keys = bucket.keys()
    assert not [key for key in keys if "scratch" in key or leaks(bucket.get(key))]
    methods = Counter(request.method for request in proxy.requests if table.name not in request.path)
    assert methods["HEAD"] == 0
    assert methods.total() < 5 * len(keys)


def test_status_report_and_predict(command, bucket, copied_run, local_run, table, expected):
    status = json.loads(command("status", copied_run, "--json"))
    assert status == json.loads(json.dumps(local_run.status())) | {"run": copied_run}

    bucket.put("run/stitch.csv", b"spoilt")
    assert command("report", copied_run).strip() == f"{copied_run}/report.html"
    assert bucket.products() == expected

    rows = bucket.put("new rows.csv", table.read_bytes())
    command("predict", copied_run, rows, "--fill", "--out", f"{bucket.url}/filled.parquet")
    filled = pd.read_parquet(BytesIO(bucket.get("filled.parquet")))
    pd.testing.assert_frame_equal(filled, local_run.predict(table, fill=True), check_exact=True)


@pytest.mark.slow
def test_resume(bucket, copied_run, local_run, threads, tmp_path):
    local = shutil.copytree(local_run.location, tmp_path / "run")
    for location in (local, copied_run):
        assert len(open_run(location).resume(1, client=threads).status()["iterations"]) == 3
    assert bucket.products() == products(local)


@pytest.mark.slow
def test_evaluate(bucket, threads):
    options = OPTIONS | {"max_iter": 0, "fill": False, "outer_folds": 2, "client": threads}
    remote = evaluate(TABLE, RESPONSES, bucket.run, **options)
    pd.testing.assert_frame_equal(
        remote.scores, evaluate(TABLE, RESPONSES, **options).scores, check_exact=True
    )
    assert bucket.keys() == ["run/evaluation.csv", "run/evaluation_verdicts.csv"]


def test_the_estimator_borrows_a_store_and_leaves_nothing_in_it(bucket, machines, threads):
    bucket.put("notes.txt", b"mine")
    x, y = TABLE.filter(like="x")[:30], TABLE[RESPONSES][:30]
    options = OPTIONS | {"max_iter": 0, "fill": False}
    remote = ChainRegressor(**options, client=machines.client, store=bucket.url).fit(x, y)
    assert bucket.keys() == ["notes.txt"]
    local = ChainRegressor(**options, client=threads).fit(x, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(remote)).predict(x), local.predict(x))


@pytest.mark.slow
def test_overwrite_spares_other_objects_and_admits_no_second_fit(bucket, copied_run, threads):
    foreign = ["run/notes.txt", "run/Y.csv.bak", "run/store.zarr/iterations-mine/a", "run-2/Y.csv"]
    for key in foreign:
        bucket.put(key, b"mine")
    options = OPTIONS | {"max_iter": 0, "fill": False, "client": threads, "overwrite": True}
    states = []

    def intrude(event):
        if isinstance(event, StageStarted):
            with pytest.raises(BusyError, match="Another fit is writing s3://"):
                chain_pipeline(TABLE, RESPONSES, copied_run, **options, seed=1)
            states.append(open_run(copied_run).status()["state"])

    run = chain_pipeline(TABLE, RESPONSES, copied_run, **options, listener=intrude)
    assert set(states) == {"running"}
    assert (run.settings.max_iter, run.settings.seed) == (0, 0)
    assert [bucket.get(key) for key in foreign] == [b"mine"] * len(foreign)
    assert not [key for key in bucket.keys() if "iterations/1" in key]  # noqa: SIM118


@pytest.mark.slow
def test_an_overwrite_that_stops_half_way_leaves_a_whole_run(bucket, copied_run, local_run, threads, proxy):
    def overwrite():
        options = OPTIONS | {"max_iter": 0, "fill": False, "client": threads, "overwrite": True}
        return chain_pipeline(TABLE, RESPONSES, copied_run, **options)

    predicted = []
    for refused in ("/replacement/report.html", "/run/store.zarr/key/"):
        proxy.fault = lambda request, at=refused: request.method == "PUT" and at in request.path and "denied"
        with pytest.raises(PermissionError):
            overwrite()
        predicted.append(open_run(copied_run).predict(TABLE))
    proxy.reset()
    assert predicted[0].equals(local_run.predict(TABLE))
    assert predicted[1].equals(overwrite().predict(TABLE))
    assert not [request for request in proxy.requests if "/iterations-0" in request.path]
    assert not [key for key in bucket.keys() if "scratch" in key]  # noqa: SIM118


@pytest.mark.slow
def test_predict_replaces_only_its_own_object(command, bucket, copied_run, table):
    rows, predict = bucket.put("rows.csv", table.read_bytes()), ["predict", copied_run]
    for out in (rows.replace("s3:", "s3a:"), f"{copied_run}/predictions.csv"):
        assert "would be lost" in command(*predict, rows, "--out", out, "--overwrite", status=2)
    assert "--overwrite" in command(*predict, table, "--out", rows, status=2)
    assert bucket.get("rows.csv") == table.read_bytes()
    for name in ("p.csv", "p.parquet") * 2:
        command(*predict, rows, "--out", f"{bucket.url}/{name}")


def test_an_interrupted_upload_leaves_no_object(bucket):
    with pytest.raises(KeyboardInterrupt), folder_at(bucket.run).writing("half.csv") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert bucket.keys() == []


def test_a_pickled_run_holds_no_credentials(copied_run, local_run, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"key": "configured", "secret": SECRET})
    pickled = pickle.dumps(open_run(copied_run))
    assert not leaks(pickled)
    pd.testing.assert_frame_equal(pickle.loads(pickled).stitch, local_run.stitch)


def test_memory_is_a_store_for_workers_in_this_process(table, threads, expected):
    folder = chain_pipeline(table, RESPONSES, "memory://here/run", client=threads, **OPTIONS).store.folder
    assert {name: folder.read(name) for name in expected} == expected
    folder_at("memory://here").remove("run")
    assert folder.names() == []
