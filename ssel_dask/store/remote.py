"""A run in an object store, through fsspec."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeVar
from urllib.parse import urlsplit

import fsspec

from ssel_dask.errors import InputError
from ssel_dask.store.folders import Folder

_PATIENCE_SECONDS = 300
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, MemoryError)

T = TypeVar("T")


class RemoteFolder(Folder):
    """Credentials come from each process's own environment, and are never part of the location."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.password is not None or any(character in url for character in "?*[]"):
            raise InputError(
                "A run's URL cannot hold credentials, a query or any of * [ ]. "
                "Put credentials in the environment, such as AWS_ACCESS_KEY_ID, on every machine."
            )
        self.location = url.rstrip("/")
        try:
            self.fs, self.root = fsspec.url_to_fs(self.location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"{url} cannot be opened: {error}. The 'cloud' extra adds S3.") from error
        self._has_answered = False

    def _patiently(self, request: Callable[[], T]) -> T:
        """Outlast an outage. A store that has never answered is more likely a wrong address: fail at once."""
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.5
        while True:
            try:
                answer = request()
            except _FINAL:
                self._has_answered = True
                raise
            except Exception as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise OSError(f"{self.location} cannot be reached: {error}") from error
                time.sleep(pause := min(2 * pause, 10))
            else:
                self._has_answered = True
                return answer

    def _path(self, key: str) -> str:
        return f"{self.root}/{key}".rstrip("/")

    def read(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._patiently(lambda: self.fs.cat_file(self._path(key)))
        return None

    def write(self, key: str, data: bytes) -> None:
        self._patiently(lambda: self.fs.pipe_file(self._path(key), data))

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        # Spooled first, so that an upload can be repeated.
        with tempfile.TemporaryFile() as spool:
            yield spool

            def upload() -> None:
                spool.seek(0)
                with self.fs.open(self._path(key), "wb") as stream:
                    shutil.copyfileobj(spool, stream)

            self._patiently(upload)

    def names(self, key: str = "") -> list[str]:
        with suppress(FileNotFoundError):
            listed = self._patiently(lambda: self.fs.ls(self._path(key), detail=False))
            paths = (path.rstrip("/") for path in listed)
            return [path.rpartition("/")[2] for path in paths if path != self._path(key)]
        return []

    def keys_under(self, key: str) -> list[str]:
        return [
            path.removeprefix(f"{self.root}/")
            for path in self._patiently(lambda: self.fs.find(self._path(key)))
        ]

    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._patiently(lambda: self.fs.rm(self._path(key), recursive=True))
