"""Opening a path or URL as a seekable stream of unpacked bytes."""

import os
import re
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
from ssel_dask.tables.formats import sizes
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
        raise InputError(
            f"{source} is a folder with no Parquet parts. Give the table's file, or a glob."
        ) from error
    except Exception as error:
        problem = f"{source} cannot be read: {plain_cause(error)}."
        if "://" in source:  # A traceback of the cause would quote the whole URL.
            raise InputError(
                f"{problem} Check the file, its address, your credentials, and if a signature expired."
            ) from None
        raise InputError(f"{problem} Check the file, or export it again.") from error


def _is_download(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def is_glob(path: str) -> bool:
    """A file's own name may hold brackets, and a URL's signature starts with a question mark."""
    if "://" in path:
        return "*" in path.partition("?")[0] and not _is_download(path)
    return bool(re.search(r"[*?\[]", path)) and not os.path.exists(os.path.expanduser(path))


def files_in(path: str) -> dict[str, str]:
    """The files that a file, folder or glob stands for, each with its path below the folder.

    Numbers in names sort as numbers. Empty for a file that is to be downloaded whole.
    """
    if _is_download(path) or "::" in path:
        return {}
    filesystem, inner = fsspec.url_to_fs(path, skip_instance_cache=True)
    if is_glob(path):
        root = re.split(r"[*?\[]", inner)[0].rpartition("/")[0]
        found = [
            name
            for name, about in filesystem.glob(inner, detail=True).items()
            if about["type"] != "directory"
        ]
        if not found:
            raise FileNotFoundError(path)
    elif not filesystem.isfile(inner):
        root, found = inner.rstrip("/"), filesystem.find(inner)
    else:
        if isinstance(filesystem, LocalFileSystem):
            return {inner: ""}
        return {path: ""} if inner.endswith((".parquet", ".pq")) else {}
    found.sort(
        key=lambda name: [int(each) if each.isdecimal() else each for each in re.split(r"(\d+)", name)]
    )
    below = {name: name.removeprefix(root).lstrip("/") for name in found}
    # What stands before the file system's own path may hold a host and credentials.
    start = "" if isinstance(filesystem, LocalFileSystem) else path[: path.rindex(root.lstrip("/"))]
    # Spark and Dask leave files such as _SUCCESS and .crc beside the parts.
    return {
        start + (name.lstrip("/") if start else name): rest
        for name, rest in below.items()
        if not re.search(r"(^|/)[._][^=]*(/|$)", rest)
    }


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    source = shown(path)
    with ExitStack() as stack:
        with unreadable_as_input_error(source):
            local_path = _local_path(path, stack)
            stream: IO[bytes] = stack.enter_context(open(local_path, "rb"))
            size = os.path.getsize(local_path)
            sizes.check_bytes(source, size, None, sizes.MAX_FILE_BYTES)
            if compression := infer_compression(source):
                # Readers seek, which in a compressed file means unpacking it again.
                unpacked = stack.enter_context(_unpacked(stream, compression, source))
                stream = stack.enter_context(SpooledTemporaryFile(COPY_BYTES))
                while block := unpacked.read(COPY_BYTES):
                    stream.write(block)
                    sizes.check_bytes(source, stream.tell(), size, sizes.MAX_FILE_BYTES)
                stream.seek(0)
        yield stream


def _local_path(path: str, stack: ExitStack) -> str:
    """One plain download needs no ranges, no size and no HEAD, which a signature may forbid."""
    # A cached file system would keep credentials that have since been corrected.
    filesystem, inner_path = fsspec.url_to_fs(path, skip_instance_cache=True, **_http_options(path))
    if isinstance(filesystem, LocalFileSystem):
        return inner_path

    def check(size: int | None, value: int, **_: Any) -> None:
        sizes.check_bytes(shown(path), max(size or 0, value), None, sizes.MAX_FILE_BYTES)

    copy = os.path.join(stack.enter_context(TemporaryDirectory()), "table")
    filesystem.get_file(inner_path, copy, callback=Callback(hooks={"size": check}))
    return copy


def _http_options(path: str) -> dict[str, Any]:
    if not _is_download(path):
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
