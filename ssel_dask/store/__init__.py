"""A run on disk or in an object store. The only code that knows about Zarr."""

from ssel_dask.store.folders import Folder, MemoryFolder
from ssel_dask.store.locations import folder_at
from ssel_dask.store.run_store import Store

__all__ = ["Folder", "MemoryFolder", "Store", "folder_at"]
