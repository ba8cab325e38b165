import pytest
from hypothesis import settings

from ssel_dask.execution.embedded import embedded_client

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def client():
    """Two real worker processes."""
    with embedded_client(workers=2, processes=True, dashboard=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture(scope="session")
def threads():
    """A worker in this process, so that a test can see or disturb what tasks do."""
    with embedded_client(workers=2, processes=False, dashboard=False) as client:
        yield client
