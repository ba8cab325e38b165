"""The tables that the user gave, of which several may be batches of one dataset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ssel_dask.tables.formats.sources import Source, named_sources, path_of


class Given(NamedTuple):
    name: str
    """Its dataset's, unless it turns out to be a later batch."""
    label: str
    """What tells one DataFrame from another in messages."""
    source: Source


def given_tables(tables: Any, label: str | None = None) -> list[Given]:
    named = named_sources(tables)
    given = []
    for number, (name, source) in enumerate(named, 1):
        is_nameless = path_of(source) is None and not isinstance(tables, Mapping)
        words = [label, str(number) if len(named) > 1 else None] if is_nameless else []
        given.append(Given(name, " ".join(filter(None, words)) or name, source))
    return given


def joined_tables(join: Any) -> list[Given]:
    is_none = join is None or (isinstance(join, list | tuple | Mapping) and not join)
    return [] if is_none else given_tables(join, "joined")
