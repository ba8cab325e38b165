"""One S3 server and one cluster serve every test here. All of it is on loopback."""

import logging
import os
import signal
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from ssel_dask import chain_pipeline
from ssel_dask.cli import main
from tests.cloud.case import KEY_ID, OPTIONS, RESPONSES, SECRET, TABLE, TOKEN, leaks
from tests.cloud.machines import Machines
from tests.cloud.proxy import Proxy
from tests.support import products


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts a scheduler, a gateway or a worker belongs to the slow tier."""
    for item in items:
        if {"machines", "gateway"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="package")
def s3_port():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture(scope="package", autouse=True)
def endpoint(s3_port):
    """Whatever account the developer's shell is signed in to, only the local server can be reached."""
    with Proxy(s3_port) as proxy, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "DASK_GATEWAY"))]:
            patch.delenv(name)
        patch.setattr("fsspec.config.conf", {})
        for name, value in {
            "AWS_ENDPOINT_URL": proxy.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "FSSPEC_CONFIG_DIR": os.devnull,
            "no_proxy": "127.0.0.1",
            # A loaded machine can take longer to connect than a user should have to wait.
            "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "60s",
        }.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        yield proxy
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def proxy(endpoint):
    endpoint.reset()
    yield endpoint
    endpoint.reset()


@pytest.fixture(scope="package")
def s3(endpoint, s3_port):
    """Straight to the server, past the proxy."""
    return boto3.Session().client("s3", endpoint_url=f"http://127.0.0.1:{s3_port}")


class Bucket:
    def __init__(self, s3):
        self._s3, self.name = s3, uuid.uuid4().hex
        self.url, self.run = f"s3://{self.name}", f"s3://{self.name}/run"
        s3.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self._s3.put_object(Bucket=self.name, Key=key, Body=data)
        return f"{self.url}/{key}"

    def get(self, key):
        return self._s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        return [found["Key"] for found in self._s3.list_objects_v2(Bucket=self.name).get("Contents", [])]

    def products(self):
        tables = [key for key in self.keys() if key.startswith("run/") and key.endswith(".csv")]
        return {key.removeprefix("run/"): self.get(key) for key in tables}


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture(scope="package")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "survey.csv"
    TABLE.to_csv(path, index=False)
    return path


@pytest.fixture(scope="package")
def local_run(table, threads, tmp_path_factory):
    return chain_pipeline(table, RESPONSES, tmp_path_factory.mktemp("local"), client=threads, **OPTIONS)


@pytest.fixture(scope="package")
def expected(local_run):
    """The bytes of each product of an undisturbed fit in a local folder."""
    tables = products(local_run.location)
    assert len(tables) > 10
    return tables


@pytest.fixture(scope="package")
def machines(endpoint, tmp_path_factory):
    with Machines(tmp_path_factory.mktemp("machines")) as machines:
        machines.worker = machines.add_worker()
        yield machines
        assert not leaks(machines.logs())


@pytest.fixture
def command(capfd):
    """Runs ssel-dask in this process, and returns what it printed. That never holds a credential."""

    def run(*arguments, status=0):
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        signal.signal(signal.SIGTERM, handler)
        printed = "".join(capfd.readouterr())
        assert (ended.value.code or 0) == status, printed
        assert not leaks(printed)
        assert "--debug" in arguments or "Traceback" not in printed
        return printed

    return run
