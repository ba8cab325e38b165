"""Replacing a local file so that a power cut leaves the old one or the new one, with the old one's mode."""

import errno
import os
import shutil
import socket
import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from tenacity import retry, retry_if_exception, wait_exponential

PARTIAL = ".ssel-partial-"

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_ABANDONED_AFTER_SECONDS = 24 * 3600
_HELD_OPEN_SECONDS = 10
_SHARING_ERRORS = (5, 32)
"""ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION."""


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """The path of a partial file, which takes the target's place if the block ends well."""
    partial = target.with_name(f"{PARTIAL}{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:16]}")
    try:
        yield partial
        _replace(partial, target)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename in (None, str(partial)):
            error.filename = str(target)
        raise


def _is_held_open(error: BaseException) -> bool:
    """Windows refuses to change a file that a reader, a virus scanner or a spreadsheet has open."""
    return getattr(error, "winerror", None) in _SHARING_ERRORS


_once_closed = retry(
    retry=retry_if_exception(_is_held_open),
    wait=wait_exponential(multiplier=0.01, max=0.5),
    stop=lambda state: (state.seconds_since_start or 0) > _HELD_OPEN_SECONDS,
    reraise=True,
)


def _replace(partial: Path, target: Path) -> None:
    try:
        _once_closed(os.replace)(partial, target)
    except OSError as error:
        if _is_held_open(error):
            raise PermissionError(errno.EACCES, "Read-only, or open in another program. Close it") from error
        raise


@_once_closed
def remove(file: Path) -> None:
    file.unlink(missing_ok=True)


def is_abandoned(partial: Path) -> bool:
    """Whether its writer is gone. Of a writer on another machine, only a long silence tells."""
    host, _, rest = partial.name.removeprefix(PARTIAL).partition("-")
    if host == _HOST and not psutil.pid_exists(int(rest.partition("-")[0])):
        return True
    with suppress(FileNotFoundError):
        return time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    return False


def copy_permissions(source: Path, target: Path) -> None:
    """As far as there is a source, and the file system and this user's rights allow."""
    if sys.platform == "win32":
        return  # A file takes its folder's rights there, and a read-only one could not be removed.
    with suppress(OSError):
        shutil.copymode(source, target)
        owner = source.stat()
        os.chown(target, -1, owner.st_gid)
        os.chown(target, owner.st_uid, -1)


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network volumes offer only fsync.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """A new, renamed or removed name lasts only once its folder is synced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except (PermissionError, FileNotFoundError):  # Windows opens no folder, and NTFS journals the names.
        return
    try:
        sync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):  # Some mounts cannot.
            raise
    finally:
        os.close(descriptor)
