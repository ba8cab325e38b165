"""A real Dask Gateway on loopback, with the configuration that deploy/ gives to its Helm chart."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import cloudpickle
import dask
import pytest
import yaml
from dask_gateway import Gateway
from distributed import Client
from traitlets.config import Config

from tests.cloud.case import FLAGS, leaks
from tests.cloud.machines import QUIET, kill_with_children, reserved_port
from tests.support import ROOT, wait_until

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

PASSWORD = "gateway-hush"
SIMPLE = "dask_gateway_server.auth.SimpleAuthenticator"
DEPLOYED = yaml.safe_load((ROOT / "deploy/gateway/values.yaml").read_text())["gateway"]["extraConfig"]

# Never LocalBackend: run as root, it changes the owner of /.
CONFIGURATION = """
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:{inner_port}"
c.Proxy.address = "127.0.0.1:{port}"
c.DaskGateway.authenticator_class = {simple!r}
c.SimpleAuthenticator.password = {password!r}
c.UnsafeLocalBackend.clusters_directory = {folder!r}
c.UnsafeLocalBackend.inherited_environment = {inherited!r}
c.UnsafeLocalBackend.cluster_start_timeout = c.UnsafeLocalBackend.worker_start_timeout = 300
{deployed}
c.ClusterConfig.scheduler_cmd += ["--no-dashboard"]
c.ClusterConfig.worker_cmd += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
"""


@pytest.fixture(scope="module")
def gateway(endpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with reserved_port() as outer, reserved_port() as inner:
        port, inner_port = outer.getsockname()[1], inner.getsockname()[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | QUIET | {"PATH": path, "PYTHONPATH": str(ROOT)}
    (folder / "config.py").write_text(
        CONFIGURATION.format(
            port=port,
            inner_port=inner_port,
            simple=SIMPLE,
            password=PASSWORD,
            folder=str(folder),
            inherited=list(environment),
            deployed=DEPLOYED["ssel-dask"],
        )
    )
    with (folder / "log").open("w") as log:
        arguments = [sys.executable, "-m", "dask_gateway_server", "--config", "config.py"]
        server = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        with (
            dask.config.set({"gateway.auth.kwargs": {"username": "analyst", "password": PASSWORD}}),
            Gateway(f"http://127.0.0.1:{port}") as gateway,
        ):

            def ready():
                assert server.poll() is None, (folder / "log").read_text()
                with suppress(OSError, ValueError):
                    return gateway.get_versions()
                return None

            wait_until(ready)
            yield gateway
        gateway.close = lambda: None  # Being collected closes it again, which fails.
    finally:
        kill_with_children(server)


@pytest.fixture
def fit(command, table, bucket):
    return lambda *flags, status=0: command("fit", table, *FLAGS, "--out", bucket.run, *flags, status=status)


def test_a_new_cluster_is_stopped_afterwards(fit, gateway, bucket, expected):
    fit("--gateway", gateway.address, "--workers=1", "--gateway-option", "worker_memory=3")
    assert bucket.products() == expected
    assert gateway.list_clusters() == []
    ended = gateway.list_clusters(status=["stopping", "stopped"])
    assert {"worker_memory": 3} in [report.options for report in ended]


def test_a_detached_fit_stops_its_new_cluster_and_is_sent_no_credentials(
    fit, command, gateway, bucket, expected, monkeypatch
):
    sent, submit = [], Client.submit

    def recording(client, *task, **options):
        sent.append(cloudpickle.dumps(task))
        return submit(client, *task, **options)

    monkeypatch.setattr(Client, "submit", recording)
    fit("--gateway", gateway.address, "--workers=1", "--detach")
    assert "finished" in command("status", bucket.run, "--wait")
    assert bucket.products() == expected
    assert bucket.run in str(sent)
    assert not leaks([sent, bucket.get("run/store.zarr/scratch/journal")])
    wait_until(lambda: not gateway.list_clusters())


def test_an_adaptive_cluster_starts_empty_and_is_left_running(fit, gateway, bucket, expected):
    name = gateway.submit()
    try:
        wait_until(lambda: gateway.list_clusters(status="running"))
        gateway.adapt_cluster(name, minimum=0, maximum=1)
        with dask.config.set({"gateway.address": gateway.address}):
            assert "no workers yet" in fit("--gateway-cluster", name)
        assert [report.name for report in gateway.list_clusters(status="running")] == [name]
    finally:
        gateway.stop_cluster(name)
    assert bucket.products() == expected


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--gateway-option", "memory=hush"], "no option 'memory'. It offers worker_memory"),
        (["--gateway-option", "worker_memory=hush"], "must be a float"),
        (["--gateway-option", "worker_memory=999"], "must be <= 64"),
        (["--gateway-option", "hush"], "NAME=VALUE"),
        (["--gateway-cluster", "gone"], "runs no cluster 'gone'"),
        (["--gateway-cluster", "any", "--gateway-option", "worker_memory=3"], "for a new cluster"),
        (["--gateway", "http://me:hush@{host}"], "cannot hold credentials"),
        (["--gateway", "{host}"], "Give the Gateway's URL"),
    ],
)
def test_bad_options_start_nothing(fit, gateway, bucket, flags, remedy):
    flags = [flag.format(host=gateway.address.removeprefix("http://")) for flag in flags]
    assert remedy in fit("--gateway", gateway.address, *flags, status=2)
    assert gateway.list_clusters() == bucket.keys() == []


def test_a_wrong_password(fit, gateway):
    with dask.config.set({"gateway.auth.kwargs.password": "wrong-hush"}):
        printed = fit("--gateway", gateway.address, status=1)
    assert "401" in printed
    assert "gateway.auth" in printed


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_gateway_leaves_nothing(fit, tmp_path, monkeypatch, silent):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    with reserved_port() as port:
        if silent:
            port.listen()
        address = f"http://127.0.0.1:{port.getsockname()[1]}"
        printed = fit("--gateway", address, "--out", tmp_path / "run", status=1)
    assert f"The Gateway at {address} gave no cluster" in printed
    assert list(tmp_path.iterdir()) == []


def test_the_deployed_gateway_does_not_start_without_a_password():
    configuration = Config({"DaskGateway": {"authenticator_class": SIMPLE}})
    with pytest.raises(SystemExit, match="password"):
        exec(DEPLOYED["ssel-dask"], {"c": configuration})
