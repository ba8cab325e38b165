"""Later tables that list results: the file that ``suggest`` wrote, and others with a line for each result."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

from ssel_dask.errors import InputError, some
from ssel_dask.options import Columns
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.exports.long import Long
from ssel_dask.tables.exports.sample_columns import cell_codes, count, holds_results
from ssel_dask.tables.formats.table import Table

_MARK = ["response", "cost", "gain"]
_ADVICE = ["cost", "gain", "chance", "prediction", "lower", "upper"]


def without_advice(table: Table) -> Table:
    """If ``suggest`` wrote it, the table without the figures that are neither features nor results."""
    start = table.names.index(_MARK[0]) if _MARK[0] in table.names else 0
    if table.names[start : start + len(_MARK)] != _MARK:
        return table
    advice = [name for name, found in zip(_ADVICE, table.names[start + 1 :], strict=False) if name == found]
    table = table.without(advice)
    # A feature with the name of one of them was written with an underscore.
    names = [name[:-1] if name in {f"{each}_" for each in advice} else name for name in table.names]
    return replace(table, names=names)


def by_response(table: Table, key: Sequence[str], known: Names, responses: Columns) -> Table:
    """A row for each sample, if one of the table's columns holds nothing but names of responses.

    ``known`` are the first table's columns. The one column that it lacks holds the results.
    """
    own_key = list(table.index.find(key).values())
    new = [name for name in table.names if name not in own_key and not known.like(name)]
    names = next((name for name in new if _names_responses(table, name, known, responses)), None)
    if names is None or not own_key:
        return table
    empty = [name for name in new if not count(cell_codes(table, name))]
    values = [name for name in new if name not in (names, *empty, *table.index.matching(responses))]
    if table.index.matching(responses) and not values:
        return table.without([names, *empty])
    if len(values) != 1 or table.index.matching(responses):
        advice = (
            f"Its results could be in {some(values)}. Name the column, as in "
            f"--long {quote(f'{names},{values[0]}')}, or --ignore the others."
            if values
            else "Add a column with each line's result."
        )
        raise InputError(f"{table.source} has a line for each sample and response. {advice}")
    table = table.without(empty)
    features = [name for name in table.names if name not in new]
    return Long(table, [names], values[0], None).widened(own_key, None, features, optional=())


def _names_responses(table: Table, name: str, known: Names, responses: Columns) -> bool:
    if holds_results(table, name):
        return False
    texts = table.text(name).drop_null().unique().to_pylist()
    asked = Names(texts).matching(responses)
    return bool(asked) and all(text in asked or known.like(text) for text in texts)
