"""Opening a path or URL as a seekable stream of unpacked bytes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO
from zipfile import ZipFile

import fsspec
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from ssel_dask.errors import InputError
from ssel_dask.tables.formats import limits
from ssel_dask.urls import plain_cause, without_secrets

COPY_BYTES = 2**22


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
    except IsADirectoryError as error:
        raise InputError(f"{source} is a folder. Give the table's file.") from error
    except Exception as error:
        problem = f"{source} cannot be read: {plain_cause(error)}."
        if "://" in source:  # A traceback of the cause would quote the whole URL.
            raise InputError(f"{problem} Check the file, the store's address and your credentials.") from None
        raise InputError(f"{problem} Check the file, or export it again.") from error


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    source = shown(path)
    with ExitStack() as stack:
        with unreadable_as_input_error(source):
            filesystem, inner_path = fsspec.url_to_fs(path)
            stream = stack.enter_context(filesystem.open(inner_path, "rb"))
            size = filesystem.size(inner_path)
            limits.check_bytes(source, size or 0, None, limits.MAX_FILE_BYTES)
            compression = infer_compression(source)
            if compression or not isinstance(filesystem, LocalFileSystem):
                # Readers pass over the bytes more than once. A copy spares a second download or unpacking.
                unpacked = stack.enter_context(_unpacked(stream, compression, source))
                stream = stack.enter_context(SpooledTemporaryFile(COPY_BYTES))
                while block := unpacked.read(COPY_BYTES):
                    stream.write(block)
                    limits.check_bytes(source, stream.tell(), size, limits.MAX_FILE_BYTES)
                stream.seek(0)
            else:
                stream = stack.enter_context(open(inner_path, "rb"))
        yield stream


def _unpacked(stream: IO[bytes], compression: str | None, source: str) -> IO[bytes]:
    if compression != "zip":
        return compr[compression](stream, mode="rb")
    archive = ZipFile(stream)
    files = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")
    ]
    if len(files) != 1:
        raise InputError(f"{source} holds {len(files)} files, not one. Unpack it and give the table's file.")
    return archive.open(files[0])
