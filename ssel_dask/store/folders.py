"""Where a run's bytes live. Every write is whole or absent, and every write goes through here."""

import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO

from ssel_dask.errors import InputError
from ssel_dask.store import disk
from ssel_dask.store.disk import PARTIAL

STORE = "store.zarr"
HEADER = f"{STORE}/zarr.json"
SCRATCH = f"{STORE}/scratch"
CLAIMS = f"{SCRATCH}/claims"
TEMPORARY = "ssel-dask-"
"""Starts the name of each temporary folder."""

_EXPENDABLE = (CLAIMS, f"{SCRATCH}/fits")
"""Not worth a sync: a claim ends with its process, and a saved fit that is torn is made again."""


class Folder(ABC):
    """Named byte strings. A key is a relative path with forward slashes."""

    location: str
    """A path or URL without credentials, from which a worker opens the same folder."""

    @abstractmethod
    def read(self, key: str) -> bytes | None: ...

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """A stream whose content appears under ``key`` only if the block ends well."""

    @abstractmethod
    def names(self, key: str = "") -> list[str]:
        """What lies directly under ``key``."""

    @abstractmethod
    def keys_under(self, key: str) -> list[str]:
        """Every object under ``key``, at any depth."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """Remove ``key`` and everything under it, if it exists."""

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as stream:
            stream.write(data)

    def size(self, key: str) -> int:
        """0 if there is no such object."""
        return len(self.read(key) or b"")

    def reading(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """A seekable stream, for a part of an object that may be large."""
        return BytesIO(self.read(key) or b"")

    def copy(self, source: str, target: str) -> None:
        with self.reading(source) as original, self.writing(target) as stream:
            shutil.copyfileobj(original, stream)

    def copy_permissions(self, source: str, target: str) -> None:  # noqa: B027
        """Let the same people read ``target`` as ``source``, where objects have permissions of their own."""

    def create(self) -> None:  # noqa: B027
        """Make the folder exist. Writes never do, so a late task cannot bring a deleted run back."""

    def tidy(self) -> None:  # noqa: B027
        """Remove the store's empty folders, and what interrupted writes left."""


class LocalFolder(Folder):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.location = str(self.path)
        self._created: list[Path] = []
        self._temporary = self.location.startswith(str(Path(tempfile.gettempdir()).resolve() / TEMPORARY))

    def read(self, key: str) -> bytes | None:
        try:
            return (self.path / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with self._changing(key) as target, disk.replacing(target) as partial, partial.open("wb") as stream:
            disk.copy_permissions(target, partial)
            yield stream
            if self._must_last(key):
                stream.flush()
                disk.sync(stream.fileno())

    def size(self, key: str) -> int:
        return (self.path / key).stat().st_size if (self.path / key).is_file() else 0

    def reading(self, key: str) -> IO[bytes]:
        return (self.path / key).open("rb")

    def copy(self, source: str, target: str) -> None:
        """A hard link takes no time and no space. Objects are only ever replaced, so they can share bytes."""
        self.remove(target)
        with self._changing(target) as link:
            try:
                os.link(self.path / source, link)
            except OSError:
                super().copy(source, target)
                self.copy_permissions(source, target)

    def copy_permissions(self, source: str, target: str) -> None:
        disk.copy_permissions(self.path / source, self.path / target)

    def names(self, key: str = "") -> list[str]:
        try:
            return [name for name in os.listdir(self.path / key) if not name.startswith(PARTIAL)]
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            file = next(path for path in (self.path / key, *(self.path / key).parents) if path.exists())
            raise InputError(f"{file} is a file, and a folder is needed there.") from None

    def keys_under(self, key: str) -> list[str]:
        return [
            file.relative_to(self.path).as_posix()
            for file in (self.path / key).rglob("*")
            if file.is_file() and not file.name.startswith(PARTIAL)
        ]

    def remove(self, key: str) -> None:
        if os.path.lexists(self.path / key):
            with self._changing(key) as target:
                if target.is_dir() and not target.is_symlink():
                    shutil.rmtree(target, ignore_errors=True)
                else:
                    disk.remove(target)

    def create(self) -> None:
        missing = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self._created += missing
        self.path.mkdir(parents=True, exist_ok=True)
        if not self._temporary:
            for folder in missing:
                disk.sync_folder(folder.parent)

    def tidy(self) -> None:
        # Only the claim's holder writes in the store. Anyone may be writing beside it, or making a claim.
        for partial in [*self.path.glob(f"{PARTIAL}*"), *(self.path / STORE).rglob(f"{PARTIAL}*")]:
            if partial.parent not in (self.path, self.path / CLAIMS) or disk.is_abandoned(partial):
                partial.unlink(missing_ok=True)
        inside = [folder for folder, _, _ in os.walk(self.path / STORE, topdown=False)]
        for folder in [*inside, *map(str, self._created)]:
            with suppress(OSError):
                os.rmdir(folder)

    def _must_last(self, key: str) -> bool:
        return not self._temporary and not key.startswith(_EXPENDABLE)

    @contextmanager
    def _changing(self, key: str) -> Iterator[Path]:
        """The path of ``key``, in a folder that exists. Once the block ends, a power cut cannot undo it."""
        target = self.path / key
        missing = [self.path / name for name in Path(key).parents[:-1] if not (self.path / name).is_dir()]
        for folder in reversed(missing):
            folder.mkdir(exist_ok=True)
        yield target
        if self._must_last(key):
            for changed in (target, *missing):
                disk.sync_folder(changed.parent)


class MemoryFolder(Folder):
    """A store kept as bytes, so that an estimator can be pickled."""

    location = "the fitted estimator"

    def __init__(self, content: dict[str, bytes]) -> None:
        self.content = content

    @classmethod
    def copy_of(cls, folder: Folder) -> "MemoryFolder":
        return cls({key: folder.read(key) or b"" for key in folder.keys_under(STORE)})

    def keys_under(self, key: str) -> list[str]:
        return [name for name in self.content if name.startswith(f"{key}/")]

    def read(self, key: str) -> bytes | None:
        return self.content.get(key)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        yield (stream := BytesIO())
        self.content[key] = stream.getvalue()

    def names(self, key: str = "") -> list[str]:
        prefix = key and f"{key}/"
        return list({name[len(prefix) :].split("/")[0] for name in self.content if name.startswith(prefix)})

    def remove(self, key: str) -> None:
        self.content = {k: v for k, v in self.content.items() if not f"{k}/".startswith(f"{key}/")}
