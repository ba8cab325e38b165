"""A cluster that the user runs, reached by its address."""

import signal

import cloudpickle
import dask
import pandas as pd
import pytest
from distributed import Client

from ssel_dask import open_run
from ssel_dask.errors import ClusterError
from ssel_dask.execution.remote import scheduler_client
from ssel_dask.options import ClusterOptions
from ssel_dask.predict.replay import Replay
from tests.cloud.case import FLAGS, TABLE, leaks
from tests.cloud.machines import Machines, issue_certificates, reserved_port
from tests.support import start, wait_until


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")


def test_tls_flags(command, machines, bucket, table, expected, monkeypatch):
    graphs, get = [], Client.get

    def recording(client, graph, *arguments, **options):
        graphs.append(cloudpickle.dumps(graph))
        return get(client, graph, *arguments, **options)

    monkeypatch.setattr(Client, "get", recording)
    command("fit", table, *FLAGS, "--out", bucket.run, *machines.flags)
    assert bucket.products() == expected
    assert bucket.run in str(graphs)
    assert not leaks(graphs)
    wait_until(lambda: not machines.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_dasks_own_configuration(command, machines, bucket, table, proxy, monkeypatch):
    configuration = {
        "scheduler-address": machines.address,
        "distributed.comm.tls.ca-file": machines.tls["tls_ca_file"],
        "distributed.comm.tls.client.cert": machines.tls["tls_cert"],
        "distributed.comm.tls.client.key": machines.tls["tls_key"],
    }

    def executed():
        return machines.client.run(lambda dask_worker: dask_worker.state.executed_count)[
            machines.worker.address
        ]

    with dask.config.set(configuration):
        before = executed()
        command("fit", table, *FLAGS, "--max-iter=0", "--no-fill", "--out", bucket.run)
        fitted = executed()
        monkeypatch.setattr(Replay, "chunk_rows", 20)
        predicted = open_run(bucket.run).predict(TABLE)
    assert before < fitted == executed() - 2
    pd.testing.assert_frame_equal(predicted, open_run(bucket.run).predict(TABLE), check_exact=True)


def test_an_unreachable_scheduler_leaves_nothing(command, table, bucket, tmp_path, impatient):
    with reserved_port() as closed:
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for out in (tmp_path / "new" / "run", bucket.run):
            printed = command("fit", table, *FLAGS, "--out", out, "--scheduler", address, status=1)
            assert f"The scheduler at {address} cannot be reached" in printed
    assert list(tmp_path.iterdir()) == bucket.keys() == []


def test_a_client_that_failed_to_connect_is_closed(machines, monkeypatch, impatient):
    made, begin = [], Client.start
    monkeypatch.setattr(
        Client, "start", lambda client, **options: (made.append(client), begin(client, **options))
    )
    with pytest.raises(ClusterError), scheduler_client(machines.address, ClusterOptions()):
        pass
    assert [client.status for client in made] == ["closed"]


def test_wrong_tls(command, machines, table, tmp_path, impatient):
    fit = ["fit", table, *FLAGS, "--out", tmp_path / "run", "--scheduler"]
    strangers = issue_certificates(tmp_path)
    assert "--tls-ca-file" in command(*fit, machines.address, status=1)
    assert "--tls-ca-file" in command(*fit, machines.address.replace("tls:", "tcp:"), status=1)
    fit += [machines.address.removeprefix("tls://"), *machines.tls_flags]
    assert "certificate" in command(*fit, "--tls-ca-file", strangers["tls_ca_file"], status=1)
    assert "--tls-key absent.pem does not exist" in command(*fit, "--tls-key", "absent.pem", status=2)
    signed = machines.address.replace("://", "://me:hush@")
    assert "cannot hold credentials" in command(*fit, "--scheduler", signed, status=2)


@pytest.mark.parametrize(
    ("ending", "moment"),
    [(signal.SIGKILL, "/iterations-0"), (signal.SIGTERM, "/iterations/0/zarr.json")],
    ids=["killed in a sweep", "stopped between sweeps"],
)
@pytest.mark.slow
def test_a_scheduler_that_ends_in_mid_run(bucket, table, proxy, tmp_path, monkeypatch, ending, moment):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "10s")  # Also how long Dask reconnects.
    with Machines(tmp_path) as doomed:
        doomed.add_worker()
        doomed.client.close()

        def end_scheduler(request):
            if request.method == "PUT" and moment in request.path:
                doomed.scheduler.send_signal(ending)
                doomed.scheduler.wait()

        proxy.fault = end_scheduler
        fit = start("-m", "ssel_dask", "fit", table, *FLAGS, "--out", bucket.run, *doomed.flags, cwd=tmp_path)
        printed = fit.communicate()[1]
    assert fit.returncode == 1
    assert "Traceback" not in printed
    assert "The cluster went away. Run the same command again" in printed
    assert open_run(bucket.run).status()["state"] == "interrupted"
