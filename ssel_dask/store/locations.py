"""From a path or a URL to the folder that it names."""

import os

from ssel_dask.errors import InputError
from ssel_dask.store.folders import Folder, LocalFolder
from ssel_dask.store.remote import RemoteFolder
from ssel_dask.urls import local_path


def folder_at(location: str | os.PathLike[str], known: bool = False) -> Folder:
    """A local path or an fsspec URL. A store that is ``known`` to exist is waited for if it is silent."""
    text = os.fspath(location)
    if not text.removeprefix("file://"):
        raise InputError("The run's location is empty. Give a folder or a URL such as s3://bucket/run.")
    path = local_path(text)
    return LocalFolder(path) if path else RemoteFolder(text, known)
