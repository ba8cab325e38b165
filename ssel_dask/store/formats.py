"""The store formats that this release reads."""

from ssel_dask.store.format_1 import Format1
from ssel_dask.store.reader import Reader

FORMAT = 2
READERS = {1: Format1(), FORMAT: Reader()}
