"""The options that say how a table is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from ssel_dask.options.field import Columns, option


@dataclass(kw_only=True, repr=False, eq=False)
class TableOptions:
    """Which column is what."""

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
    negative_limits: bool | None = option(
        None, "", "Whether -5 means <5. Default: each column's values decide.", kind=bool
    )
    smiles: Columns | None = option(None, "NAMES", "Columns of molecules, as SMILES, to turn into features.")
    formula: Columns | None = option(None, "NAMES", "Columns of chemical formulas to turn into features.")
