"""Finding columns by name, glob or list."""

import fnmatch
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Any

from ssel_dask.errors import InputError, nearest, some
from ssel_dask.tables.cells.vocabulary import folded
from ssel_dask.tables.formats.charset import decoded
from ssel_dask.tables.formats.spreadsheet import unescaped

GLOB = re.compile(r"[*?\[]")
MOST_COMMAS_IN_A_NAME = 8
MOST_SPELT_OUT = 50


def loose(name: str) -> str:
    """The form in which ``Sample ID``, ``sample_id`` and ``SampleID`` are one name."""
    return folded(unescaped(name)).replace("_", "")


class Names:
    """An index of known names."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = dict.fromkeys(known)

    @cached_property
    def _by_loose(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self.known:
            index.setdefault(loose(name), []).append(name)
        return index

    def like(self, name: str) -> list[str]:
        """The name itself, or else every known name that differs from it only by case or spaces."""
        if name in self.known:
            return [name]
        similar = self._by_loose.get(loose(name), [])
        return [other for other in similar if folded(other) == folded(name)] or similar

    def find(self, wanted: Iterable[str]) -> dict[str, str]:
        """The known name of each wanted one that is present. A wanted ``Co`` never also serves as ``CO``."""
        exact = dict.fromkeys(wanted)
        found = {}
        for name in exact:
            similar = [other for other in self.like(name) if other == name or other not in exact]
            if len(similar) > 1:
                raise InputError(f"{name!r} could be any of {some(map(repr, similar))}. Spell it exactly.")
            if similar:
                found[name] = similar[0]
        return found

    def glob(self, pattern: str) -> list[str]:
        if not GLOB.search(pattern):
            return []
        for flags in (re.NOFLAG, re.IGNORECASE):
            if matches := list(filter(re.compile(fnmatch.translate(pattern), flags).match, self.known)):
                return matches
        return []

    def split(self, patterns: Any) -> list[str]:
        """A column list as single names and globs."""
        return [piece for entry in entries(patterns) for piece in self._pieces(entry)]

    def _pieces(self, entry: str) -> Iterator[str]:
        if self.like(entry):
            yield entry if entry in self.known else entry.strip()
            return
        parts, start = entry.split(","), 0
        while start < len(parts):
            # Names such as 1,2-dichloroethane hold commas of their own.
            ends = range(min(len(parts), start + MOST_COMMAS_IN_A_NAME + 1), start + 1, -1)
            joined = (end for end in ends if self._has_commas and self.like(",".join(parts[start:end])))
            end = next(joined, start + 1)
            piece, start = ",".join(parts[start:end]).strip(), end
            if piece.startswith("@") and not self.like(piece):
                yield from _listed_in(piece[1:])
            elif piece:
                yield piece

    @cached_property
    def _has_commas(self) -> bool:
        return any("," in name for name in self.known)

    def select(self, patterns: Any, what: str, not_by_glob: Iterable[str] = ()) -> dict[str, str]:
        """Each selected known name, in the order asked, with the spelling that asked for it."""
        selected: dict[str, str] = {}
        passed_over = set(not_by_glob)
        for piece in self.split(patterns):
            if found := self.find([piece]):
                selected.setdefault(found[piece], piece)
            elif matches := [name for name in self.glob(piece) if name not in passed_over]:
                for name in matches:
                    selected.setdefault(name, name)
            else:
                raise self.unknown(piece, what)
        return selected

    def matching(self, patterns: Any) -> list[str]:
        """The known names that a list selects, passing over any entry that selects none."""
        return list(
            dict.fromkeys(
                name for each in self.split(patterns) for name in self.like(each) or self.glob(each)
            )
        )

    def unknown(self, name: str, what: str) -> InputError:
        return InputError(f"{what}: no column matches {name!r}.{nearest(name, self.known)}")


def entries(patterns: Any) -> list[str]:
    """One entry or several, as text: a DataFrame's columns may be numbers."""
    if patterns is None:
        return []
    if isinstance(patterns, str) or not isinstance(patterns, Iterable):
        return [str(patterns)]
    return [str(entry) for entry in patterns]


def spelt_out(names: Sequence[str]) -> str:
    """The names as an option's value, for a message."""
    return quote(",".join(names)) if len(names) <= MOST_SPELT_OUT else "with a glob or @FILE"


def _listed_in(path: str) -> list[str]:
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the list of names @{path}: {error.strerror}.") from error
    text = decoded(io.BytesIO(data)).read()
    return [line.strip() for line in text.splitlines() if line.strip()]


class _Responses(Names):
    def unknown(self, name: str, what: str) -> InputError:
        return InputError(f"{what}: {name!r} is not one of the --responses.{nearest(name, self.known)}")


def match_responses(patterns: str | Sequence[str] | None, responses: Sequence[str], option: str) -> list[str]:
    """Those that a list of names, globs and ``@file`` entries selects."""
    return list(_Responses(responses).select(patterns, option))
