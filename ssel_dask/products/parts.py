"""A table as a folder of Parquet parts, each written by whoever made it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ssel_dask.errors import ClusterError, InputError, some
from ssel_dask.products.destination import (
    Recogniser,
    column_names_in,
    input_fingerprints,
    require_outside_inputs,
)
from ssel_dask.products.table_files import is_parquet, write_frames
from ssel_dask.store import Folder, folder_at
from ssel_dask.store.folders import STORE
from ssel_dask.store.sources import recorded_sources
from ssel_dask.urls import fingerprints

_UNFINISHED = "_unfinished"
"""Parquet's readers pass over a name that starts with an underscore."""
_MARK = f"{_UNFINISHED}/_begun"
_PART = re.compile(r"part-\d+\.parquet")


def names_parts(out: str | os.PathLike[str]) -> bool:
    return os.fspath(out).endswith(("/", os.sep)) and is_parquet(os.fspath(out))


@dataclass(frozen=True)
class PartsFolder:
    """Get one from `parts_destination`."""

    folder: Folder

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """The parts that are written meanwhile take the place of the old ones, if the block ends well."""
        folder = self.folder
        folder.create()
        folder.remove(_UNFINISHED)
        folder.write(_MARK, b"begun")
        try:
            yield
            for name in filter(is_parquet, folder.names()):
                folder.remove(name)
            for name in filter(_PART.fullmatch, folder.names(_UNFINISHED)):
                folder.copy(f"{_UNFINISHED}/{name}", name)
        finally:
            with suppress(OSError):
                folder.remove(_UNFINISHED)

    def write(self, number: int, frames: Sequence[pd.DataFrame]) -> None:
        if self.folder.read(_MARK) is None:
            raise ClusterError(
                f"A worker does not see {self.folder.location}. Give --out a shared folder, a URL such as "
                "s3://bucket/predicted.parquet/, or one file."
            )
        write_frames(self.folder, f"{_UNFINISHED}/part-{number:06}.parquet", frames)


def parts_destination(
    out: str | os.PathLike[str], *, run: Folder, inputs: Sequence[Any], is_ours: Recogniser, overwrite: bool
) -> PartsFolder:
    """Refuses a folder where parts would do harm, by the rules of `destination`."""
    folder = folder_at(out)
    names = [name for name in folder.names() if not name.startswith(("_", "."))]
    if STORE in map(str.casefold, re.split(r"[/\\]", folder.location)):
        raise InputError(f"--out {out} is inside a store. Name another folder.")
    if others := [name for name in names if not is_parquet(name)]:
        raise InputError(f"--out {out} holds other things than parts: {some(others, 3)}. Name a new folder.")
    ours = {mark for name in ("", *names) for mark in fingerprints(f"{folder.location}/{name}".rstrip("/"))}
    if ours & input_fingerprints(inputs) or (names and ours & recorded_sources(run)):
        raise InputError(
            f"--out {out} holds an input or training table, which would be lost. Name another folder."
        )
    require_outside_inputs(folder.location, inputs, recorded_sources(run))
    is_earlier_output = all(map(_PART.fullmatch, names)) and all(
        is_ours(column_names_in(folder, name)) for name in names[:1]
    )
    if not overwrite and not is_earlier_output:
        raise InputError(
            f"--out {out} holds a table that this command did not write. "
            "Name another folder, or replace it with --overwrite."
        )
    return PartsFolder(folder)
