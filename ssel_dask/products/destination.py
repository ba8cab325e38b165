"""The file that a user names for a command's table. It replaces only what it was meant to."""

import csv
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import PurePath
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from ssel_dask.errors import InputError
from ssel_dask.products.catalogue import PRODUCT_FILES
from ssel_dask.products.table_files import Serialised, TableWriter, is_parquet
from ssel_dask.store import Folder, folder_at
from ssel_dask.store.folders import STORE
from ssel_dask.store.sources import recorded_sources
from ssel_dask.tables.formats.files import files_in, is_glob
from ssel_dask.urls import fingerprints, local_path, without_secrets

Recogniser = Callable[[list[str]], bool]
"""Says from a table's column names whether the same command wrote it."""

_SUFFIXES = (".csv", ".parquet", ".txt", "")
_LONGEST_HEADER_BYTES = 2**23


@dataclass(frozen=True)
class Destination:
    """Get one from `destination`, before the work starts."""

    out: str

    def write(self, chunks: Iterable[pd.DataFrame | Serialised]) -> None:
        """At least one frame. A file appears only when it is whole."""
        with ExitStack() as stack:
            if self.out == "-":
                stream: IO[bytes] = sys.stdout.buffer
            elif _is_device(self.out):
                stream = stack.enter_context(open(self.out, "wb"))
            else:
                folder, name = _place(self.out)
                folder.create()
                stream = stack.enter_context(folder.writing(name))
            writer = stack.enter_context(closing(TableWriter(stream, is_parquet(self.out))))
            for chunk in chunks:
                writer.write(chunk)


def destination(
    out: str | os.PathLike[str], *, run: Folder, inputs: Sequence[Any], is_ours: Recogniser, overwrite: bool
) -> Destination:
    """Refuses a place where a table would do harm.

    The ``inputs``, the tables that ``run`` was fitted from, and any run's products and store are never
    replaced. Nor, without ``overwrite``, is any other file but the command's own earlier output.
    """
    out = os.fspath(out)
    out = out if out == "-" else local_path(out) or out
    if out == "-" or _is_device(out):
        return Destination(out)
    _require_a_file_name(out)
    folder, name = _place(out)
    ours = fingerprints(out)
    is_product = name.casefold() in map(str.casefold, PRODUCT_FILES) and folder.names(STORE)
    if is_product or ours & _product_fingerprints(run):
        raise InputError(f"--out {out} is one of a run's own files, which would be lost. Name another file.")
    paths = paths_among(inputs)
    if ours & input_fingerprints(paths):
        raise InputError(f"--out {out} is an input table, which would be lost. Name another file.")
    require_outside_inputs(out, paths, recorded_sources(run))
    if not folder.size(name):
        return Destination(out)
    if any(_may_serve(path, name) for path in paths):
        raise InputError(f"--out {out} may be the input table, which would be lost. Name another file.")
    if ours & recorded_sources(run):
        raise InputError(f"--out {out} is the run's training table, which would be lost. Name another file.")
    if not overwrite and not is_ours(column_names_in(folder, name)):
        raise InputError(
            f"--out {out} exists, and this command did not write it. "
            "Name another file, or replace it with --overwrite."
        )
    return Destination(out)


def protect_inputs(inputs: Sequence[Any], run: Folder) -> None:
    """Refuses a fit that would write over what it reads."""
    products, store = _product_fingerprints(run), f"{run.location}/{STORE}"
    for path in paths_among(inputs):
        resolved = PurePath(os.path.realpath(local) if (local := local_path(path)) else path)
        if fingerprints(path) & products or resolved.is_relative_to(store):
            raise InputError(f"The run would write over its own input, {path}. Copy that elsewhere first.")
    require_outside_inputs(store, inputs)


def require_outside_inputs(out: str, inputs: Any, recorded: Collection[str] = ()) -> None:
    """Whatever is written in a folder or a glob of inputs is read with them the next time."""
    paths = paths_among(inputs)
    is_remote = local_path(out) is None
    place = out.rstrip("/") if is_remote else os.path.realpath(local_path(out) or out)
    ends = [match.start() for match in re.finditer(r"[/\\]", place)]
    parents = {mark for end in ends if end for mark in fingerprints(place[:end])}
    globs = [path if "://" in path else os.path.realpath(path) for path in paths if is_glob(path)]
    in_a_folder = parents & {*recorded, *(mark for path in paths for mark in fingerprints(path))}
    if in_a_folder or any(map(PurePath(place).match, globs)):
        raise InputError(
            "--out lies among the files of an input or training table, and would be read with them. "
            "Name another place."
        )


def paths_among(inputs: Any) -> list[str]:
    """The paths and URLs in tables as options give them: one, several or none. A DataFrame is no file."""
    if isinstance(inputs, str | os.PathLike):
        return [os.fspath(inputs)]
    if isinstance(inputs, Mapping):
        inputs = list(inputs.values())
    return [path for part in inputs for path in paths_among(part)] if isinstance(inputs, list | tuple) else []


def input_fingerprints(inputs: Any) -> set[str]:
    """With those of the files in a folder or glob."""
    paths = paths_among(inputs)
    for path in list(paths):
        if is_glob(path) or path.endswith("/") or os.path.isdir(path):
            with suppress(OSError, ValueError):  # Reading it will say what is wrong.
                paths += files_in(path)
    return {mark for path in paths for mark in fingerprints(path)}


def _product_fingerprints(run: Folder) -> set[str]:
    return {mark for name in PRODUCT_FILES for mark in fingerprints(f"{run.location}/{name}")}


def _may_serve(source: str, name: str) -> bool:
    """Nothing tells which file lies behind a web address, so its name has to."""
    return source.startswith(("http://", "https://")) and without_secrets(source).endswith(f"/{name}")


def _is_device(out: str) -> bool:
    """A pipe or a device holds nothing to lose, and must not be renamed over."""
    return os.path.exists(out) and not os.path.isfile(out) and not os.path.isdir(out)


def _place(out: str) -> tuple[Folder, str]:
    """A link is followed, so that it stays a link."""
    parent, name = os.path.split(out if "://" in out else os.path.realpath(out))
    return folder_at(parent), name


def _require_a_file_name(out: str) -> None:
    remote = "://" in out
    if remote:
        folder_at(out)  # Refuses credentials, before any message or object name can hold them.
    parts = PurePath(out if remote else os.path.realpath(out)).parts
    is_folder = os.path.isdir(out) or out.endswith(("/", os.sep)) or (remote and len(parts) < 3)
    if is_folder or STORE in map(str.casefold, parts):
        raise InputError(
            f"--out {out} is a folder, or inside a store. Give a file that ends with .csv or .parquet."
        )
    if (suffix := PurePath(out).suffix).lower() not in _SUFFIXES:
        raise InputError(f"A table cannot be written as {suffix}. End --out with .csv or .parquet.")


def column_names_in(folder: Folder, name: str) -> list[str]:
    """No names, for a file that `Destination.write` cannot have written."""
    from pyarrow.parquet import read_schema

    with folder.reading(name) as stream, suppress(ValueError, csv.Error, pa.ArrowException):
        if is_parquet(name):
            return list(read_schema(stream).names)
        start = stream.read(_LONGEST_HEADER_BYTES).decode(errors="replace")
        return next(csv.reader(StringIO(start, newline="")), [])
    return []
