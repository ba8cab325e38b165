"""What ``--qualifier``, ``--code``, ``--limit`` and ``--sd`` say of a fit's tables."""

import re
from collections.abc import Iterator, Mapping

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.options.table import assignments
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.qualifiers import MEANINGS
from ssel_dask.tables.cells.tokens import plain_number
from ssel_dask.tables.columns.names import GLOB, Names, entries
from ssel_dask.tables.columns.roles import ROW_NUMBER, all_names
from ssel_dask.tables.exports.qualifiers import qualified_by_name
from ssel_dask.tables.exports.relations import unclear_qualifier
from ssel_dask.tables.exports.result_tables import ResultList
from ssel_dask.tables.exports.sample_columns import analytes_of, holds_results
from ssel_dask.tables.exports.scope import Side
from ssel_dask.tables.exports.side_columns import SideColumns
from ssel_dask.tables.exports.widening import Widening
from ssel_dask.tables.formats.table import Table


def with_list_marked(table: Table, first: Table, options: TableOptions) -> Table:
    """If a later table lists results, its side columns are read as a long table's, before it is widened."""
    if table.index.matching(options.responses):
        return table
    listed = ResultList.of(table, [*first.names, ROW_NUMBER], first.index, options.responses)
    if listed is None:
        return table
    targets = [
        str(target).split("=")[-1].strip().lstrip("<>-")
        for asked in (options.qualifier, options.limit, options.sd)
        for target in (asked.values() if isinstance(asked, Mapping) else entries(asked))
    ]
    return listed.marked({*table.index.matching(targets), *table.index.matching(options.ignore)})


def asked_side_columns(
    options: TableOptions, tables: list[Table], widening: Widening, where: str
) -> SideColumns:
    step = SideColumns()
    for word, meaning in assignments(options.code, "--code", "K=below"):
        if meaning not in MEANINGS:
            raise InputError(f"--code {word}={meaning}: choose one of {', '.join(MEANINGS)}.")
        step.codes[level_of(word)] = meaning

    def add(sides: list[Side], flag: str, *pieces: str) -> None:
        if not sides:
            names = all_names(tables)
            absent = [each for each in pieces if not names.matching([each]) and plain_number(each) is None]
            if not absent:
                raise InputError(
                    f"{where}, {flag}: no one table has the numbers {pieces[0]!r} and {pieces[-1]!r}."
                )
            raise names.unknown(
                absent[-1] if any(map(widening.results_in, tables)) else absent[0], f"{where}, {flag}"
            )
        step.sides += sides

    given = options.qualifier
    for entry in (
        [f"{name}={each}" for name, each in given.items()] if isinstance(given, Mapping) else entries(given)
    ):
        sides = [side for table in tables for side in _qualifiers(table, entry, widening, options)]
        add(sides, "--qualifier", *map(str.strip, entry.split("=")))
    for kind, asked in ((Side("limit", ""), options.limit), (Side("sd", ""), options.sd)):
        for name, target in assignments(asked, f"--{kind.role}", f"Cu=Cu_{kind.role}"):
            sides = [side for table in tables for side in _pairs(table, kind, name, str(target), widening)]
            add(sides, f"--{kind.role}", name, str(target).lstrip("<>"))
    return step


def _qualifiers(table: Table, entry: str, widening: Widening, options: TableOptions) -> list[Side]:
    for position in (match.start() for match in re.finditer("=", entry)):
        name, column = entry[:position].strip(), entry[position + 1 :].strip()
        if sides := _pairs(table, Side("qualifier", ""), name, column, widening):
            return sides
    long, named = widening.results_in(table), []
    for column in table.index.matching(entry):
        others = [name for name in table.index.matching(options.responses) if name != column]
        of = (
            long[-1] if long else qualified_by_name(table, column, others) or (len(others) == 1 and others[0])
        )
        if not of:
            raise unclear_qualifier(table, column, others)
        named.append(Side("qualifier", of, column))
    return named


def _pairs(table: Table, kind: Side, name: str, target: str, widening: Widening) -> list[Side]:
    """``name`` may be a glob, and a star in the ``target`` then stands for what its star matched."""
    sign = ""
    if target[:1] in {"limit": "<>", "qualifier": "-"}.get(kind.role, "") and not table.index.like(target):
        sign, target = target[0].replace("<", ""), target[1:].strip()
    owners = table.index.matching(name)
    if GLOB.search(name):
        owners = [each for each in owners if holds_results(table, each) or table.index.like(name)]
    sides = list(_paired(table, kind, owners, name, target, sign))
    if not sides and (long := widening.results_in(table)):
        analytes = Names(analytes_of(table, long[:-1])[0]).matching(name)
        return list(_paired(table, kind, analytes, name, target, sign))
    return sides


def _paired(table: Table, kind: Side, owners: list[str], name: str, target: str, sign: str) -> Iterator[Side]:
    for owner in owners:
        stem = re.fullmatch(re.escape(name).replace(r"\*", "(.*)", 1), owner, re.IGNORECASE)
        columns = table.index.like(target.replace("*", stem[1], 1) if stem and stem.groups() else target)
        if columns and columns[0] != owner:
            yield Side(kind.role, owner, columns[0], sign=sign)
        elif kind.role == "limit" and plain_number(target) is not None:
            yield Side(kind.role, owner, number=target, sign=sign)
