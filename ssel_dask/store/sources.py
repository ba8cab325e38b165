"""The files that a run was fitted from, so that no command writes over them."""

from collections.abc import Iterable
from contextlib import suppress

from ssel_dask.errors import StoreError
from ssel_dask.store.folders import Folder
from ssel_dask.store.groups import Group

SOURCES = "sources"


def recorded_sources(folder: Folder) -> set[str]:
    """Their `fingerprints`, which give away no path."""
    group = Group(folder).child(SOURCES)
    with suppress(StoreError):
        if (attributes := group.attributes()) is not None:
            return group.record(attributes, set[str])
    return set()


def record_sources(folder: Folder, fingerprints: Iterable[str]) -> None:
    if new := set(fingerprints):
        Group(folder).child(SOURCES).commit(sorted(new | recorded_sources(folder)))
