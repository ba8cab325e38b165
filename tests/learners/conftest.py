import pytest
import scipy.linalg  # noqa: F401  (Its BLAS must be loaded to be limited.)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As on a worker."""
    with threadpool_limits(1):
        yield
