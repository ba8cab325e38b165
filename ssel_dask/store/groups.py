"""Zarr groups whose every object is vouched for by a commit record.

Zarr reads a missing chunk as its fill value. So each object's checksum goes into a record that is written
last, in the group's attributes, and no byte reaches Zarr before it has been checked against that record.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import zarr
from zarr.buffer import default_buffer_prototype
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from ssel_dask.errors import StoreError
from ssel_dask.store.folders import STORE, Folder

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

    def child(self, name: str) -> "Group":
        return Group(self.folder, f"{self.path}/{name}")

    def damage(self, key: str, what: str) -> StoreError:
        return StoreError(
            f"The run in {self.folder.location} is damaged: {self.path}/{key} {what}. "
            "Restore it from a copy, or run the same fit again."
        )

    def commit(self, record: Any = None, **attributes: Any) -> None:
        if record is not None:
            text = msgspec.json.encode(record)
            attributes |= {"record": text.decode(), "crc32": zlib.crc32(text)}
        metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        self.folder.write(f"{self.path}/{METADATA}", json.dumps(metadata).encode())

    def attributes(self) -> dict[str, Any] | None:
        data = self.folder.read(f"{self.path}/{METADATA}")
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

    def _checked(self, key: str, checksum: int) -> bytes:
        data = self.folder.read(f"{self.path}/{key}")
        if data is None or zlib.crc32(data) != checksum:
            raise self.damage(key, "is missing" if data is None else "has changed")
        return data

    def _open(self, name: str, checksums: Checksums, keys: Iterable[str]) -> zarr.Array:
        buffer = default_buffer_prototype().buffer
        objects = {
            key: buffer.from_bytes(self._checked(f"{name}/{key}", checksums[name][key])) for key in keys
        }
        return zarr.open_array(MemoryStore(objects), zarr_format=3)
