"""A run in an object store, through fsspec."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from ssel_dask.errors import InputError
from ssel_dask.store.folders import STORE, TEMPORARY, Folder
from ssel_dask.store.refusals import is_absence, not_an_object_store, refusal
from ssel_dask.urls import holds_secrets, plain_cause

_FIRST_CONTACT_SECONDS = 3
_OUTAGE_SECONDS = 300
_SILENT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 5
_MOST_LEFTOVER_FOLDERS = 30
"""More than a deleted run leaves in one place, so a listing with more is believed unchecked."""

_S3 = ("s3://", "s3a://")
_SETTINGS = ("AWS_", "AZURE_", "FSSPEC_", "GCSFS_", "GOOGLE_", "STORAGE_")
"""The environment variables that the stores' clients read, by their start."""
_URL = re.compile(r"(?P<bucket>(?P<protocol>[\w+.-]+)://[^/*\[\]]+)[^*\[\]]*")

_known_buckets: set[str] = set()
"""Silence from one of these is an outage. From any other, it is more likely a wrong address."""

T = TypeVar("T")


class _Outage(Exception):
    """A failure that may pass. Its text is safe to show."""


class RemoteFolder(Folder):
    """Credentials come from each process's own environment, and are never part of the location."""

    def __init__(self, url: str, known: bool = False) -> None:
        if holds_secrets(url):
            raise InputError(
                "A store's URL cannot hold credentials or a query. "
                "Put credentials in the environment, such as AWS_ACCESS_KEY_ID, on every machine."
            )
        # A chained URL would put a cache between a reader and what other machines write.
        if "::" in url or not (parts := _URL.fullmatch(url)):
            raise InputError(f"{url} cannot be used. Give a URL such as s3://bucket/run, without :: * [ ].")
        self.location, self._bucket = url.rstrip("/"), parts["bucket"]
        if parts["protocol"] in ("http", "https"):
            raise not_an_object_store(self.location)
        try:
            self._root = self._fs._strip_protocol(self.location)
        except Exception as error:
            raise InputError(
                f"{url} cannot be opened: {plain_cause(error)}. "
                "The 'cloud' extra adds s3://, and other stores need their own fsspec package."
            ) from None
        if known:
            _known_buckets.add(self._bucket)

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteFolder, (self.location,)  # A pickled file system carries its credentials.

    @property
    def _fs(self) -> fsspec.AbstractFileSystem:
        """A client reads its credentials once, so other settings get another client."""
        variables = sorted((name, os.environ[name]) for name in os.environ if name.startswith(_SETTINGS))
        return _connect(self._bucket, repr((os.getpid(), variables, fsspec.config.conf)))

    def create(self) -> None:
        """There is nothing to make, and a bucket is never made. This only fails early if it is missing."""
        self.read(STORE)

    def read(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._patiently(self._fs.cat_file, self._path(key))
        return None

    def write(self, key: str, data: bytes) -> None:
        self._put(self._fs.pipe_file, self._path(key), data)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        # From a file, since an upload may have to be repeated, and an interrupted stream commits its start.
        with tempfile.TemporaryDirectory(prefix=TEMPORARY) as folder:
            spool = Path(folder, Path(key).name)
            with spool.open("wb") as stream:
                yield stream
            self._put(self._fs.put_file, str(spool), self._path(key))

    def size(self, key: str) -> int:
        # From a listing: the answer to a HEAD request cannot tell a missing object from a missing server.
        listed = self._list(self._path(key.rpartition("/")[0]))
        return sum(entry["size"] or 0 for entry in listed if entry["name"] == self._path(key))

    def reading(self, key: str) -> IO[bytes]:
        return self._patiently(self._fs.open, self._path(key), "rb", block_size=2**20)

    def copy(self, source: str, target: str) -> None:
        self._patiently(self._fs.cp_file, self._path(source), self._path(target))

    def names(self, key: str = "") -> list[str]:
        listed = self._list(self._path(key))
        if sum(entry["type"] == "directory" for entry in listed) <= _MOST_LEFTOVER_FOLDERS:
            listed = list(filter(self._holds_data, listed))
        return [entry["name"].rstrip("/").rpartition("/")[2] for entry in listed]

    def keys_under(self, key: str) -> list[str]:
        paths = self._paths_under(key)
        return [path.removeprefix(f"{self._root}/") for path in paths if not path.endswith("/")]

    def remove(self, key: str) -> None:
        if not (paths := self._paths_under(key)):
            paths = [self._path(key)]
        elif len(paths) > 1:
            # Only a short cut. Some servers refuse a bulk delete, and S3 answers one with success even where
            # it kept an object. A single delete works everywhere, or says why not.
            with suppress(Exception):
                self._fs.rm(paths)
            paths = self._paths_under(key)
        for path in paths:
            with suppress(FileNotFoundError):
                self._patiently(self._fs.rm_file, path)

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}".rstrip("/")

    def _list(self, path: str) -> list[dict[str, Any]]:
        with suppress(FileNotFoundError):
            listed = self._patiently(self._fs.ls, path, detail=True)
            return [entry for entry in listed if entry["name"].rstrip("/") != path]
        return []

    def _holds_data(self, entry: dict[str, Any]) -> bool:
        """Some stores, such as SeaweedFS, list a folder for a while after its last object has gone."""
        if entry["type"] != "directory":
            return True
        inside = sorted(self._list(entry["name"].rstrip("/")), key=lambda entry: entry["type"] == "directory")
        return any(map(self._holds_data, inside))

    def _paths_under(self, key: str) -> list[str]:
        """From one listing, whose prefix ends in a slash: S3's directory buckets take no other."""
        parent, _, name = key.rpartition("/")
        with suppress(FileNotFoundError):
            found = self._patiently(self._fs.find, self._path(parent), prefix=f"{name}/")
            return [path for path in found if path.startswith(f"{self._path(key)}/")]
        return []

    def _put(self, request: Callable[..., object], *arguments: object) -> None:
        try:
            self._patiently(request, *arguments)
        except FileNotFoundError:
            raise InputError(
                f"The bucket {self._bucket} does not exist, or is not an object store's. "
                "Check its name, or create it."
            ) from None

    def _patiently(self, request: Callable[..., T], *arguments: object, **options: object) -> T:
        """Outlast an outage. FileNotFoundError means that the store itself said so."""
        warned = False

        def warn(state: RetryCallState) -> None:
            nonlocal warned
            if (
                state.outcome
                and not warned
                and (warned := (state.seconds_since_start or 0) > _SILENT_SECONDS)
            ):
                logging.getLogger(__name__).warning(
                    "%s does not answer (%s). Trying for up to %d s.",
                    self._bucket,
                    state.outcome.exception(),
                    _OUTAGE_SECONDS,
                )

        retrying = Retrying(
            retry=retry_if_exception_type(_Outage),
            wait=wait_exponential(multiplier=0.2, max=_LONGEST_PAUSE_SECONDS),
            stop=stop_after_delay(
                _OUTAGE_SECONDS if self._bucket in _known_buckets else _FIRST_CONTACT_SECONDS
            ),
            before_sleep=warn,
            reraise=True,
        )
        try:
            return retrying(self._attempt, request, *arguments, **options)
        except _Outage as outage:
            _known_buckets.discard(self._bucket)  # Cleaning up must not wait all over again.
            raise ConnectionError(
                f"{self.location} cannot be reached ({outage}). "
                "Check the network and the store's address, such as AWS_ENDPOINT_URL"
            ) from None

    def _attempt(self, request: Callable[..., T], *arguments: object, **options: object) -> T:
        """No error keeps its cause, whose text may quote a signed request."""
        try:
            answer = request(*arguments, **options)
        except MemoryError:
            raise
        except Exception as error:
            if is_absence(error):
                _known_buckets.add(self._bucket)
                raise
            if refused := refusal(error, self.location, self._bucket, self._bucket in _known_buckets):
                _connect.cache_clear()  # The user may now correct a file of credentials, and try again.
                raise refused from None
            raise _Outage(plain_cause(error)) from None
        _known_buckets.add(self._bucket)
        return answer


@lru_cache(maxsize=8)
def _connect(bucket: str, settings: str) -> fsspec.AbstractFileSystem:
    """In place of fsspec's own cache of clients, which is blind to ``settings``."""
    options = {"use_listings_cache": False, "skip_instance_cache": True}
    if not bucket.startswith(_S3):
        return fsspec.url_to_fs(bucket, **options)[0]
    # Only one layer retries. With those of s3fs and botocore, a wrong address would wait for minutes.
    configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    filesystem, _ = fsspec.url_to_fs(
        bucket,
        **options,
        max_concurrency=1,  # With more, every read first asks for the object's size.
        config_kwargs={"retries": {"total_max_attempts": 1}, **configured},
    )
    filesystem.retries = 1
    return filesystem
