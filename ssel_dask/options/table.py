"""The options that say how a table is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ssel_dask.errors import InputError
from ssel_dask.options.field import Columns, option


@dataclass(kw_only=True, repr=False, eq=False)
class TableOptions:
    """Which column is what, and how the tables were exported."""

    responses: Columns = option((), "NAMES", "Columns to predict: names, globs ('*_ppm') or @file.")
    key: Columns | None = option(
        None, "NAMES", "One or more columns that name rows. Default: SampleID or id, else the row number."
    )
    features: Columns | None = option(None, "NAMES", "Columns to predict from. Default: every other column.")
    ignore: Columns | None = option(None, "NAMES", "Columns that are not features.")
    set_column: str | None = option(
        None, "COL", "Holds 'train' or 'predict'. Without one, rows with no measured response are predicted."
    )
    group: str | None = option(None, "COL", "Rows of one group stay in one fold.")
    missing: Sequence[str | float] = option(
        (), "VALUE", "Another spelling of 'not measured'.", repeatable=True
    )
    long: Columns | None = option(
        None, "NAMES,VALUES", "The table has a row for each sample and analyte, and these columns hold them."
    )
    qualifier: Columns | Mapping[str, str] = option(
        (), "[RESPONSE=]COL", "A column of <, > and =. Default: one that shows whose it is.", repeatable=True
    )
    code: Sequence[str] | Mapping[str, str] = option(
        (), "WORD=MEANING", "What a qualifier means: below, above, value or missing.", repeatable=True
    )
    limit: Sequence[str] | Mapping[str, str | float] = option(
        (), "NAME=COL|NUMBER", "The limit that NAME's <LOD or ND stands for.", repeatable=True
    )
    sd: Sequence[str] | Mapping[str, str] = option(
        (), "NAME=COL", "The column of a response's standard errors.", repeatable=True
    )
    weight: str | None = option(None, "COL", "How much each row counts.")
    levels: Sequence[str] | Mapping[str, Columns] = option(
        (),
        "NAME=A,B,C",
        "A response's levels, lowest first. NAME=number gives it none.",
        repeatable=True,
    )
    transpose: bool | None = option(None, "", "The file has a column for each sample.", kind=bool)
    unit_column: str | None = option(None, "COL", "A long table's column of units.")
    join: Any = option((), "FILE", "Add this table's columns to the rows that match it.", repeatable=True)
    on: Columns | None = option(
        None, "COLS", "The columns that --join matches by. Default: those that both have.", repeatable=True
    )
    negative_limits: bool | None = option(
        None, "", "Whether -5 means <5. Default: no, but the fit asks if it may.", kind=bool
    )
    smiles: Columns | None = option(None, "NAMES", "Columns of molecules, as SMILES, to turn into features.")
    formula: Columns | None = option(None, "NAMES", "Columns of chemical formulas to turn into features.")


def assignments(given: Any, flag: str, example: str) -> list[tuple[str, Any]]:
    """Both sides of each ``NAME=VALUE`` of an option, which in Python may also be a mapping."""
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    pairs = []
    for entry in [given] if isinstance(given, str) else given or ():
        # An equals sign may be part of a sign such as >=.
        match = re.fullmatch(r"(.*?[^<>]|.+?)=(.+)", str(entry))
        if not match:
            raise InputError(f"{flag} is {entry!r}. Write it as in {flag} {example}.")
        pairs.append((match[1].strip(), match[2].strip()))
    return pairs
