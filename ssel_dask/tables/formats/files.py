"""Opening a path or URL as a seekable stream of unpacked bytes."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO, Any
from zipfile import ZipFile

import fsspec
from fsspec.callbacks import Callback
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from ssel_dask.errors import InputError
from ssel_dask.tables.formats import limits
from ssel_dask.urls import plain_cause, without_secrets

COPY_BYTES = 2**22
SILENT_SECONDS = 120


def shown(path: str) -> str:
    """The path without a URL's password or signature, which must not reach messages or the store."""
    return without_secrets(path) if "://" in path else path


@contextmanager
def unreadable_as_input_error(source: str) -> Iterator[None]:
    """Each storage, compression and format library has exceptions of its own for a bad file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"{source} is not in a known format. If it is text, save it as UTF-8.") from error
    except IsADirectoryError as error:
        raise InputError(f"{source} is a folder. Give the table's file.") from error
    except Exception as error:
        problem = f"{source} cannot be read: {plain_cause(error)}."
        if "://" in source:  # A traceback of the cause would quote the whole URL.
            raise InputError(
                f"{problem} Check the file, its address, your credentials, and if a signature expired."
            ) from None
        raise InputError(f"{problem} Check the file, or export it again.") from error


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    source = shown(path)
    with ExitStack() as stack:
        with unreadable_as_input_error(source):
            local_path = _local_path(path, stack)
            stream: IO[bytes] = stack.enter_context(open(local_path, "rb"))
            size = os.path.getsize(local_path)
            limits.check_bytes(source, size, None, limits.MAX_FILE_BYTES)
            if compression := infer_compression(source):
                # Readers seek, which in a compressed file means unpacking it again.
                unpacked = stack.enter_context(_unpacked(stream, compression, source))
                stream = stack.enter_context(SpooledTemporaryFile(COPY_BYTES))
                while block := unpacked.read(COPY_BYTES):
                    stream.write(block)
                    limits.check_bytes(source, stream.tell(), size, limits.MAX_FILE_BYTES)
                stream.seek(0)
        yield stream


def _local_path(path: str, stack: ExitStack) -> str:
    """One plain download needs no ranges, no size and no HEAD, which a signature may forbid."""
    # A cached file system would keep credentials that have since been corrected.
    filesystem, inner_path = fsspec.url_to_fs(path, skip_instance_cache=True, **_http_options(path))
    if isinstance(filesystem, LocalFileSystem):
        return inner_path

    def check(size: int | None, value: int, **_: Any) -> None:
        limits.check_bytes(shown(path), max(size or 0, value), None, limits.MAX_FILE_BYTES)

    copy = os.path.join(stack.enter_context(TemporaryDirectory()), "table")
    filesystem.get_file(inner_path, copy, callback=Callback(hooks={"size": check}))
    return copy


def _http_options(path: str) -> dict[str, Any]:
    if not path.startswith(("http://", "https://")):
        return {}
    from aiohttp import ClientTimeout  # Most runs never pay for this import.

    # By default a download is cut off after five minutes, and a URL is quoted anew, which voids a signature.
    timeout = ClientTimeout(total=None, sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)
    return {"client_kwargs": {"timeout": timeout}, "encoded": "%" in path and " " not in path}


def _unpacked(stream: IO[bytes], compression: str, source: str) -> IO[bytes]:
    if compression != "zip":
        return compr[compression](stream, mode="rb")
    archive = ZipFile(stream)
    files = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")
    ]
    if len(files) != 1:
        raise InputError(f"{source} holds {len(files)} files, not one. Unpack it and give the table's file.")
    return archive.open(files[0])
