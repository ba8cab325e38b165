"""Whether a fit may write to a folder, and whether it starts afresh or goes on with what is there."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from ssel_dask.errors import InputError, StoreError, some
from ssel_dask.options.settings import Settings
from ssel_dask.store import inputs as stored_inputs
from ssel_dask.store.folders import STORE, Folder
from ssel_dask.store.groups import Group
from ssel_dask.store.header import FORMAT_ATTRIBUTE, Header, library_versions, write_header
from ssel_dask.store.inputs import NewInputs
from ssel_dask.store.run_store import FITS, Store
from ssel_dask.store.stages import Stage

EVALUATION_FILES = ("evaluation.csv", "evaluation_verdicts.csv")

_STAGE_GROUPS = ("iterations", "fill")
_CONTENT = (*_STAGE_GROUPS, *stored_inputs.NAMES)
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", "lost+found"}


def identify(inputs: NewInputs, settings: Settings) -> str:
    return hashlib.sha256(inputs.digest.encode() + msgspec.json.encode(settings)).hexdigest()[:16]


def run_to_continue(folder: Folder, inputs: NewInputs, settings: Settings, overwrite: bool) -> Store | None:
    """The same run, if it is there. None if the folder may be started afresh. It changes nothing."""
    if not _holds_a_run(folder):
        return None
    try:
        store = Store(folder)
    except StoreError as error:
        if overwrite:
            return None
        raise StoreError(f"{error} --overwrite replaces it.") from None
    if store.header.checksums is None:
        return None
    differences = _differences(store.header, inputs, settings)
    if overwrite and (differences or store.header.published_legs):
        return None
    if differences:
        raise InputError(
            f"{folder.location} holds a different run: {some(differences, 3)}. Choose another --out, "
            "or replace it with --overwrite. To add sweeps to it, use resume."
        )
    return store


def start_afresh(folder: Folder, inputs: NewInputs, settings: Settings, products: Iterable[str]) -> Store:
    """Replace whatever run is there. Files that no run wrote stay."""
    run_id = identify(inputs, settings)
    root = Group(folder)
    # The header goes first: from here on, an interrupted start is plainly ours and plainly unfinished.
    write_header(root, Header(run_id, inputs.digest, settings, library_versions(), [settings.max_iter]))
    clear(folder, products)
    for name in _STAGE_GROUPS:
        root.child(name).commit()
    store = Store(folder)
    store.update(checksums=inputs.write(root, settings.seed))
    return store


def clear(folder: Folder, products: Iterable[str]) -> None:
    for name in set(products) & set(folder.names()):
        folder.remove(name)
    for name in set(_CONTENT) & set(folder.names(STORE)):
        folder.remove(f"{STORE}/{name}")
    folder.remove(FITS)


def abandon(store: Store) -> None:
    """Empty a run that fitted nothing, so that the next attempt really tries again."""
    store.update(checksums=None)
    clear(store.folder, ())


def repair(store: Store, inputs: NewInputs) -> Store:
    """Drop whatever is damaged and all that was built on it. The fit then makes it again."""
    try:
        store.root.verify(store.header.checksums or {})
    except StoreError:
        store.update(checksums=inputs.write(store.root, store.settings.seed))
    intact = 0
    while _is_sound(store.iteration(intact)):
        intact += 1
    iterations, fills = (
        {int(name) for name in store.folder.names(f"{STORE}/{group}") if name.isdigit()}
        for group in _STAGE_GROUPS
    )
    sound_fills = {number for number in fills if number < intact and _is_sound(store.fill(number))}
    if finish := store.header.finish:
        last = finish.last_iteration
        if last >= intact or (store.settings.fill and last not in sound_fills):
            store.update(finish=None)
    for number in fills - sound_fills:
        store.fill(number).discard()
    for number in iterations - set(range(intact)):
        store.iteration(number).discard()
    return Store(store.folder)


def _is_sound(stage: Stage) -> bool:
    """Committed, and every object as its commit describes it."""
    try:
        stage.verify()
    except StoreError:
        return False
    return True


def _holds_a_run(folder: Folder) -> bool:
    """False for an empty or half-created folder. Anything else that is not a run is refused."""
    inside = set(folder.names(STORE)) - _CLUTTER
    with suppress(StoreError):
        if (attributes := Group(folder).attributes()) is not None:
            if FORMAT_ATTRIBUTE in attributes:
                return True
            inside = {STORE}
    if {"manifest", "iterations"} <= inside:
        return True  # Its header is damaged.
    if foreign := sorted(
        (set(folder.names()) - {STORE, *EVALUATION_FILES} - _CLUTTER) | (inside - {"scratch"})
    ):
        raise InputError(
            f"{folder.location} holds files that are not a run: {some(foreign, 3)}. "
            "Give --out a new or empty folder."
        )
    return False


def _differences(header: Header, inputs: NewInputs, settings: Settings) -> list[str]:
    before, now = msgspec.structs.asdict(header.settings), msgspec.structs.asdict(settings)
    changed = [f"its {name} is {str(before[name])[:60]}" for name in now if before[name] != now[name]]
    return changed + ["its data, columns, table names or folds differ"] * (
        header.data_digest != inputs.digest
    )
