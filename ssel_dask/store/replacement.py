"""Replacing a run, so that the old one or the new one is whole at every moment.

The new run is fitted in a staging folder, products and all, and is marked complete. Removing the old run's
header then switches readers to it. That step is atomic on every store, and a full disk cannot stop it. The
new run is copied into place, and its header, copied last, switches readers back.
"""

from collections.abc import Iterable

from ssel_dask.store.folders import HEADER, SCRATCH, STORE, Folder
from ssel_dask.store.locations import folder_at

STAGING = f"{SCRATCH}/replacement"

_COMPLETE = f"{SCRATCH}/replacement-complete"


def staging_folder(folder: Folder) -> Folder:
    return folder_at(f"{folder.location}/{STAGING}")


def is_switched(folder: Folder) -> bool:
    """Whether the run is to be read from the staging folder."""
    return folder.read(_COMPLETE) is not None and folder.read(HEADER) is None


def mark_complete(folder: Folder) -> None:
    folder.write(_COMPLETE, b"complete")


def reopen_staging(folder: Folder) -> None:
    """Call this before anything in the staging folder changes."""
    folder.remove(_COMPLETE)


def discard_staging(folder: Folder) -> None:
    reopen_staging(folder)
    folder.remove(STAGING)


def switch(folder: Folder, products: Iterable[str]) -> None:
    """To a complete replacement. The old products go first, so that none lies beside another run."""
    if folder.read(_COMPLETE) is None:
        return
    old = sorted(set(products) & set(folder.names()))
    for name in old:
        folder.copy_permissions(name, f"{STAGING}/{name}")
    for name in old:
        folder.remove(name)
    folder.remove(HEADER)


def copy_into_place(folder: Folder) -> None:
    """Once the old run's content is cleared. It can be repeated after an interruption."""
    keys = {key.removeprefix(f"{STAGING}/") for key in folder.keys_under(STAGING)}
    for key in sorted(keys, key=lambda key: (key == HEADER, key.startswith(f"{STORE}/"), key)):
        folder.copy(f"{STAGING}/{key}", key)
    discard_staging(folder)
