"""The tables that the user gave, of which several may be batches of one dataset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ssel_dask.tables.formats.sources import Source, named_sources


class Given(NamedTuple):
    name: str
    """Its dataset's, unless it turns out to be a later batch."""
    label: str
    """What tells one DataFrame from another in messages."""
    source: Source


def given_tables(tables: Any, label: str | None = None) -> list[Given]:
    if isinstance(tables, list | tuple) and tables:
        named = [pair for source in tables for pair in named_sources([source]).items()]
    else:
        named = list(named_sources(tables).items())
    given = []
    for number, (name, source) in enumerate(named, 1):
        is_nameless = isinstance(source, pd.DataFrame) and not isinstance(tables, Mapping)
        words = [label, str(number) if len(named) > 1 else None] if is_nameless else []
        given.append(Given(name, " ".join(filter(None, words)) or name, source))
    return given


def joined_tables(join: Any) -> list[Given]:
    is_none = join is None or (isinstance(join, list | tuple | Mapping) and not join)
    return [] if is_none else given_tables(join, "joined")
