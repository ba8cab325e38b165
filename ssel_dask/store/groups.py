"""Zarr groups whose every object is vouched for by a commit record.

Zarr reads a missing chunk as its fill value. So each object's checksum goes into a record that is written
last, in the group's attributes, and no byte reaches Zarr before it has been checked against that record.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import numpy as np
import zarr
from zarr.buffer import default_buffer_prototype
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from ssel_dask.errors import DamageError, StoreError
from ssel_dask.store.folders import HEADER, STORE, Folder
from ssel_dask.store.replacement import STAGING, is_switched

METADATA = "zarr.json"

Checksums = dict[str, dict[str, int]]
"""For each array, the CRC-32 of each of its objects."""

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    dimensions: Sequence[str]
    shape: tuple[int, ...]
    dtype: Any
    chunks: tuple[int, ...]


@dataclass(frozen=True)
class Group:
    folder: Folder
    path: str = STORE
    _last_seen: dict[str, bytes | None] = field(default_factory=dict, compare=False, repr=False)
    """The header, as the root that this group descends from last read or wrote it."""

    def child(self, name: str) -> "Group":
        return Group(self.folder, f"{self.path}/{name}", self._last_seen)

    def damage(self, key: str, what: str) -> StoreError:
        location, in_header = self.folder.location, f"{self.path}/{key}" == HEADER
        if not in_header and self._last_seen and self._last_seen[HEADER] != Group(self.folder)._metadata():
            return StoreError(f"A fit has changed the run in {location} since it was opened. Open it again.")
        return DamageError(
            f"The run in {location} is damaged: {self.path}/{key} {what}. Restore it from a copy, "
            "or run the same fit again. If that is refused, add --overwrite."
        )

    def commit(self, record: Any = None, **attributes: Any) -> None:
        if record is not None:
            text = msgspec.json.encode(record)
            attributes |= {"record": text.decode(), "crc32": zlib.crc32(text)}
        metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        self.folder.write(f"{self.path}/{METADATA}", data := json.dumps(metadata).encode())
        if self.path == STORE:
            self._last_seen[HEADER] = data

    def attributes(self) -> dict[str, Any] | None:
        data = self._metadata()
        if self.path == STORE:
            self._last_seen[HEADER] = data
        try:
            return None if data is None else dict(json.loads(data).get("attributes", {}))
        except (ValueError, TypeError, AttributeError):
            raise self.damage(METADATA, "is not readable") from None

    def record(self, attributes: dict[str, Any], kind: type[T]) -> T:
        text = str(attributes.get("record")).encode(errors="replace")
        if zlib.crc32(text) != attributes.get("crc32"):
            raise self.damage(METADATA, "has changed")
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.MsgspecError as error:
            raise self.damage(METADATA, f"is not readable ({error})") from None

    def write(self, name: str, layout: Layout, values: np.ndarray, start: int = 0) -> dict[str, int]:
        """Write whole chunks, from ``start`` along the first dimension. Different writers share none."""
        encoded: dict[str, Any] = {}
        array = zarr.create_array(
            MemoryStore(encoded),
            shape=layout.shape,
            dtype=layout.dtype,
            chunks=tuple(max(size, 1) for size in layout.chunks),
            compressors=ZstdCodec(level=1),
            dimension_names=layout.dimensions,
            zarr_format=3,
            config={"write_empty_chunks": True},
        )
        if values.size:
            array[(slice(start, start + len(values)), *map(slice, values.shape[1:]))] = values
        if start:
            del encoded[METADATA]
        checksums = {}
        for key in sorted(encoded):
            self.folder.write(f"{self.path}/{name}/{key}", data := encoded[key].to_bytes())
            checksums[key] = zlib.crc32(data)
        return checksums

    def read(self, name: str, checksums: Checksums) -> np.ndarray:
        return np.asarray(self._open(name, checksums, checksums[name])[...])

    def read_chunk(self, name: str, checksums: Checksums, *index: int) -> np.ndarray:
        key = "/".join(["c", *map(str, index)])
        return np.asarray(self._open(name, checksums, (METADATA, key)).blocks[index])

    def verify(self, checksums: Checksums) -> None:
        for name, objects in checksums.items():
            for key, checksum in objects.items():
                self._checked(f"{name}/{key}", checksum)

    def _metadata(self) -> bytes | None:
        """From the staging folder, while a replacement is being put in place. That may end at any moment."""
        folder, key = self.folder, f"{self.path}/{METADATA}"
        if key == HEADER and (data := folder.read(key)) is not None:
            return data
        if is_switched(folder) and ((data := folder.read(f"{STAGING}/{key}")) or is_switched(folder)):
            return data
        return folder.read(key)

    def _checked(self, key: str, checksum: int) -> bytes:
        # An object of a replacement is in its place, or is still staged, or has arrived meanwhile.
        for place in (self.path, f"{STAGING}/{self.path}", self.path):
            data = self.folder.read(f"{place}/{key}")
            if data is not None and zlib.crc32(data) == checksum:
                return data
        raise self.damage(key, "is missing" if data is None else "has changed")

    def _open(self, name: str, checksums: Checksums, keys: Iterable[str]) -> zarr.Array:
        buffer = default_buffer_prototype().buffer
        objects = {
            key: buffer.from_bytes(self._checked(f"{name}/{key}", checksums[name][key])) for key in keys
        }
        return zarr.open_array(MemoryStore(objects), zarr_format=3)
