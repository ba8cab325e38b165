"""What one open store keeps in memory."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

_BYTES = 256 * 2**20

T = TypeVar("T")


class Cache:
    """For things that never change once written. Safe to share between threads."""

    def __init__(self) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(_BYTES, getsizeof=lambda pair: pair[1])
        self._lock = Lock()

    def get(self, key: Hashable, load: Callable[[], tuple[T, int]]) -> T:
        """``load`` returns the value and its size in bytes."""
        with self._lock:
            entry = self._entries.get(key)
        if entry is None:
            entry = load()
            if entry[0] is not None and entry[1] <= _BYTES:
                with self._lock:
                    self._entries[key] = entry
        return entry[0]
