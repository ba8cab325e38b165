"""The step that writes qualifiers, limits and errors into the cells that they describe, as in ``<5``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field
from msgspec.structs import replace as changed

from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.exports.error_columns import ERROR_NAME, evident_errors, with_errors
from ssel_dask.tables.exports.limit_columns import LIMIT_NAME, evident_limits, precedence, with_limits
from ssel_dask.tables.exports.qualifiers import (
    evident_qualifiers,
    names_a_qualifier,
    with_codes,
    with_qualifier,
)
from ssel_dask.tables.exports.relations import refuse_misplaced, refuse_unclear_side, unclear_qualifier
from ssel_dask.tables.exports.sample_columns import analytes_of
from ssel_dask.tables.exports.scope import Flow, Scope, Side
from ssel_dask.tables.exports.units import UNIT_NAME, evident_units, stated_unit
from ssel_dask.tables.exports.widening import Widening
from ssel_dask.tables.formats.table import Cells, Table, as_text

ROLES = ("codes", "qualifier", "limit", "sd", "unit", "unused")
"""In the order in which they are applied."""
NOTES = {
    "qualifier": "Qualifiers",
    "limit": "Limits for non-detects",
    "sd": "Standard errors",
    "unit": "Unit columns",
}


class SideColumns(Struct, omit_defaults=True):
    sides: list[Side] = field(default_factory=list)
    codes: dict[str, str] = field(default_factory=dict)
    """What ``--code`` says."""
    ignored: list[str] = field(default_factory=list)
    """Columns that would have been sides, but for ``--ignore``."""

    def flags(self) -> Iterator[str]:
        for word, meaning in self.codes.items():
            # A word of its own that starts with a minus would be taken for an option.
            yield from (
                [f"--code={word}={meaning}"] if word.startswith("-") else ["--code", f"{word}={meaning}"]
            )
        for side in self.sides:
            if side.role in ("qualifier", "limit", "sd") and not side.label:
                yield from (f"--{side.role}", f"{side.of}={side.sign}{side.column or side.number}")
        for column in self.ignored:
            yield from ("--ignore", column)

    def apply(self, flow: Flow, scope: Scope, widening: Widening) -> Flow:
        given = list(self.sides)
        lacking: dict[str, bool] = {}
        wide: list[Table] = []

        def change(table: Table) -> Table:
            long = widening.results_in(table)
            sides = _present(given, table, long)
            # A list of results may repeat the samples' features, and a site called U marks no limit.
            features = _shared(table, wide) if table.listed else set()
            sides += self._evident(table, sides, long, features, scope)
            if scope.is_new:
                for absent, shows_limits in self._lacking_qualifiers(table, sides, long, scope, widening):
                    lacking[absent] = lacking.get(absent) or shows_limits
            else:
                self._record(table, sides)
            table = self._merged(table, sorted(sides, key=_order), long, scope)
            if not (long or scope.is_new):
                wide.append(table)
            return table

        def report() -> None:
            scope.findings.warn(
                "Limits are read as values, since a qualifier column of the training table is absent "
                "(add it, or write limits as <5)",
                *(absent for absent, shows_limits in lacking.items() if not shows_limits),
            )

        return flow.each(change, report)

    def _evident(
        self, table: Table, given: list[Side], long: list[str], features: set[str], scope: Scope
    ) -> list[Side]:
        """The other columns whose names and cells show what they are."""
        taken = {*scope.taken(table), *long, *features, *(side.column for side in given)}
        ignored = set(scope.select(table, scope.ignored))
        responses = long[-1:] or [
            name for name in scope.select(table, scope.responses) if name not in ignored
        ]
        values = long[-1] if long else None
        limits = evident_limits(table, taken | ignored, values, responses)
        # A column that has a limit holds results, even if they are all words such as BDL.
        limited = {side.of for side in (*given, *limits) if side.role == "limit"}
        found, unclear = evident_qualifiers(
            table, taken | limited, values, responses, {*self.codes, *scope.missing.words}
        )
        if not scope.is_new:
            passed_over = ignored.intersection([*unclear, *(side.column for side in found)])
            self.ignored = sorted({*self.ignored, *passed_over, *filter(names_a_side, ignored)})
        found = [side for side in found if side.column not in ignored]
        unclear = [column for column in unclear if column not in ignored]
        if scope.is_new:
            heading = "Not used, though they mark limits (name one after its column, as in Cu_qualifier)"
            scope.findings.warn(heading, *unclear)
        else:
            if unclear and responses:
                raise unclear_qualifier(
                    table, unclear[0], [name for name in responses if name not in unclear]
                )
            refuse_misplaced(table, [side for side in given if side.role == "qualifier"], found, responses)
        for side in found if scope.is_new else [*given, *found]:
            if side.role == "qualifier" and side.of in table.index.known:
                refuse_unclear_side(table, side, long[:-1], self.codes)

        taken |= ignored | {side.column for side in found}
        found += [side for side in limits if side.column not in taken]
        if not scope.is_new:
            found += evident_errors(table, taken, values, responses)
        taken |= {side.column for side in found}
        read = scope.read(table).difference(long, (side.column for side in (*given, *found)))
        found += evident_units(table, taken, read, [] if long else responses, is_long=bool(long))
        if self.codes and not scope.is_new:
            found += [
                Side("codes", name) for name in sorted({*read, *responses}) if _has_numbers(table, name)
            ]
        return found

    def _record(self, table: Table, sides: list[Side]) -> None:
        # A file's own rows of limits, and a blank column of remarks, say nothing of new rows.
        kept = [
            side
            for side in sides
            if not (side.label and side.number) and (not side.column or len(table.filled_cells(side.column)))
        ]
        self.sides = sorted({*self.sides, *kept}, key=_order)

    def _lacking_qualifiers(
        self, table: Table, sides: list[Side], long: list[str], scope: Scope, widening: Widening
    ) -> Iterator[tuple[str, bool]]:
        """Each qualifier column that new rows lack, and whether their cells show limits themselves."""
        qualified = {side.of for side in sides if side.role == "qualifier"}
        recorded = [side for side in self.sides if side.role == "qualifier"]
        read = scope.read(table) if recorded else set()
        wanted = [*(scope.features or ()), *(scope.responses if scope.reads_responses else ())]
        if long and recorded and Names(widening.analytes).find(wanted):
            read.add(long[-1])
        for side in recorded:
            for own in read.intersection(table.index.like(side.of)) - qualified:
                if len(text := as_text(table.filled_cells(own))):
                    shows_limits = pc.any(pc.match_substring_regex(text, "^[<>≤≥]")).as_py()
                    yield f"{side.column} (of {own} in {table.source})", shows_limits

    def _merged(self, table: Table, sides: list[Side], long: list[str], scope: Scope) -> Table:
        """The table without its side columns."""
        merges: dict[str, Callable[[Side, Cells], Cells]] = {
            "codes": lambda _, cells: with_codes(self.codes, cells),
            "qualifier": partial(with_qualifier, table, self.codes, scope),
            "limit": partial(with_limits, table, scope.missing),
            "sd": partial(with_errors, table, scope.missing),
        }
        changes: list[tuple[str, Callable[[Cells], Cells]]] = []
        units, read = {}, scope.read(table) if sides else set()
        for side in sides:
            if side.role in NOTES:
                table.findings.note(NOTES[side.role], f"{side.column or side.number} (of {side.of})")
            if side.role == "unit" and side.of in read:
                remedy = f"fit with --features {quote(f'*,{side.column}')} if they are not its units"
                units[side.of] = stated_unit(table, side, remedy)
            elif side.role in merges and side.of in table.index.known:
                changes.append((side.of, partial(merges[side.role], side)))
            elif side.role in merges:
                changes.append((long[-1], partial(_for_analyte, table, long, side, merges[side.role])))
        columns = {side.column for side in sides if side.column}
        typed = [*(name for name, _ in changes), *(side.column for side in sides if side.role == "sd")]
        # Typed numbers become text with a point.
        if any(isinstance(table.filled_cells(name), np.ndarray) for name in typed):
            table = replace(table, marks=table.marks | {"."})
        table = replace(table, units=table.units | units) if units else table
        return table.changed(changes).without(columns - scope.taken(table)) if sides else table


def _shared(table: Table, others: list[Table]) -> set[str]:
    """Its columns that one of the others has filled in, unless they are named as qualifiers."""
    return {
        name
        for other in others
        for name, own in other.index.find(table.names).items()
        if len(other.filled_cells(own)) and not names_a_qualifier(name)
    }


def _order(side: Side) -> tuple[int, int, str, str]:
    return ROLES.index(side.role), precedence(side), side.of, side.column


def names_a_side(name: str) -> bool:
    return bool(
        names_a_qualifier(name) or any(each.search(name) for each in (LIMIT_NAME, UNIT_NAME, ERROR_NAME))
    )


def _has_numbers(table: Table, name: str) -> bool:
    cells = table.filled_cells(name)
    return (
        isinstance(cells, np.ndarray) or pc.any(pc.match_substring_regex(as_text(cells), r"^\W*\d")).as_py()
    )


def _present(sides: Sequence[Side], table: Table, long: list[str]) -> list[Side]:
    """Those that this table has, as it spells them. A long table may have any analyte."""
    own = table.index.find(name for side in sides for name in (side.of, side.column) if name)
    return [
        changed(side, of=own.get(side.of, side.of), column=own.get(side.column, ""))
        for side in dict.fromkeys(sides)
        if (side.of in own or long) and (side.column in own or not side.column)
    ]


def _for_analyte(
    table: Table, long: list[str], side: Side, merge: Callable[[Side, Cells], Cells], cells: Cells
) -> Cells:
    analytes, codes = analytes_of(table, long[:-1])
    is_own = np.isin(analytes, Names(analytes).like(side.of))[codes]
    return pc.if_else(pa.array(is_own), as_text(merge(side, cells)), as_text(cells))
