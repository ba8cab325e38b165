"""The columns that say how to read another one's results: qualifiers, then limits, then units."""

from collections.abc import Collection, Sequence

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.exports.limit_columns import LIMIT_NAME, with_limits
from ssel_dask.tables.exports.qualifiers import Qualifier, names_a_qualifier, with_qualifiers
from ssel_dask.tables.exports.units import UNIT_NAME, with_response_units
from ssel_dask.tables.formats.table import Table


def names_a_side_column(name: str) -> bool:
    return bool(names_a_qualifier(name) or LIMIT_NAME.search(name) or UNIT_NAME.search(name))


def with_side_columns(
    table: Table,
    qualifiers: Sequence[Qualifier],
    values: str | None,
    responses: Sequence[str],
    taken: Collection[str],
    missing: Missing,
) -> Table:
    """The table without them. ``values`` is a long table's column, and ``taken`` ones have another role."""
    table = with_limits(with_qualifiers(table, qualifiers, missing), values, responses, taken, missing)
    return with_response_units(table, [name for name in responses if name in table.index.known], taken)
