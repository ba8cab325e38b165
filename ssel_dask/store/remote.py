"""A run in an object store, through fsspec."""

import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec

from ssel_dask.errors import InputError
from ssel_dask.store.folders import STORE, Folder
from ssel_dask.urls import holds_secrets, plain_cause

_FIRST_CONTACT_SECONDS = 3
_OUTAGE_SECONDS = 300
_SILENT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 5

_S3 = ("s3", "s3a")
_S3_OBJECTIONS = (
    "AuthorizationHeaderMalformed",
    "InvalidArgument",
    "InvalidRequest",
    "InvalidToken",
    "KeyTooLongError",
    "MethodNotAllowed",
    "NotImplemented",
)
_URL = re.compile(r"(?P<bucket>(?P<protocol>[\w+.-]+)://[^/*\[\]]+)[^*\[\]]*")

_known_buckets: set[str] = set()
"""Silence from one of these is an outage. From any other, it is more likely a wrong address."""

T = TypeVar("T")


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
            raise self._not_an_object_store()
        try:
            self._fs, self._root = _filesystem(self.location, parts["protocol"])
        except Exception as error:
            raise InputError(
                f"{url} cannot be opened: {plain_cause(error)}. "
                "The 'cloud' extra adds s3://, and other stores need their own fsspec package."
            ) from None
        if known:
            _known_buckets.add(self._bucket)

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteFolder, (self.location,)  # A pickled file system carries its credentials.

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
        with tempfile.TemporaryDirectory(prefix="ssel-dask-") as folder:
            spool = Path(folder, Path(key).name)
            with spool.open("wb") as stream:
                yield stream
            self._put(self._fs.put_file, str(spool), self._path(key))

    def names(self, key: str = "") -> list[str]:
        with suppress(FileNotFoundError):
            listed = self._patiently(self._fs.ls, self._path(key), detail=False)
            paths = (path.rstrip("/") for path in listed)
            return [path.rpartition("/")[2] for path in paths if path != self._path(key)]
        return []

    def keys_under(self, key: str) -> list[str]:
        return [path.removeprefix(f"{self._root}/") for path in self._paths_from(key)]

    def remove(self, key: str) -> None:
        if paths := self._paths_from(key):
            with suppress(FileNotFoundError):
                self._patiently(self._fs.rm, paths)
            # S3 answers a bulk delete with success even where it refused. A single delete says why.
            for path in self._paths_from(key):
                with suppress(FileNotFoundError):
                    self._patiently(self._fs.rm_file, path)

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}".rstrip("/")

    def _paths_from(self, key: str) -> list[str]:
        """The object at ``key`` and those under it, from one listing."""
        parent, _, name = key.rpartition("/")
        with suppress(FileNotFoundError):
            found = self._patiently(self._fs.find, self._path(parent), prefix=name)
            return [path for path in found if f"{path}/".startswith(f"{self._path(key)}/")]
        return []

    def _put(self, request: Callable[..., object], *arguments: object) -> None:
        try:
            self._patiently(request, *arguments)
        except FileNotFoundError:
            raise self._not_an_object_store() from None

    def _patiently(self, request: Callable[..., T], *arguments: object, **options: object) -> T:
        """Outlast an outage. FileNotFoundError means that the store itself said so.

        No error keeps its cause, whose text may quote a signed request.
        """
        began, pause, warned = time.monotonic(), 0.1, False
        while True:
            try:
                answer = request(*arguments, **options)
            except MemoryError:
                raise
            except Exception as error:
                # A proxy whose server is away also answers 404, but without S3's code.
                if isinstance(error, FileNotFoundError) and _s3_code(error) in (None, "NoSuchKey"):
                    _known_buckets.add(self._bucket)
                    raise
                if refusal := self._refusal(error):
                    raise refusal from None
                waited, cause = time.monotonic() - began, plain_cause(error)
                if waited > (_OUTAGE_SECONDS if self._bucket in _known_buckets else _FIRST_CONTACT_SECONDS):
                    _known_buckets.discard(self._bucket)  # Cleaning up must not wait all over again.
                    raise ConnectionError(
                        f"{self.location} cannot be reached ({cause}). "
                        "Check the network and the store's address, such as AWS_ENDPOINT_URL"
                    ) from None
                if waited > _SILENT_SECONDS and not warned:
                    warned = True
                    logging.getLogger(__name__).warning(
                        "%s does not answer (%s). Trying for up to %d s.",
                        self._bucket,
                        cause,
                        _OUTAGE_SECONDS,
                    )
                time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
            else:
                _known_buckets.add(self._bucket)
                return answer

    def _refusal(self, error: Exception) -> Exception | None:
        """The error to report, if asking again cannot help."""
        if _s3_code(error) in ("NoSuchBucket", "InvalidBucketName") or _is(error, "ParamValidationError"):
            return InputError(f"The bucket {self._bucket} does not exist. Check its name, or create it.")
        if _s3_code(error) in _S3_OBJECTIONS:
            return OSError(f"{self.location} rejects a request ({plain_cause(error)})")
        if isinstance(error, NotImplementedError | IsADirectoryError | NotADirectoryError):
            return self._not_an_object_store()
        # Credentials that worked before come from a service, which can have an outage of its own.
        unsigned = _is(error, "NoCredentialsError", "PartialCredentialsError", "ProfileNotFound")
        if isinstance(error, PermissionError) or (unsigned and self._bucket not in _known_buckets):
            return PermissionError(
                f"{self.location} refuses access ({plain_cause(error)}). Set credentials that may list, "
                "read, write and delete there, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return None

    def _not_an_object_store(self) -> InputError:
        return InputError(
            f"{self.location} is not in an object store's bucket. "
            "Give a folder, or a URL such as s3://bucket/run."
        )


def _filesystem(url: str, protocol: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if protocol not in _S3:
        return fsspec.url_to_fs(url, use_listings_cache=False)
    # The retries of s3fs and botocore multiply, and would keep a wrong address waiting for minutes.
    configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    filesystem, root = fsspec.url_to_fs(
        url,
        use_listings_cache=False,
        max_concurrency=1,  # With more, every read first asks for the object's size.
        config_kwargs={"retries": {"total_max_attempts": 1}, **configured},
    )
    filesystem.retries = 1
    return filesystem, root


def _s3_code(error: Exception) -> str | None:
    response = getattr(error.__cause__, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None


def _is(error: Exception, *botocore_classes: str) -> bool:
    """By name, since botocore is optional."""
    return type(error).__name__ in botocore_classes
