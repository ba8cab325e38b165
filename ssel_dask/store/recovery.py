"""Whether a fit may write to a folder, and whether it starts afresh or goes on with what is there."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto

import msgspec

from ssel_dask.errors import DamageError, InputError, StoreError, some
from ssel_dask.options.settings import Settings
from ssel_dask.store import new_inputs
from ssel_dask.store.folders import HEADER, STORE, Folder
from ssel_dask.store.formats import FORMAT
from ssel_dask.store.groups import METADATA, Checksums, Group
from ssel_dask.store.header import FORMAT_ATTRIBUTE, Header, library_versions, write_header
from ssel_dask.store.new_inputs import NewInputs
from ssel_dask.store.replacement import copy_into_place, is_switched
from ssel_dask.store.run_store import FITS, Store
from ssel_dask.store.sources import SOURCES
from ssel_dask.store.stages import Commit, Stage

EVALUATION_FILES = ("evaluation.csv", "evaluation_verdicts.csv")

_ITERATIONS = "iterations"
_FINAL_STAGES: dict[str, Callable[[Store], bool]] = {
    "fill": lambda store: store.settings.fill,
    "calibration": lambda _: True,
}
"""The groups whose stage T is built on iterations 0 to T, and whether a finished run needs that stage."""
_STAGE_GROUPS = (_ITERATIONS, *_FINAL_STAGES)
_CONTENT = (*_STAGE_GROUPS, *new_inputs.NAMES, SOURCES)
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", "lost+found"}


class Found(Enum):
    """What a fit finds in its folder."""

    NOTHING = auto()
    SAME_RUN = auto()
    RUN_TO_REPLACE = auto()


def identify(inputs: NewInputs, settings: Settings) -> str:
    return hashlib.sha256(msgspec.json.encode((FORMAT, inputs.digest, settings))).hexdigest()[:16]


def examine(folder: Folder, inputs: NewInputs, settings: Settings, overwrite: bool) -> Found:
    """Refuses a folder that the fit may not write to. It changes nothing."""
    if not _holds_a_run(folder):
        return Found.NOTHING
    try:
        header = Store(folder).header
    except DamageError:
        if overwrite:
            return Found.RUN_TO_REPLACE
        found = _examine_without_header(folder, identify(inputs, settings))
        return Found.RUN_TO_REPLACE if found is Found.SAME_RUN and inputs.estimators else found
    except StoreError as error:
        if overwrite:
            return Found.RUN_TO_REPLACE
        raise StoreError(f"{error} --overwrite replaces it.") from None
    if header.checksums is None:
        return Found.NOTHING
    differences = _differences(header, inputs, settings)
    if overwrite and (differences or header.published_calls):
        return Found.RUN_TO_REPLACE
    if inputs.estimators and not differences:  # Their code may have changed, so no fit of theirs is reused.
        return Found.RUN_TO_REPLACE
    if differences:
        can_resume = header.finish is not None
        raise InputError(
            f"{folder.location} holds a different run: {some(differences, 3)}. Choose another --out, "
            f"or replace it with --overwrite.{' To add sweeps to it, use resume.' * can_resume}"
        )
    return Found.SAME_RUN


def _examine_without_header(folder: Folder, run_id: str) -> Found:
    """Each stage's commit names its run too."""
    named = {commit.run_id for commit in _commits(folder)}
    if named == {run_id}:
        return Found.SAME_RUN
    if not named and not _other_files(folder):
        return Found.NOTHING
    raise StoreError(
        f"{folder.location} holds a damaged run that is not known to be this one. "
        "Choose another --out, or replace it with --overwrite."
    )


def start_afresh(folder: Folder, inputs: NewInputs, settings: Settings, products: Iterable[str]) -> Store:
    """In a folder where `examine` found nothing. Files that no run wrote stay."""
    root = Group(folder)
    # The header goes first: from here on, an interrupted start is plainly ours and plainly unfinished.
    write_header(root, _new_header(inputs, settings, None))
    clear(folder, products)
    for name in _STAGE_GROUPS:
        root.child(name).commit()
    store = Store(folder)
    store.update(checksums=inputs.write(root))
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


def finish_replacement(folder: Folder) -> None:
    """If readers have been switched to a replacement, put it in its place."""
    if is_switched(folder):
        clear(folder, ())
        copy_into_place(folder)


def repair(folder: Folder, inputs: NewInputs, settings: Settings) -> Store:
    """Open the same run, less whatever is damaged and all that was built on it. The fit makes it again."""
    try:
        store = Store(folder)
    except DamageError:
        store = _restore_header(folder, inputs, settings)
    try:
        store.root.verify(store.header.checksums or {})
    except StoreError:
        store.update(checksums=inputs.write(store.root))
    intact = 0
    while _is_sound(store.iteration(intact)):
        intact += 1
    present = [(group, number) for group in reversed(_STAGE_GROUPS) for number in _numbers(folder, group)]
    sound = {
        (group, number)
        for group, number in present
        if number < intact and (group == _ITERATIONS or _is_sound(store.stage(f"{group}/{number}")))
    }
    if finish := store.header.finish:
        needed = [_ITERATIONS, *(group for group, is_needed in _FINAL_STAGES.items() if is_needed(store))]
        if not {(group, finish.last_iteration) for group in needed} <= sound:
            store.update(finish=None)
    for group, number in present:
        if (group, number) not in sound:
            store.stage(f"{group}/{number}").discard()
    return Store(folder)


def _restore_header(folder: Folder, inputs: NewInputs, settings: Settings) -> Store:
    """Only the header knew of any resume, so the iterations past the fit's own last one go."""
    stops = [c.progress.iteration for c in _commits(folder) if c.progress and c.progress.stop]
    for number in _numbers(folder, _ITERATIONS):
        if number > min([settings.max_iter, *stops]):
            folder.remove(f"{STORE}/{_ITERATIONS}/{number}")
    root = Group(folder)
    write_header(root, _new_header(inputs, settings, inputs.write(root)))
    return Store(folder)


def _new_header(inputs: NewInputs, settings: Settings, checksums: Checksums | None) -> Header:
    run_id = identify(inputs, settings)
    return Header(
        run_id, inputs.digest, settings, library_versions(), [settings.max_iter], checksums, format=FORMAT
    )


def _numbers(folder: Folder, group: str) -> list[int]:
    return [int(name) for name in folder.names(f"{STORE}/{group}") if name.isdigit()]


def _commits(folder: Folder) -> list[Commit]:
    """Those that can be read."""
    commits = []
    for name in _STAGE_GROUPS:
        for number in _numbers(folder, name):
            group = Group(folder).child(f"{name}/{number}")
            with suppress(StoreError):
                commits.append(group.record(group.attributes() or {}, Commit))
    return commits


def _is_sound(stage: Stage) -> bool:
    """Committed, and every object as its commit describes it."""
    try:
        stage.verify()
    except StoreError:
        return False
    return True


def _holds_a_run(folder: Folder) -> bool:
    """False for an empty or half-created folder. Anything else that is not a run is refused."""
    attributes = None
    with suppress(StoreError):
        attributes = Group(folder).attributes()
    if attributes and FORMAT_ATTRIBUTE in attributes:
        return True
    inside = {STORE} if attributes is not None else set(folder.names(STORE)) - _CLUTTER - {"scratch"}
    if {"manifest", _ITERATIONS} <= inside:
        return True  # Its header is damaged.
    if METADATA in inside and inside <= {METADATA, *_CONTENT} and not any(folder.read(HEADER) or b""):
        return True  # A power cut emptied its header while it was being started.
    if foreign := sorted(_other_files(folder) | inside):
        raise InputError(
            f"{folder.location} holds files that are not a run: {some(foreign, 3)}. "
            "Give --out a new or empty folder."
        )
    return False


def _other_files(folder: Folder) -> set[str]:
    return set(folder.names()) - {STORE, *EVALUATION_FILES} - _CLUTTER


def _differences(header: Header, inputs: NewInputs, settings: Settings) -> list[str]:
    if header.format != FORMAT:
        return [f"ssel-dask {header.versions['ssel-dask']} fitted it, by another method"]
    before, now = msgspec.structs.asdict(header.settings), msgspec.structs.asdict(settings)
    changed = [
        f"its {name} is {str(before[name])[:60]}, not {str(now[name])[:100]}"
        for name in now
        if before[name] != now[name]
    ]
    return changed + ["its data, columns, table names or folds differ"] * (
        header.data_digest != inputs.digest
    )
